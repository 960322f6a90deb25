// Rounded host times: how far each may move, and that no order changes.
#include "tests/unit/sample.h"
#include "tests/unit/unit.h"

#include <unistd.h>

enum { EVENTS = 6000, KINDS = 5, PEAK_EVERY = 50 };

static const enum record_kind kinds[KINDS] = {RECORD_TENSOR, RECORD_TENSOR, RECORD_CALL,
                                              RECORD_RANGE, RECORD_STEP};

// One thread's times in their true order, and what was read back for each.
static struct moment {
    enum record_kind kind;
    size_t row;
    bool is_end, is_exact;
    uint64_t true_ns, read_ns;
} moments[2 * EVENTS];
static size_t moment_count;

static void invent(struct chunk_builder *host, struct chunk_builder *steps, uint64_t least_gap_ns,
                   uint64_t spread_ns) {
    uint64_t seed = spread_ns, now_ns = UINT64_C(1) << 40;
    size_t rows[RECORD_KIND_LIMIT] = {0};
    moment_count = 0;
    for (size_t i = 0; i < EVENTS; i++) {
        enum record_kind kind = kinds[random_below(&seed, KINDS)];
        size_t row = rows[kind]++;
        now_ns += least_gap_ns + random_below(&seed, spread_ns);
        uint64_t span_ns = kind == RECORD_TENSOR ? 0 : random_below(&seed, spread_ns);
        bool is_exact = row % PEAK_EVERY == 0 || (kind != RECORD_TENSOR && kind != RECORD_CALL);
        union any_record record = {.range = {.start_ns = now_ns, .duration_ns = span_ns}};
        if (kind == RECORD_TENSOR)
            record.tensor = (struct record_tensor){now_ns, .allocated_bytes = 1 + row / PEAK_EVERY};
        else if (kind == RECORD_CALL)
            record.call = (struct record_call){now_ns, span_ns,
                                               .category = is_exact ? CALL_SYNC : CALL_LAUNCH};
        assert_true(chunk_builder_add(kind == RECORD_STEP ? steps : host, kind, &record));
        moments[moment_count++] = (struct moment){kind, row, false, is_exact, now_ns, now_ns};
        now_ns += span_ns;
        if (kind != RECORD_TENSOR)
            moments[moment_count++] = (struct moment){kind, row, true, is_exact, now_ns, now_ns};
    }
}

static void round_and_read(uint64_t least_gap_ns, uint64_t spread_ns) {
    struct chunk_builder *host = chunk_builder_new(CHUNK_HOST, SIZE_MAX);
    struct chunk_builder *steps = chunk_builder_new(CHUNK_STEPS, SIZE_MAX);
    invent(host, steps, least_gap_ns, spread_ns);
    chunk_builder_round_times(host, steps);
    int fd = sample_file();
    sample_append_builder(fd, host, 0);
    struct chunk_header header = sample_first_header(fd);
    struct chunk *chunk = chunk_new();
    assert_int_equal(chunk_load(chunk, fd, &header), READ_OK);
    for (struct moment *each = moments; each < moments + moment_count; each++)
        if (each->kind != RECORD_STEP)
            each->read_ns = chunk_column(chunk, each->kind, 0)[each->row] +
                            (each->is_end ? chunk_column(chunk, each->kind, 1)[each->row] : 0);
    chunk_free(chunk);
    close(fd);
    chunk_builder_free(host);
    chunk_builder_free(steps);
}

// Returns the share of tensor events and calls' edges, in percent, that lie on a whole unit.
static size_t check_moments(uint64_t tensor_unit_ns) {
    size_t rounded = 0, roundable = 0;
    for (const struct moment *each = moments; each < moments + moment_count; each++) {
        uint64_t unit_ns = each->kind == RECORD_TENSOR ? tensor_unit_ns : CALL_UNIT_NS;
        uint64_t moved_ns =
            each->is_end ? each->true_ns - each->read_ns : each->read_ns - each->true_ns;
        assert_in_range(moved_ns, 0, each->is_exact ? 0 : unit_ns - 1);
        if (each > moments) {
            assert_true(each[-1].read_ns <= each->read_ns);
            assert_int_equal(each[-1].read_ns == each->read_ns, each[-1].true_ns == each->true_ns);
        }
        roundable += !each->is_exact;
        rounded += !each->is_exact && each->read_ns % unit_ns == 0;
    }
    return roundable ? 100 * rounded / roundable : 0;
}

static void crowded_times_keep_their_order_and_their_ties(void **state) {
    (void)state;
    for (uint64_t spread_ns = 2; spread_ns < 2000; spread_ns *= 3) {
        round_and_read(0, spread_ns);
        check_moments(LEAST_TENSOR_UNIT_NS);
    }
}

static void the_unit_is_below_the_hosts_shortest_gaps(void **state) {
    (void)state;
    round_and_read(300, 2000);
    assert_in_range(check_moments(256), 85, 100);
    round_and_read(600, 4000);
    assert_in_range(check_moments(512), 85, 100);
    round_and_read(5000, 20000);
    assert_in_range(check_moments(1024), 95, 100);
}

UNIT_MAIN(cmocka_unit_test(crowded_times_keep_their_order_and_their_ties),
          cmocka_unit_test(the_unit_is_below_the_hosts_shortest_gaps))
