#include "trace/format/writer_columns.h"

#include "trace/format/writer_forecast.h"

#include <string.h>

enum { HEAD_BYTES = 3 * VARINT_BYTES + LENGTH_BYTES }; // the most for a table or a column
enum { LEAST_ROWS_TO_FORECAST = 64 };

// One table on its way into a payload.
struct job {
    struct payload *payload;
    const struct table *table;
    size_t rows;
    uint64_t *values, *spans, *hashes;
    uint64_t span_field, key_fields; // one bit a field
};

#define GATHER(type)                                        \
    for (size_t row = 0; row < rows; row++, at += stride) { \
        type value;                                         \
        memcpy(&value, at, sizeof value);                   \
        values[row] = value;                                \
    }

static void gather(const struct table *table, size_t field, uint64_t *values) {
    const uint8_t *at = table->records.data + table->schema->fields[field].offset;
    const size_t stride = table->schema->record_size, rows = table->rows;
    switch (table->schema->fields[field].type) {
    case FIELD_U8:
        GATHER(uint8_t)
        break;
    case FIELD_U16:
        GATHER(uint16_t)
        break;
    case FIELD_U32:
    case FIELD_NAME:
    case FIELD_STACK:
        GATHER(uint32_t)
        break;
    case FIELD_U64:
        GATHER(uint64_t)
        break;
    case FIELD_TEXT:
        break;
    }
}

static bool all_equal(const uint64_t *values, size_t rows) {
    return memcmp(values, values + 1, (rows - 1) * sizeof *values) == 0;
}

static void extend(struct extent *extent, uint64_t least, uint64_t most) {
    extent->least = least < extent->least ? least : extent->least;
    extent->most = most > extent->most ? most : extent->most;
}

static void note_times(const struct job *job) {
    struct extent times = job->payload->times;
    for (size_t row = 0; row < job->rows; row++) {
        uint64_t start_ns = job->values[row], end_ns = start_ns + job->spans[row];
        extend(&times, start_ns, end_ns < start_ns ? UINT64_MAX : end_ns);
    }
    job->payload->times = times;
}

static void note_links(const struct job *job) {
    struct extent links = job->payload->links;
    for (size_t row = 0; row < job->rows; row++)
        if (job->values[row])
            extend(&links, job->values[row], job->values[row]);
    job->payload->links = links;
}

static void note_keys(const struct job *job) {
    for (size_t row = 0; row < job->rows; row++)
        job->hashes[row] = key_fold(job->hashes[row], job->values[row]);
}

// Each of these turns the values into their codes, in place.

static void code_deltas(uint64_t *values, size_t rows) {
    uint64_t previous = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t value = values[row];
        values[row] = zigzag(value - previous);
        previous = value;
    }
}

// "None" gets code 0 and leaves the run of ids unbroken; the codes below its own move up by one.
static void code_links(uint64_t *values, size_t rows) {
    uint64_t previous = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t value = values[row];
        if (!value)
            continue;
        uint64_t code = zigzag(value - previous);
        values[row] = code + (code < zigzag(0 - previous));
        previous = value;
    }
}

static void code_gaps(uint64_t *values, const uint64_t *spans, size_t rows) {
    uint64_t end = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t value = values[row];
        values[row] = zigzag(value - end);
        end = value + spans[row];
    }
}

static void code_keyed(uint64_t *values, const uint64_t *hashes, size_t rows, uint64_t *last) {
    memset(last, 0, KEY_SLOTS * sizeof *last);
    for (size_t row = 0; row < rows; row++) {
        uint64_t value = values[row];
        size_t slot = key_slot(hashes[row]);
        values[row] = zigzag(value - last[slot]);
        last[slot] = value;
    }
}

// Chooses the codec and applies it; `uses` gets the fields that decoding will need.
static enum codec code_values(const struct job *job, enum field_role role, uint64_t *uses) {
    if (all_equal(job->values, job->rows))
        return CODEC_CONSTANT;
    if (role == ROLE_TIME && job->span_field) {
        *uses = job->span_field;
        code_gaps(job->values, job->spans, job->rows);
        return CODEC_GAP;
    }
    if ((role == ROLE_SPAN || role == ROLE_ANY) && job->key_fields) {
        *uses = job->key_fields;
        code_keyed(job->values, job->hashes, job->rows, job->payload->last_by_slot);
        return CODEC_KEYED;
    }
    if (role == ROLE_LINK) {
        code_links(job->values, job->rows);
        return CODEC_LINK;
    }
    if (role == ROLE_KEY || role == ROLE_ANY)
        return CODEC_PLAIN;
    code_deltas(job->values, job->rows);
    return CODEC_DELTA;
}

// Returns where the column's data goes, with room for `most_bytes`, or NULL without memory.
static uint8_t *column_begin(struct payload *payload, size_t field, enum codec codec, uint64_t uses,
                             size_t most_bytes) {
    if (!format_buffer_reserve(&payload->bytes, HEAD_BYTES + most_bytes))
        return NULL;
    uint8_t *out = payload->bytes.data + payload->bytes.size;
    return varint_put(varint_put(varint_put(out, field), codec), uses) + LENGTH_BYTES;
}

static void part_end(struct payload *payload, const uint8_t *end) {
    payload->bytes.size = (size_t)(end - payload->bytes.data);
    payload->part_ends[payload->part_count++] = (uint32_t)payload->bytes.size;
}

static void column_end(struct payload *payload, uint8_t *data, const uint8_t *end) {
    fixed_put(data - LENGTH_BYTES, (uint64_t)(end - data), LENGTH_BYTES);
    part_end(payload, end);
}

static bool suits_forecast(const struct job *job, enum field_role role) {
    return (role == ROLE_TIME || role == ROLE_SPAN) && job->key_fields && !job->payload->hurried &&
           job->rows >= LEAST_ROWS_TO_FORECAST && !all_equal(job->values, job->rows);
}

static bool put_forecast(const struct job *job, size_t field, enum field_role role) {
    struct payload *payload = job->payload;
    struct forecast_column column = {job->rows, BASE_ZERO, job->values, job->hashes,
                                     &payload->forecasts};
    uint64_t uses = job->key_fields;
    if (role == ROLE_TIME) {
        for (size_t row = job->rows - 1; row; row--)
            job->values[row] -= job->values[row - 1] + job->spans[row - 1];
        uses |= job->span_field;
        column.base = job->span_field ? (uint8_t)(BASE_END + __builtin_ctzll(job->span_field))
                                      : BASE_PREVIOUS;
    }
    size_t most_bytes = FORECAST_HEAD_BYTES + job->rows * FORECAST_ROW_BYTES + FORECAST_SLACK_BYTES;
    uint8_t *data = column_begin(payload, field, CODEC_FORECAST, uses, most_bytes);
    if (!data)
        return false;
    const uint8_t *end = forecast_put(data, &column);
    part_end(payload, data + FORECAST_HEAD_BYTES + job->rows);
    column_end(payload, data, end);
    return true;
}

static bool put_numbers(struct job *job, size_t field) {
    enum field_role role = job->table->schema->fields[field].role;
    gather(job->table, field, job->values);
    if (role == ROLE_KEY) {
        note_keys(job);
        job->key_fields |= field_bit(field);
    } else if (role == ROLE_SPAN) {
        memcpy(job->spans, job->values, job->rows * sizeof *job->spans);
        job->span_field = field_bit(field);
    } else if (role == ROLE_TIME) {
        note_times(job);
    } else if (role == ROLE_LINK) {
        note_links(job);
    }
    if (suits_forecast(job, role))
        return put_forecast(job, field, role);
    uint64_t uses = 0;
    enum codec codec = code_values(job, role, &uses);
    const size_t count = codec == CODEC_CONSTANT ? 1 : job->rows;
    const uint64_t *codes = job->values;
    uint8_t *data = column_begin(job->payload, field, codec, uses, count * VARINT_BYTES);
    if (!data)
        return false;
    uint8_t *out = data;
    for (size_t row = 0; row < count; row++)
        out = varint_put(out, codes[row]);
    column_end(job->payload, data, out);
    return true;
}

static uint8_t *put_text_bytes(const struct table *table, size_t field, uint8_t *out) {
    const uint8_t *record = table->records.data, *text = table->texts.data;
    for (size_t row = 0; row < table->rows; row++, record += table->schema->record_size) {
        for (uint64_t left = table->text_fields; left; left &= left - 1) {
            size_t each = (size_t)__builtin_ctzll(left);
            size_t size_bytes = record_text(record, &table->schema->fields[each])->size;
            if (each == field)
                out = mempcpy(out, text, size_bytes);
            text += size_bytes;
        }
    }
    return out;
}

static bool put_texts(const struct job *job, size_t field) {
    const struct table *table = job->table;
    if (!table->texts.size)
        return true; // an absent column reads as empty
    size_t most_bytes = job->rows * VARINT_BYTES + table->texts.size;
    uint8_t *data = column_begin(job->payload, field, CODEC_TEXT, 0, most_bytes);
    if (!data)
        return false;
    uint8_t *out = data;
    const uint8_t *record = table->records.data;
    for (size_t row = 0; row < job->rows; row++, record += table->schema->record_size)
        out = varint_put(out, record_text(record, &table->schema->fields[field])->size);
    column_end(job->payload, data, put_text_bytes(table, field, out));
    return true;
}

// A column stands after those that it uses, so that a reader decodes in one pass.
static bool put_columns(struct job *job) {
    static const enum field_role order[] = {ROLE_KEY,  ROLE_ANY,  ROLE_SLOW,
                                            ROLE_LINK, ROLE_SPAN, ROLE_TIME};
    const struct schema_kind *schema = job->table->schema;
    for (size_t turn = 0; turn < sizeof order / sizeof *order; turn++) {
        for (size_t field = 0; field < schema->field_count; field++) {
            if (schema->fields[field].role != order[turn])
                continue;
            bool is_text = schema->fields[field].type == FIELD_TEXT;
            if (!(is_text ? put_texts(job, field) : put_numbers(job, field)))
                return false;
        }
    }
    return true;
}

static bool put_table(struct payload *payload, unsigned kind, const struct table *table) {
    const size_t column_bytes = table->rows * sizeof(uint64_t);
    struct job job = {
        .payload = payload,
        .table = table,
        .rows = table->rows,
        .values = format_buffer_reuse(&payload->values, column_bytes),
        .spans = format_buffer_reuse(&payload->spans, column_bytes),
        .hashes = format_buffer_reuse(&payload->hashes, column_bytes),
    };
    struct format_buffer *bytes = &payload->bytes;
    if (!job.values || !job.spans || !job.hashes || !format_buffer_reserve(bytes, HEAD_BYTES))
        return false;
    memset(job.spans, 0, column_bytes);
    memset(job.hashes, 0, column_bytes);
    const uint8_t *length = varint_put(varint_put(bytes->data + bytes->size, kind), table->rows);
    const size_t body_at = (size_t)(length - bytes->data) + LENGTH_BYTES;
    bytes->size = body_at;
    if (!put_columns(&job))
        return false;
    fixed_put(bytes->data + body_at - LENGTH_BYTES, bytes->size - body_at, LENGTH_BYTES);
    return true;
}

bool payload_fill(struct payload *payload, const struct chunk_builder *builder) {
    payload->times = payload->links = (struct extent){.least = UINT64_MAX, .most = 0};
    payload->part_count = 0;
    if (!format_buffer_reuse(&payload->bytes, 0))
        return false;
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++)
        if (builder->tables[kind].rows && !put_table(payload, kind, &builder->tables[kind]))
            return false;
    return true;
}

void payload_free(struct payload *payload) {
    format_buffer_free(&payload->bytes);
    format_buffer_free(&payload->values);
    format_buffer_free(&payload->spans);
    format_buffer_free(&payload->hashes);
}
