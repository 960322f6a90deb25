#include "trace/format/builder.h"

#include "trace/format/layout.h"

#include <stdlib.h>
#include <string.h>

// Why a builder's chunk is always one that a reader accepts: no value takes more than twice its
// size in a column, and no record is under 16 bytes. Each value takes a byte or more of its record.
_Static_assert(2 * CHUNK_BUILDER_LIMIT_BYTES + (1 << 20) <= CHUNK_RAW_LIMIT, "payload too large");
_Static_assert((int)CHUNK_BUILDER_LIMIT_BYTES <= (int)CHUNK_VALUES_LIMIT, "too many values");
#define CHECK_RECORD_SIZE(number, CONSTANT, kind, class)                       \
    _Static_assert(CHUNK_BUILDER_LIMIT_BYTES / sizeof(struct record_##kind) <= \
                       CHUNK_RECORDS_LIMIT,                                    \
                   "too many records");
RECORD_KINDS(CHECK_RECORD_SIZE)

static void table_init(struct table *table, const struct schema_kind *schema) {
    table->schema = schema;
    for (size_t field = 0; field < schema->field_count; field++)
        if (schema->fields[field].type == FIELD_TEXT)
            table->text_fields |= field_bit(field);
}

struct chunk_builder *chunk_builder_new(enum chunk_class chunk_class, size_t full_bytes) {
    struct chunk_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return NULL;
    const size_t most_bytes = CHUNK_BUILDER_LIMIT_BYTES / 2;
    builder->chunk_class = chunk_class;
    builder->full_bytes = full_bytes < most_bytes ? full_bytes : most_bytes;
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++) {
        const struct schema_kind *schema = schema_kind(kind);
        if (schema && schema->chunk_class == chunk_class)
            table_init(&builder->tables[kind], schema);
    }
    return builder;
}

void chunk_builder_free(struct chunk_builder *builder) {
    if (!builder)
        return;
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++) {
        format_buffer_free(&builder->tables[kind].records);
        format_buffer_free(&builder->tables[kind].texts);
    }
    format_buffer_free(&builder->cells);
    free(builder);
}

static size_t text_bytes_of(const struct table *table, const void *record) {
    size_t size_bytes = 0;
    for (uint64_t left = table->text_fields; left; left &= left - 1)
        size_bytes += record_text(record, &table->schema->fields[__builtin_ctzll(left)])->size;
    return size_bytes;
}

static void append(struct format_buffer *buffer, const void *data, size_t size_bytes) {
    if (size_bytes)
        memcpy(buffer->data + buffer->size, data, size_bytes);
    buffer->size += size_bytes;
}

bool chunk_builder_add(struct chunk_builder *builder, enum record_kind kind, const void *record) {
    if ((unsigned)kind >= RECORD_KIND_LIMIT || !builder->tables[kind].schema)
        return false;
    struct table *table = &builder->tables[kind];
    size_t record_bytes = table->schema->record_size;
    size_t text_bytes = text_bytes_of(table, record);
    if (builder->used_bytes + record_bytes + text_bytes > CHUNK_BUILDER_LIMIT_BYTES ||
        !format_buffer_reserve(&table->records, record_bytes) ||
        !format_buffer_reserve(&table->texts, text_bytes))
        return false;
    append(&table->records, record, record_bytes);
    for (uint64_t left = table->text_fields; left; left &= left - 1) {
        const struct text *text =
            record_text(record, &table->schema->fields[__builtin_ctzll(left)]);
        append(&table->texts, text->data, text->size);
    }
    table->rows++;
    builder->count++;
    builder->used_bytes += record_bytes + text_bytes;
    return true;
}

bool chunk_builder_full(const struct chunk_builder *builder) {
    return builder->used_bytes >= builder->full_bytes;
}

size_t chunk_builder_count(const struct chunk_builder *builder) {
    return builder->count;
}

void chunk_builder_clear(struct chunk_builder *builder) {
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++) {
        struct table *table = &builder->tables[kind];
        table->rows = table->records.size = table->texts.size = 0;
    }
    builder->count = builder->used_bytes = 0;
}
