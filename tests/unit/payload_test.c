// Payloads spelled out by hand under right checksums: docs/format.md's codecs, what later versions
// may add, and structures that no writer makes.
#include "tests/unit/sample.h"
#include "tests/unit/unit.h"
#include "trace/format/layout.h"

#include <string.h>
#include <unistd.h>
#include <zstd.h>

#define BYTES(...) ((const uint8_t[]){__VA_ARGS__})
#define SECTION(...) sizeof BYTES(__VA_ARGS__), 0, 0, 0, __VA_ARGS__
#define COLUMN(field, codec, uses, ...) field, codec, uses, SECTION(__VA_ARGS__)
#define TABLE(kind, rows, ...) kind, rows, SECTION(__VA_ARGS__)
#define LOAD(class, records, ...) \
    load(class, records, BYTES(__VA_ARGS__), sizeof BYTES(__VA_ARGS__))
#define LOAD_CALLS(rows, ...) LOAD(CHUNK_HOST, rows, TABLE(RECORD_CALL, rows, __VA_ARGS__))
#define ASSERT_CALLS(field, ...)                                               \
    assert_memory_equal(chunk_column(chunk, RECORD_CALL, COLUMN_call_##field), \
                        ((const uint64_t[]){__VA_ARGS__}), sizeof((uint64_t[]){__VA_ARGS__}))

enum { START, DURATION, CORRELATION, AMOUNT, THREAD, API, NAME, STATUS, CATEGORY };

static struct chunk *chunk;

static enum read_status load_stored(unsigned chunk_class, uint64_t records, const void *stored,
                                    size_t stored_bytes, uint64_t raw_bytes) {
    uint8_t head[CHUNK_HEADER_BYTES] = CHUNK_MAGIC;
    head[CHUNK_AT_CLASS] = (uint8_t)chunk_class;
    fixed_put(head + CHUNK_AT_STORED, stored_bytes, 4);
    fixed_put(head + CHUNK_AT_RAW, raw_bytes, 4);
    fixed_put(head + CHUNK_AT_RECORDS, records, 4);
    fixed_put(head + CHUNK_AT_PAYLOAD_CHECKSUM, layout_checksum(stored, stored_bytes), 8);
    fixed_put(head + CHUNK_AT_CHECKSUM, layout_checksum(head, CHUNK_AT_CHECKSUM), 8);
    int fd = sample_file();
    sample_append(fd, head, sizeof head);
    sample_append(fd, stored, stored_bytes);
    if (!chunk)
        chunk = chunk_new();
    uint64_t offset = SEGMENT_HEADER_BYTES;
    struct chunk_header header;
    enum read_status status = segment_next_chunk(fd, sample_file_size(fd), &offset, &header);
    if (status == READ_OK)
        status = chunk_load(chunk, fd, &header);
    close(fd);
    return status;
}

static enum read_status load(unsigned chunk_class, uint64_t records, const void *raw,
                             size_t raw_bytes) {
    static uint8_t stored[1 << 16];
    size_t stored_bytes = ZSTD_compress(stored, sizeof stored, raw, raw_bytes, 1);
    assert_false(ZSTD_isError(stored_bytes));
    return load_stored(chunk_class, records, stored, stored_bytes, raw_bytes);
}

static void assert_damaged(enum read_status status) {
    assert_int_equal(status, READ_DAMAGED);
    assert_int_equal(chunk_rows(chunk, RECORD_CALL) + chunk_unknown_rows(chunk), 0);
}

static void the_checksum_is_xxh64(void **state) {
    (void)state;
    assert_int_equal(layout_checksum("", 0), UINT64_C(0xef46db3751d8e999));
}

static void each_codec_decodes_as_specified(void **state) {
    (void)state;
    assert_int_equal(LOAD_CALLS(3, COLUMN(API, 0, 0, 0xac, 0x02)), READ_OK);
    ASSERT_CALLS(api, 300, 300, 300);
    assert_int_equal(LOAD_CALLS(3, COLUMN(THREAD, 2, 0, 20, 3, 0)), READ_OK);
    ASSERT_CALLS(thread, 10, 8, 8);
    assert_int_equal(LOAD_CALLS(5, COLUMN(CORRELATION, 3, 0, 20, 0, 3, 1, 2)), READ_OK);
    ASSERT_CALLS(correlation, 10, 0, 11, 11, 10);
    assert_int_equal(LOAD_CALLS(3, COLUMN(NAME, 1, 0, 7, 9, 7),
                                COLUMN(DURATION, 5, 1 << NAME, 20, 60, 1),
                                COLUMN(START, 4, 1 << DURATION, 100, 4, 9)),
                     READ_OK);
    ASSERT_CALLS(name, 7, 9, 7);
    ASSERT_CALLS(duration_ns, 10, 30, 9);
    ASSERT_CALLS(start_ns, 50, 62, 87);
    assert_int_equal(
        LOAD(CHUNK_CATALOG, 2, TABLE(RECORD_NAME, 2, COLUMN(1, 6, 0, 1, 2, 'a', 'b', 0))), READ_OK);
    const struct text *texts = chunk_texts(chunk, RECORD_NAME, COLUMN_name_text);
    assert_int_equal(texts[1].size, 2);
    assert_memory_equal(texts[1].data, "b", 2);
}

#define LOAD_FORECAST(uses, ...) \
    LOAD_CALLS(3, COLUMN(NAME, 0, 0, 0), COLUMN(DURATION, 7, uses, __VA_ARGS__))

// In units of 32: a code of 20 from class 8 and the bits 100, less 1; a miss of one unit down, in
// class 5 + 60; and none, in class 4 + 60, but with a remainder of 21 - 16.
static void a_forecast_decodes_as_specified(void **state) {
    (void)state;
    assert_int_equal(LOAD_FORECAST(1 << NAME, 0, 5, 0x80 | 8, 60, 0xc0 | 60, 4 | 21 << 3), READ_OK);
    ASSERT_CALLS(duration_ns, 319, 288, 325);
    assert_int_equal(LOAD_FORECAST(1 << NAME, 1, 5, 0x80 | 8, 60, 0xc0 | 60, 4 | 21 << 3), READ_OK);
    ASSERT_CALLS(duration_ns, 319, 607, 932);
}

static void wrong_forecasts_are_damage(void **state) {
    (void)state;
    assert_int_equal(LOAD_FORECAST(1 << NAME, 0, 10, 0, 0, 0), READ_OK);
    assert_damaged(LOAD_FORECAST(1 << NAME, 0, 11, 0, 0, 0));
    assert_damaged(LOAD_FORECAST(0, 0, 0, 0, 0, 0));
    assert_damaged(LOAD_FORECAST(1 << NAME, 2 + NAME, 0, 0, 0, 0));
    assert_damaged(LOAD_FORECAST(1 << NAME, 2 + API, 0, 0, 0, 0));
    assert_damaged(LOAD_FORECAST(1 << NAME, 2 + 64, 0, 0, 0, 0));
    assert_damaged(LOAD_FORECAST(1 << NAME, 0, 0, 0, 0));
    assert_damaged(LOAD_FORECAST(1 << NAME, 0, 0, 0, 0, 0, 0));
    assert_damaged(LOAD_FORECAST(1 << NAME, 0, 0, 0, 0, 63, 1, 2, 3, 4, 5, 6, 7));
}

static void absent_fields_read_as_zero_or_empty(void **state) {
    (void)state;
    assert_int_equal(LOAD_CALLS(2, COLUMN(AMOUNT, 1, 0, 5, 6)), READ_OK);
    assert_int_equal(LOAD_CALLS(2, COLUMN(THREAD, 1, 0, 5, 6)), READ_OK);
    ASSERT_CALLS(amount, 0, 0);
    assert_int_equal(LOAD(CHUNK_CATALOG, 1, TABLE(RECORD_NAME, 1, COLUMN(0, 0, 0, 4))), READ_OK);
    assert_int_equal(chunk_texts(chunk, RECORD_NAME, COLUMN_name_text)[0].size, 0);
}

static void unknown_kinds_and_classes_are_counted_and_skipped(void **state) {
    (void)state;
    assert_int_equal(LOAD(CHUNK_HOST, 12, TABLE(99, 7, 0xff, 0xff), 0x8b, 0x80, 0x80, 0x80, 0x10, 3,
                          SECTION(1), // kind 2^32 + 11, which is not kind 11
                          TABLE(RECORD_CALL, 2, COLUMN(THREAD, 1, 0, 5, 6))),
                     READ_OK);
    assert_int_equal(chunk_unknown_rows(chunk), 10);
    ASSERT_CALLS(thread, 5, 6);
    assert_int_equal(LOAD(200, 7, TABLE(99, 7, 1)), READ_OK);
    assert_int_equal(chunk_unknown_rows(chunk), 7);
}

static void unknown_fields_are_skipped_whatever_their_codec(void **state) {
    (void)state;
    assert_int_equal(LOAD_CALLS(2, COLUMN(40, 77, 0, 0xff), COLUMN(THREAD, 1, 0, 5, 6),
                                COLUMN(63, 6, 0, 1, 0, 'x')),
                     READ_OK);
    ASSERT_CALLS(thread, 5, 6);
}

static void an_unknown_field_can_be_the_key_of_a_known_one(void **state) {
    (void)state;
    assert_int_equal(LOAD_CALLS(3, COLUMN(21, 1, 0, 1, 2, 1), DURATION, 5, 0x80, 0x80, 0x80, 0x01,
                                SECTION(20, 60, 1)),
                     READ_OK);
    ASSERT_CALLS(duration_ns, 10, 30, 9);
}

static void an_unknown_codec_of_a_known_field_is_too_new(void **state) {
    (void)state;
    assert_int_equal(LOAD_CALLS(1, COLUMN(THREAD, 77, 0, 5)), READ_TOO_NEW);
    assert_int_equal(chunk_rows(chunk, RECORD_CALL), 0);
}

static enum read_status load_amounts(const uint8_t *codes, size_t size_bytes, size_t rows) {
    uint8_t raw[4096] = {RECORD_CALL};
    uint8_t *table = varint_put(raw + 1, rows), *column = table + LENGTH_BYTES;
    size_t head_bytes = 3 + LENGTH_BYTES;
    fixed_put(table, head_bytes + size_bytes, LENGTH_BYTES);
    memcpy(column, BYTES(AMOUNT, CODEC_PLAIN, 0), 3);
    fixed_put(column + 3, size_bytes, LENGTH_BYTES);
    memcpy(column + head_bytes, codes, size_bytes);
    return load(CHUNK_HOST, rows, raw, (size_t)(column - raw) + head_bytes + size_bytes);
}

static void long_columns_of_mixed_lengths_are_exact_or_damage(void **state) {
    (void)state;
    enum { ROWS = 300 };
    uint64_t seed = 1, amounts[ROWS];
    for (unsigned turn = 0; turn < 200; turn++) {
        uint8_t codes[ROWS * VARINT_BYTES], *end = codes;
        for (size_t row = 0; row < ROWS; row++) {
            uint64_t shift = random_below(&seed, turn + 1) ? 57 : random_below(&seed, 64);
            end = varint_put(end, amounts[row] = random_next(&seed) >> shift);
        }
        size_t size_bytes = (size_t)(end - codes);
        assert_int_equal(load_amounts(codes, size_bytes, ROWS), READ_OK);
        assert_memory_equal(chunk_column(chunk, RECORD_CALL, AMOUNT), amounts, sizeof amounts);
        assert_damaged(load_amounts(codes, size_bytes, ROWS - 1 - turn));
        assert_damaged(load_amounts(codes, size_bytes, ROWS + 1 + turn));
        memset(codes + turn, 0x80, VARINT_BYTES + turn % 80);
        size_t ends = 0;
        for (size_t i = 0; i < size_bytes; i++)
            ends += codes[i] < 0x80;
        assert_damaged(load_amounts(codes, size_bytes, ends));
    }
}

static void wrong_columns_are_damage(void **state) {
    (void)state;
    assert_damaged(LOAD_CALLS(2, COLUMN(THREAD, 1, 0, 5)));
    assert_damaged(LOAD_CALLS(2, COLUMN(THREAD, 1, 0, 5, 6, 7)));
    assert_damaged(LOAD_CALLS(2, COLUMN(THREAD, 1, 0, 5, 0x86)));
    assert_damaged(
        LOAD_CALLS(1, COLUMN(START, 1, 0, 255, 255, 255, 255, 255, 255, 255, 255, 255, 2)));
    assert_damaged(LOAD_CALLS(2, COLUMN(CATEGORY, 1, 0, 1, 0x80, 0x02)));
    assert_damaged(LOAD_CALLS(2, COLUMN(STATUS, 0, 0, 0x80, 0x80, 0x04)));
    assert_damaged(LOAD_CALLS(1, COLUMN(THREAD, 2, 0, 1)));
    assert_damaged(LOAD_CALLS(1, COLUMN(THREAD, 6, 0, 0)));
    assert_damaged(LOAD_CALLS(1, COLUMN(64, 1, 0, 5)));
    assert_damaged(LOAD_CALLS(1, COLUMN(THREAD, 1, 0, 5), COLUMN(THREAD, 1, 0, 5)));
    assert_damaged(LOAD_CALLS(1, COLUMN(START, 4, 0, 5)));
    assert_damaged(LOAD_CALLS(1, COLUMN(START, 5, 0, 5)));
    assert_damaged(LOAD_CALLS(1, COLUMN(START, 4, 1 << START, 5)));
    assert_damaged(LOAD_CALLS(1, COLUMN(START, 4, 1 << DURATION, 5), COLUMN(DURATION, 1, 0, 5)));
    assert_damaged(LOAD(CHUNK_CATALOG, 1, TABLE(RECORD_NAME, 1, COLUMN(1, 6, 0, 2, 'a'))));
    assert_damaged(LOAD(CHUNK_CATALOG, 1, TABLE(RECORD_NAME, 1, COLUMN(1, 1, 0, 0))));
    assert_damaged(
        LOAD(CHUNK_CATALOG, 1, TABLE(RECORD_NAME, 1, COLUMN(1, 6, 0, 0), COLUMN(0, 5, 2, 0))));
}

static void wrong_tables_are_damage(void **state) {
    (void)state;
    assert_damaged(LOAD(CHUNK_HOST, 2, TABLE(RECORD_CALL, 1, COLUMN(API, 0, 0, 1))));
    assert_damaged(LOAD(CHUNK_HOST, 1, TABLE(RECORD_CALL, 2, COLUMN(API, 0, 0, 1))));
    assert_damaged(LOAD(CHUNK_HOST, 0, TABLE(RECORD_CALL, 0, COLUMN(API, 0, 0, 1))));
    assert_damaged(LOAD(CHUNK_GPU, 1, TABLE(RECORD_CALL, 1, COLUMN(API, 0, 0, 1))));
    assert_damaged(LOAD(CHUNK_HOST, 2, RECORD_CALL, 1, 0, 0, 0, 0, RECORD_CALL, 1, 0, 0, 0, 0));
    assert_damaged(LOAD(CHUNK_HOST, 1, RECORD_CALL, 1, 0xff, 0xff, 0xff, 0xff));
    assert_damaged(load_stored(CHUNK_HOST, 0, "not zstd", 8, 0));
}

static void sizes_past_the_limits_are_refused(void **state) {
    (void)state;
    assert_int_equal(load_stored(CHUNK_HOST, 1, "", 0, UINT32_MAX), READ_DAMAGED);
    assert_int_equal(LOAD(CHUNK_HOST, 1 << 20, RECORD_CALL, 0x80, 0x80, 0x40, 0, 0, 0, 0), READ_OK);
    assert_int_equal(LOAD(CHUNK_HOST, (1 << 20) + 1, RECORD_CALL, 0x81, 0x80, 0x40, 0, 0, 0, 0),
                     READ_DAMAGED);
    // 16 known fields and an unknown key, times 2^20 rows: too many values, and refused before the
    // codec, which would be "too new", is looked at.
    assert_damaged(
        LOAD(CHUNK_GPU, 1 << 20, RECORD_KERNEL, 0x80, 0x80, 0x40,
             SECTION(COLUMN(21, 77, 0, 1), DURATION, 5, 0x80, 0x80, 0x80, 0x01, SECTION(0))));
}

static size_t sample_payload(uint32_t seed, struct chunk_header *header, uint8_t *raw,
                             size_t room) {
    static uint8_t stored[1 << 17];
    int fd = sample_file();
    sample_append_chunk(fd, 1 + seed % (CHUNK_CLASS_LIMIT - 1), seed, seed % 23 ? 3 : 64);
    *header = sample_first_header(fd);
    ssize_t got = pread(fd, stored, sizeof stored, SEGMENT_HEADER_BYTES + CHUNK_HEADER_BYTES);
    close(fd);
    assert_int_equal(ZSTD_decompress(raw, room, stored, (size_t)got), header->raw_bytes);
    return header->raw_bytes;
}

// Copies every text, so that ASan sees one that points astray.
static size_t touch_all_rows(void) {
    static char copy[1 << 16];
    size_t rows = chunk_unknown_rows(chunk);
    for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++) {
        const struct schema_kind *schema = schema_kind(kind);
        for (size_t row = 0; row < chunk_rows(chunk, kind); row++, rows++) {
            union any_record record;
            chunk_record(chunk, kind, row, &record);
            for (unsigned field = 0; field < schema->field_count; field++) {
                if (schema->fields[field].type != FIELD_TEXT)
                    continue;
                struct text text = chunk_texts(chunk, kind, field)[row];
                memcpy(copy, text.data, text.size);
                assert_memory_equal(copy, text.data, text.size);
            }
        }
    }
    return rows;
}

static void a_mutated_payload_loads_whole_or_not_at_all(void **state) {
    (void)state;
    static uint8_t raw[1 << 17];
    uint64_t seed = 8;
    size_t loaded = 0;
    for (uint32_t round = 0; round < 10000; round++) {
        struct chunk_header header;
        size_t raw_bytes = sample_payload(round, &header, raw, sizeof raw);
        for (uint64_t left = 1 + random_below(&seed, 3); left; left--)
            raw[random_below(&seed, raw_bytes)] = (uint8_t)random_below(&seed, round % 2 ? 8 : 256);
        bool whole = load(header.chunk_class, header.record_count, raw, raw_bytes) == READ_OK;
        assert_int_equal(touch_all_rows(), whole ? header.record_count : 0);
        loaded += whole;
    }
    assert_in_range(loaded, 500, 9500);
}

UNIT_MAIN(cmocka_unit_test(the_checksum_is_xxh64),
          cmocka_unit_test(each_codec_decodes_as_specified),
          cmocka_unit_test(a_forecast_decodes_as_specified),
          cmocka_unit_test(wrong_forecasts_are_damage),
          cmocka_unit_test(absent_fields_read_as_zero_or_empty),
          cmocka_unit_test(unknown_kinds_and_classes_are_counted_and_skipped),
          cmocka_unit_test(unknown_fields_are_skipped_whatever_their_codec),
          cmocka_unit_test(an_unknown_field_can_be_the_key_of_a_known_one),
          cmocka_unit_test(an_unknown_codec_of_a_known_field_is_too_new),
          cmocka_unit_test(long_columns_of_mixed_lengths_are_exact_or_damage),
          cmocka_unit_test(wrong_columns_are_damage), cmocka_unit_test(wrong_tables_are_damage),
          cmocka_unit_test(sizes_past_the_limits_are_refused),
          cmocka_unit_test(a_mutated_payload_loads_whole_or_not_at_all))
