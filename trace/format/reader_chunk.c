#include "trace/format/buffer.h"
#include "trace/format/reader.h"
#include "trace/format/reader_columns.h"
#include "trace/format/reader_io.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

// Many columns are all 0 or all 1, and so share their cells.
enum { SHARED_VALUES = 2 };

// The rows of one known kind.
struct decoded_table {
    size_t rows;
    struct cursor body;
    uint64_t wanted; // the needed fields, and those that their columns use; one bit a field
    void *columns[FIELDS_LIMIT];
};

struct chunk {
    ZSTD_DCtx *zstd;
    struct format_buffer stored, raw, cells, hashes, shared[SHARED_VALUES];
    size_t unknown_rows;
    uint64_t unneeded[RECORD_KIND_LIMIT]; // fields
    struct decoded_table tables[RECORD_KIND_LIMIT];
    struct column_context context;
};

struct chunk *chunk_new(void) {
    struct chunk *chunk = calloc(1, sizeof *chunk);
    if (!chunk)
        return NULL;
    chunk->zstd = ZSTD_createDCtx();
    if (chunk->zstd)
        return chunk;
    free(chunk);
    return NULL;
}

void chunk_free(struct chunk *chunk) {
    if (!chunk)
        return;
    ZSTD_freeDCtx(chunk->zstd);
    format_buffer_free(&chunk->stored);
    format_buffer_free(&chunk->raw);
    format_buffer_free(&chunk->cells);
    format_buffer_free(&chunk->hashes);
    for (size_t value = 0; value < SHARED_VALUES; value++)
        format_buffer_free(&chunk->shared[value]);
    free(chunk);
}

enum read_status chunk_check(struct chunk *chunk, int fd, const struct chunk_header *header) {
    uint8_t *stored = format_buffer_reuse(&chunk->stored, header->stored_bytes);
    if (!stored)
        return READ_SYSTEM;
    enum read_status status =
        segment_read_at(fd, stored, header->stored_bytes, header->offset + CHUNK_HEADER_BYTES);
    if (status != READ_OK)
        return status;
    return layout_checksum(stored, header->stored_bytes) == header->checksum ? READ_OK
                                                                             : READ_DAMAGED;
}

static enum read_status read_payload(struct chunk *chunk, int fd,
                                     const struct chunk_header *header) {
    uint8_t *raw = format_buffer_reuse(&chunk->raw, header->raw_bytes);
    enum read_status status = raw ? chunk_check(chunk, fd, header) : READ_SYSTEM;
    if (status != READ_OK)
        return status;
    size_t raw_bytes = ZSTD_decompressDCtx(chunk->zstd, raw, header->raw_bytes, chunk->stored.data,
                                           header->stored_bytes);
    return raw_bytes == header->raw_bytes ? READ_OK : READ_DAMAGED;
}

static bool next_column(struct cursor *body, struct column *column) {
    return cursor_varint(body, &column->field) && column->field < FIELDS_LIMIT &&
           cursor_varint(body, &column->codec) && cursor_varint(body, &column->uses) &&
           cursor_section(body, &column->data);
}

// Checks the list of columns, and finds which to decode.
static bool plan_table(struct decoded_table *table, const struct schema_kind *schema,
                       uint64_t unneeded) {
    struct column columns[FIELDS_LIMIT];
    size_t count = 0;
    uint64_t seen = 0;
    for (struct cursor body = table->body; body.at < body.end;) {
        struct column column;
        if (!next_column(&body, &column) || (seen & field_bit(column.field)) ||
            (column.uses & ~seen))
            return false;
        seen |= field_bit(column.field);
        columns[count++] = column;
    }
    table->wanted = UINT64_MAX >> (FIELDS_LIMIT - schema->field_count) & ~unneeded;
    while (count--)
        if (table->wanted & field_bit(columns[count].field))
            table->wanted |= columns[count].uses;
    return true;
}

static bool plan_tables(struct chunk *chunk, const struct chunk_header *header) {
    struct cursor payload = {chunk->raw.data, chunk->raw.data + header->raw_bytes};
    uint64_t rows_left = header->record_count;
    while (payload.at < payload.end) {
        uint64_t kind, rows;
        struct cursor body;
        if (!cursor_varint(&payload, &kind) || !cursor_varint(&payload, &rows) ||
            !cursor_section(&payload, &body) || rows == 0 || rows > rows_left)
            return false;
        rows_left -= rows;
        const struct schema_kind *schema =
            kind < RECORD_KIND_LIMIT ? schema_kind((unsigned)kind) : NULL;
        if (!schema) {
            chunk->unknown_rows += rows;
            continue;
        }
        struct decoded_table *table = &chunk->tables[kind];
        if (table->rows || schema->chunk_class != header->chunk_class)
            return false;
        *table = (struct decoded_table){.rows = rows, .body = body};
        if (!plan_table(table, schema, chunk->unneeded[kind]))
            return false;
    }
    return rows_left == 0;
}

// A field of a later version is decoded only where a known one uses it, so it holds numbers.
static enum field_type type_of(const struct schema_kind *schema, size_t field) {
    return field < schema->field_count ? schema->fields[field].type : FIELD_U64;
}

static size_t column_bytes(const struct schema_kind *schema, size_t field, size_t rows) {
    return rows * (type_of(schema, field) == FIELD_TEXT ? sizeof(struct text) : sizeof(uint64_t));
}

static bool lengthen_shared(struct chunk *chunk, size_t rows) {
    for (uint64_t value = 0; value < SHARED_VALUES; value++) {
        struct format_buffer *shared = &chunk->shared[value];
        size_t filled = shared->size / sizeof value;
        if (filled >= rows)
            continue;
        if (!format_buffer_reserve(shared, (rows - filled) * sizeof value))
            return false;
        for (uint64_t *cells = (void *)shared->data; filled < rows; filled++)
            cells[filled] = value;
        shared->size = rows * sizeof value;
    }
    return true;
}

static enum read_status allocate_cells(struct chunk *chunk) {
    size_t values = 0, size_bytes = 0, most_rows = 0;
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++) {
        const struct decoded_table *table = &chunk->tables[kind];
        for (uint64_t left = table->wanted; left; left &= left - 1) {
            values += table->rows;
            size_bytes +=
                column_bytes(schema_kind(kind), (size_t)__builtin_ctzll(left), table->rows);
        }
        most_rows = table->rows > most_rows ? table->rows : most_rows;
    }
    if (values > CHUNK_VALUES_LIMIT)
        return READ_DAMAGED;
    chunk->context.hashes = format_buffer_reuse(&chunk->hashes, most_rows * sizeof(uint64_t));
    bool has_room = chunk->context.hashes && format_buffer_reuse(&chunk->cells, size_bytes) &&
                    lengthen_shared(chunk, most_rows);
    return has_room ? READ_OK : READ_SYSTEM;
}

static void *take_cells(struct chunk *chunk, size_t size_bytes) {
    void *cells = chunk->cells.data + chunk->cells.size;
    chunk->cells.size += size_bytes;
    return cells;
}

// Callers index by narrow fields, so a value must not exceed its type.
static bool values_fit(const uint64_t *values, size_t rows, enum field_type type) {
    if (type == FIELD_U64)
        return true;
    uint64_t bits = 0;
    for (size_t row = 0; row < rows; row++)
        bits |= values[row];
    return bits <= (type == FIELD_U8 ? UINT8_MAX : type == FIELD_U16 ? UINT16_MAX : UINT32_MAX);
}

// NULL for a column that needs cells of its own.
static uint64_t *shared_cells(const struct chunk *chunk, const struct column *column,
                              enum field_type type) {
    bool is_shared = type != FIELD_TEXT && column->codec == CODEC_CONSTANT && !column->uses &&
                     column->data.end - column->data.at == 1 && *column->data.at < SHARED_VALUES;
    return is_shared ? (void *)chunk->shared[*column->data.at].data : NULL;
}

static bool decode_column(struct column_context *context, const struct column *column,
                          enum field_type type, void *cells) {
    if (type == FIELD_TEXT)
        return column_decode_texts(column, context->rows, cells);
    for (uint64_t left = column->uses; left; left &= left - 1)
        if (!context->numbers[__builtin_ctzll(left)])
            return false;
    context->numbers[column->field] = cells;
    return column_decode_numbers(column, context, cells) &&
           values_fit(cells, column->codec == CODEC_CONSTANT ? 1 : context->rows, type);
}

static void fill_absent(void *cells, size_t rows, enum field_type type) {
    if (type != FIELD_TEXT) {
        memset(cells, 0, rows * sizeof(uint64_t));
        return;
    }
    struct text *texts = cells;
    for (size_t row = 0; row < rows; row++)
        texts[row] = (struct text){"", 0};
}

static enum read_status decode_table(struct chunk *chunk, struct decoded_table *table,
                                     const struct schema_kind *schema) {
    struct column_context *context = &chunk->context;
    context->rows = table->rows;
    context->hashed_fields = 0;
    memset(context->numbers, 0, sizeof context->numbers);
    struct column column;
    for (struct cursor body = table->body; next_column(&body, &column);) {
        if (!(table->wanted & field_bit(column.field)))
            continue;
        if (column.codec >= CODEC_LIMIT)
            return READ_TOO_NEW;
        void *cells = shared_cells(chunk, &column, type_of(schema, column.field));
        if (cells) {
            table->columns[column.field] = context->numbers[column.field] = cells;
            continue;
        }
        cells = take_cells(chunk, column_bytes(schema, column.field, table->rows));
        if (!decode_column(context, &column, type_of(schema, column.field), cells))
            return READ_DAMAGED;
        table->columns[column.field] = cells;
    }
    for (size_t field = 0; field < schema->field_count; field++) {
        if (!(table->wanted & field_bit(field)))
            table->columns[field] = chunk->shared[0].data;
        if (table->columns[field])
            continue;
        table->columns[field] = take_cells(chunk, column_bytes(schema, field, table->rows));
        fill_absent(table->columns[field], table->rows, type_of(schema, field));
    }
    return READ_OK;
}

static enum read_status decode(struct chunk *chunk, const struct chunk_header *header) {
    enum read_status status = plan_tables(chunk, header) ? allocate_cells(chunk) : READ_DAMAGED;
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT && status == READ_OK; kind++)
        if (chunk->tables[kind].rows)
            status = decode_table(chunk, &chunk->tables[kind], schema_kind(kind));
    return status;
}

static void forget_rows(struct chunk *chunk) {
    memset(chunk->tables, 0, sizeof chunk->tables);
    chunk->unknown_rows = 0;
}

enum read_status chunk_load(struct chunk *chunk, int fd, const struct chunk_header *header) {
    forget_rows(chunk);
    enum read_status status = read_payload(chunk, fd, header);
    if (status == READ_OK)
        status = decode(chunk, header);
    if (status != READ_OK)
        forget_rows(chunk);
    return status;
}

void chunk_narrow(struct chunk *chunk, enum record_kind kind, uint64_t fields) {
    const struct schema_kind *schema = schema_kind(kind);
    chunk->unneeded[kind] = 0;
    for (size_t field = 0; schema && field < schema->field_count; field++)
        if (schema->fields[field].type != FIELD_TEXT)
            chunk->unneeded[kind] |= field_bit(field) & ~fields;
}

size_t chunk_rows(const struct chunk *chunk, enum record_kind kind) {
    return (unsigned)kind < RECORD_KIND_LIMIT ? chunk->tables[kind].rows : 0;
}

size_t chunk_unknown_rows(const struct chunk *chunk) {
    return chunk->unknown_rows;
}

const uint64_t *chunk_column(const struct chunk *chunk, enum record_kind kind, unsigned column) {
    return chunk->tables[kind].columns[column];
}

const struct text *chunk_texts(const struct chunk *chunk, enum record_kind kind, unsigned column) {
    return chunk->tables[kind].columns[column];
}

void chunk_record(const struct chunk *chunk, enum record_kind kind, size_t row, void *record) {
    const struct schema_kind *schema = schema_kind(kind);
    for (unsigned field = 0; field < schema->field_count; field++) {
        void *member = (char *)record + schema->fields[field].offset;
        const uint64_t *values = chunk_column(chunk, kind, field);
        switch (schema->fields[field].type) {
        case FIELD_U8:
            *(uint8_t *)member = (uint8_t)values[row];
            break;
        case FIELD_U16:
            *(uint16_t *)member = (uint16_t)values[row];
            break;
        case FIELD_U32:
        case FIELD_NAME:
        case FIELD_STACK:
            *(uint32_t *)member = (uint32_t)values[row];
            break;
        case FIELD_U64:
            *(uint64_t *)member = values[row];
            break;
        case FIELD_TEXT:
            *(struct text *)member = chunk_texts(chunk, kind, field)[row];
            break;
        }
    }
}
