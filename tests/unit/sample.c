#include "tests/unit/sample.h"

#include "tests/unit/unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t type_bytes[] = {[FIELD_U8] = 1,  [FIELD_U16] = 2,  [FIELD_U32] = 4,
                                    [FIELD_U64] = 8, [FIELD_NAME] = 4, [FIELD_STACK] = 4};

// Copying the low bytes assumes a little-endian machine, as CUDA does.
uint64_t sample_number(const void *record, const struct schema_field *field) {
    uint64_t value = 0;
    memcpy(&value, (const char *)record + field->offset, type_bytes[field->type]);
    return value;
}

static uint64_t styled_value(uint64_t column_seed, size_t row) {
    static const uint64_t extremes[] = {
        0, 0, 1, 127, 128, INT64_MAX, (uint64_t)INT64_MAX + 1, (uint64_t)INT64_MAX + 2, UINT64_MAX};
    uint64_t style = random_below(&column_seed, 7), base = random_next(&column_seed);
    uint64_t row_seed = base + row, noise = random_next(&row_seed);
    const uint64_t values[] = {0,
                               base,
                               noise % 4,
                               (base >> 20) + row * 900 + noise % 2000,
                               extremes[noise % COUNT_OF(extremes)],
                               noise,
                               row * 6400 + noise % 40 * 32 + (noise % 29 ? noise % 3 / 2 : 7)};
    return values[style];
}

static struct text text_for(uint64_t value) {
    static char bytes[512];
    for (size_t i = bytes[1] ? sizeof bytes : 0; i < sizeof bytes; i++)
        bytes[i] = (char)i;
    uint32_t size = value % 16 == 15 ? 256 : value % 16;
    return (struct text){size ? bytes + (value >> 8) % 256 : NULL, size};
}

union any_record sample_record(uint64_t seed, enum record_kind kind, size_t row) {
    union any_record record;
    memset(&record, 0, sizeof record);
    const struct schema_kind *schema = schema_kind(kind);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct schema_field *field = &schema->fields[i];
        uint64_t value = styled_value((seed << 16) + ((uint64_t)kind << 8) + i, row);
        struct text text = text_for(value);
        if (field->type == FIELD_TEXT)
            memcpy((char *)&record + field->offset, &text, sizeof text);
        else
            memcpy((char *)&record + field->offset, &value, type_bytes[field->type]);
    }
    return record;
}

int sample_file(void) {
    int fd = memfd_create("trace", 0);
    assert_true(fd >= 0);
    uint8_t header[SEGMENT_HEADER_BYTES];
    segment_header_encode(header, (const uint8_t *)"0123456789abcdef", 3);
    sample_append(fd, header, sizeof header);
    return fd;
}

uint64_t sample_file_size(int fd) {
    return (uint64_t)lseek(fd, 0, SEEK_END);
}

void sample_append(int fd, const void *data, size_t size_bytes) {
    assert_int_equal(pwrite(fd, data, size_bytes, (off_t)sample_file_size(fd)), size_bytes);
}

void sample_append_builder(int fd, const struct chunk_builder *builder, uint32_t sequence) {
    static struct chunk_encoder *encoder; // shared, so that anything left over from a chunk shows
    if (!encoder)
        encoder = chunk_encoder_new();
    size_t size_bytes = 0;
    const uint8_t *bytes = chunk_encode(encoder, builder, sequence, &size_bytes);
    assert_non_null(bytes);
    sample_append(fd, bytes, size_bytes);
}

void sample_append_chunk(int fd, enum chunk_class chunk_class, uint32_t seed, size_t rows) {
    struct chunk_builder *builder = chunk_builder_new(chunk_class, 1 << 20);
    for (size_t row = 0; row < rows; row++) {
        for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++) {
            if (schema_kind(kind)->chunk_class != chunk_class)
                continue;
            union any_record record = sample_record(seed, kind, row);
            assert_true(chunk_builder_add(builder, kind, &record));
        }
    }
    sample_append_builder(fd, builder, seed);
    chunk_builder_free(builder);
}

static void assert_row(const struct chunk *chunk, uint64_t seed, unsigned kind, size_t row) {
    const struct schema_kind *schema = schema_kind(kind);
    union any_record expected = sample_record(seed, kind, row), got;
    chunk_record(chunk, kind, row, &got);
    for (unsigned i = 0; i < schema->field_count; i++) {
        const struct schema_field *field = &schema->fields[i];
        if (field->type != FIELD_TEXT) {
            assert_int_equal(sample_number(&got, field), sample_number(&expected, field));
            assert_int_equal(chunk_column(chunk, kind, i)[row], sample_number(&expected, field));
            continue;
        }
        const struct text *want = (const struct text *)((char *)&expected + field->offset);
        const struct text *have = (const struct text *)((char *)&got + field->offset);
        assert_ptr_equal(have->data, chunk_texts(chunk, kind, i)[row].data);
        assert_non_null(have->data);
        assert_int_equal(have->size, want->size);
        assert_memory_equal(have->data, want->data, want->size);
    }
}

void sample_assert_chunk(const struct chunk *chunk, const struct chunk_header *header,
                         size_t rows) {
    size_t total = 0;
    for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++) {
        size_t expected = schema_kind(kind)->chunk_class == header->chunk_class ? rows : 0;
        assert_int_equal(chunk_rows(chunk, kind), expected);
        for (size_t row = 0; row < expected; row++)
            assert_row(chunk, header->sequence, kind, row);
        total += expected;
    }
    assert_int_equal(header->record_count, total);
    assert_int_equal(chunk_unknown_rows(chunk), 0);
}

struct chunk_header sample_first_header(int fd) {
    uint64_t offset = SEGMENT_HEADER_BYTES;
    struct chunk_header header;
    assert_int_equal(segment_next_chunk(fd, sample_file_size(fd), &offset, &header), READ_OK);
    return header;
}
