#include "tests/unit/sample.h"
#include "tests/unit/unit.h"

#include <string.h>
#include <unistd.h>

// Frees the builder.
static int file_of(struct chunk_builder *builder) {
    int fd = sample_file();
    sample_append_builder(fd, builder, 0);
    chunk_builder_free(builder);
    return fd;
}

static struct chunk_header header_of(struct chunk_builder *builder) {
    int fd = file_of(builder);
    struct chunk_header header = sample_first_header(fd);
    close(fd);
    return header;
}

static struct chunk *chunk_of(struct chunk_builder *builder) {
    int fd = file_of(builder);
    struct chunk_header header = sample_first_header(fd);
    struct chunk *chunk = chunk_new();
    assert_int_equal(chunk_load(chunk, fd, &header), READ_OK);
    close(fd);
    return chunk;
}

static void the_segment_header_comes_back(void **state) {
    (void)state;
    int fd = sample_file();
    struct segment_header header;
    assert_int_equal(segment_read_header(fd, sample_file_size(fd), &header), READ_OK);
    assert_true(header.intact);
    assert_int_equal(header.version, FORMAT_VERSION);
    assert_int_equal(header.segment, 3);
    assert_memory_equal(header.process_id, "0123456789abcdef", PROCESS_ID_BYTES);
    close(fd);
}

static void random_records_of_every_kind_come_back_in_any_order(void **state) {
    (void)state;
    enum { CHUNKS = 700 };
    static const size_t rows[] = {0, 1, 2, 3, 17, 127, 128, 300, 5, 2000, 40};
    static struct chunk_header headers[CHUNKS + 1];
    int fd = sample_file();
    for (uint32_t i = 0; i < CHUNKS; i++)
        sample_append_chunk(fd, 1 + i % (CHUNK_CLASS_LIMIT - 1), i, rows[i % COUNT_OF(rows)]);
    uint64_t offset = SEGMENT_HEADER_BYTES;
    for (uint32_t i = 0; i <= CHUNKS; i++)
        assert_int_equal(segment_next_chunk(fd, sample_file_size(fd), &offset, &headers[i]),
                         i < CHUNKS ? READ_OK : READ_END);
    struct chunk *chunk = chunk_new();
    for (uint32_t i = CHUNKS; i--;) {
        assert_int_equal(headers[i].sequence, i);
        assert_int_equal(chunk_load(chunk, fd, &headers[i]), READ_OK);
        sample_assert_chunk(chunk, &headers[i], rows[i % COUNT_OF(rows)]);
    }
    chunk_free(chunk);
    close(fd);
}

static void the_header_covers_times_and_links_of_all_kinds(void **state) {
    (void)state;
    struct chunk_builder *builder = chunk_builder_new(CHUNK_HOST, 4096);
    const struct record_call calls[] = {{.start_ns = 500, .duration_ns = 9000, .correlation = 8},
                                        {.start_ns = 900, .duration_ns = 1},
                                        {.start_ns = 300, .duration_ns = 1, .correlation = 5}};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        chunk_builder_add(builder, RECORD_CALL, &calls[i]);
    chunk_builder_add(builder, RECORD_ALLOCATION, &(struct record_allocation){.time_ns = 200});
    chunk_builder_add(builder, RECORD_ALLOCATION, &(struct record_allocation){.time_ns = 9400});
    struct chunk_header header = header_of(builder);
    assert_int_equal(header.first_ns, 200);
    assert_int_equal(header.last_ns, 9500);
    assert_int_equal(header.first_link, 5);
    assert_int_equal(header.last_link, 8);
}

static void a_header_without_times_or_links_has_zeros(void **state) {
    (void)state;
    struct chunk_builder *builder = chunk_builder_new(CHUNK_CATALOG, 4096);
    chunk_builder_add(builder, RECORD_NAME, &(struct record_name){7, {"a", 1}});
    struct chunk_header header = header_of(builder);
    assert_int_equal(header.first_ns | header.last_ns | header.first_link | header.last_link, 0);
}

static void an_end_that_overflows_is_the_latest_time(void **state) {
    (void)state;
    struct chunk_builder *builder = chunk_builder_new(CHUNK_GPU, 4096);
    chunk_builder_add(builder, RECORD_KERNEL,
                      &(struct record_kernel){.start_ns = 100, .duration_ns = UINT64_MAX - 5});
    assert_int_equal(header_of(builder).last_ns, UINT64_MAX);
}

static void a_builder_fills_counts_and_clears(void **state) {
    (void)state;
    struct chunk_builder *builder = chunk_builder_new(CHUNK_CATALOG, 100);
    static char text[65536] = "old";
    assert_true(chunk_builder_add(builder, RECORD_NAME, &(struct record_name){1, {text, 3}}));
    assert_false(chunk_builder_full(builder));
    assert_true(chunk_builder_add(builder, RECORD_NAME, &(struct record_name){2, {text, 60}}));
    assert_true(chunk_builder_full(builder));
    assert_false(chunk_builder_add(builder, RECORD_KERNEL, &(struct record_kernel){0}));
    assert_false(chunk_builder_add(builder, RECORD_KIND_LIMIT, text));
    assert_int_equal(chunk_builder_count(builder), 2);
    chunk_builder_clear(builder);
    assert_false(chunk_builder_full(builder));
    memset(text, 'n', sizeof text);
    chunk_builder_add(builder, RECORD_NAME, &(struct record_name){3, {text, sizeof text}});
    memset(text, 'x', sizeof text);
    struct chunk *chunk = chunk_of(builder);
    assert_int_equal(chunk_rows(chunk, RECORD_NAME), 1);
    struct text got = chunk_texts(chunk, RECORD_NAME, COLUMN_name_text)[0];
    memset(text, 'n', sizeof text);
    assert_int_equal(got.size, sizeof text);
    assert_memory_equal(got.data, text, sizeof text);
    chunk_free(chunk);
}

// Noise is the worst case for the payload, and the smallest record for the count of rows.
static void the_largest_builder_is_still_readable(void **state) {
    (void)state;
    static const enum record_kind kinds[] = {RECORD_KERNEL, RECORD_CLOCK};
    uint64_t seed = 6;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct schema_kind *schema = schema_kind(kinds[i]);
        struct chunk_builder *builder = chunk_builder_new(schema->chunk_class, SIZE_MAX);
        uint64_t noise[sizeof(union any_record) / sizeof(uint64_t)];
        do {
            for (size_t word = 0; word < COUNT_OF(noise); word++)
                noise[word] = random_next(&seed);
        } while (chunk_builder_add(builder, kinds[i], noise));
        assert_true(chunk_builder_full(builder));
        struct chunk *chunk = chunk_of(builder);
        assert_int_equal(chunk_rows(chunk, kinds[i]),
                         CHUNK_BUILDER_LIMIT_BYTES / schema->record_size);
        chunk_free(chunk);
    }
}

static void constant_columns_cost_nothing_a_row(void **state) {
    (void)state;
    struct chunk_builder *builder = chunk_builder_new(CHUNK_HOST, 1 << 20);
    for (int row = 0; row < 50000; row++)
        chunk_builder_add(builder, RECORD_RANGE, &(struct record_range){.thread = 9, .name = 4});
    assert_in_range(header_of(builder).raw_bytes, 1, 100);
}

// A model of a launch-bound job: 600 kernels a step, and microseconds of jitter at 1 ns resolution.
static void a_jittery_kernel_with_its_call_takes_under_seven_bytes(void **state) {
    (void)state;
    enum { KERNELS = 16000 };
    struct chunk_builder *calls = chunk_builder_new(CHUNK_HOST, 1 << 20);
    struct chunk_builder *kernels = chunk_builder_new(CHUNK_GPU, 1 << 20);
    uint64_t seed = 7, now_ns = UINT64_C(1) << 50, correlation = UINT64_C(1) << 32;
    for (uint64_t i = 0; i < KERNELS; i++) {
        uint64_t place = i % 600, which = random_below(&place, 80);
        now_ns += 5000 + random_below(&place, 20000) + random_below(&seed, 4000);
        correlation += 1 + which % 7;
        struct record_call call = {now_ns,      3000 + random_below(&seed, 1500),
                                   correlation, which * 31,
                                   4242,        1 + which % 3,
                                   10 + which,  0,
                                   CALL_LAUNCH, 0,
                                   0,           0};
        struct record_kernel kernel = {.start_ns = now_ns + 7000 + random_below(&seed, 1000),
                                       .duration_ns = 1500 + which * 40 + random_below(&seed, 250),
                                       .correlation = correlation,
                                       .name = call.name,
                                       .stream = 7,
                                       .grid_x = call.amount,
                                       .shared_bytes = which % 5 * 8192,
                                       .block_x = 32 << which % 4,
                                       .registers = 16 + which};
        chunk_builder_add(calls, RECORD_CALL, &call);
        chunk_builder_add(kernels, RECORD_KERNEL, &kernel);
    }
    assert_in_range(header_of(calls).stored_bytes + header_of(kernels).stored_bytes, 1,
                    7 * KERNELS);
}

static void each_kind_has_at_most_one_time_span_and_link(void **state) {
    (void)state;
    assert_null(schema_kind(0));
    assert_null(schema_kind(RECORD_KIND_LIMIT));
    for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++) {
        const struct schema_kind *schema = schema_kind(kind);
        size_t counts[ROLE_SLOW + 1] = {0};
        for (size_t i = 0; i < schema->field_count; i++) {
            counts[schema->fields[i].role]++;
            assert_true(schema->fields[i].type != FIELD_TEXT || schema->fields[i].role == ROLE_ANY);
        }
        assert_true(counts[ROLE_SPAN] <= counts[ROLE_TIME] && counts[ROLE_TIME] <= 1);
        assert_true(counts[ROLE_LINK] <= 1);
    }
}

UNIT_MAIN(cmocka_unit_test(the_segment_header_comes_back),
          cmocka_unit_test(random_records_of_every_kind_come_back_in_any_order),
          cmocka_unit_test(the_header_covers_times_and_links_of_all_kinds),
          cmocka_unit_test(a_header_without_times_or_links_has_zeros),
          cmocka_unit_test(an_end_that_overflows_is_the_latest_time),
          cmocka_unit_test(a_builder_fills_counts_and_clears),
          cmocka_unit_test(the_largest_builder_is_still_readable),
          cmocka_unit_test(constant_columns_cost_nothing_a_row),
          cmocka_unit_test(a_jittery_kernel_with_its_call_takes_under_seven_bytes),
          cmocka_unit_test(each_kind_has_at_most_one_time_span_and_link))
