#include <sys/prctl.h>

#include "collector/memory/tensor_totals.h"
#include "collector/steps/events.h"
#include "collector/steps/phase_log.h"
#include "tests/unit/unit.h"
#include "trace/common/detector_traits.h"

enum { POOL_BYTES = 64 << 10, MAIN = 1, AUTOGRAD = 2, HIGHEST_THREAD_ID = 1 << 22 };

struct state state;
unsigned state_recorded = RECORDS_MEMORY;

bool tensors_host_is_lost(void) {
    return false;
}

static void start(void) {
    assert_true(ring_pool_init(&state.host_pool, POOL_BYTES, &state.flush_bell));
    assert_true(ring_pool_init(&state.event_pool, POOL_BYTES, &state.step_bell));
    assert_true(threads_prepare(NULL) && events_init() && phase_log_init());
}

static void launch(uint64_t start_ns, uint16_t traits, uint32_t thread) {
    phase_log_feed(&(struct step_event){.time_ns = start_ns + 5,
                                        .span_ns = 5,
                                        .thread = thread,
                                        .traits = traits,
                                        .by_autograd = thread == AUTOGRAD});
}

static void launch_passes(uint64_t start_ns) {
    launch(start_ns + 20, TRAIT_MODEL, MAIN);
    launch(start_ns + 40, TRAIT_MODEL, AUTOGRAD);
    launch(start_ns + 60, TRAIT_UPDATE | TRAIT_LIGHT, MAIN);
}

static void train(uint64_t number, uint64_t start_ns, uint8_t flags) {
    launch_passes(start_ns);
    phase_log_add_step(&(struct record_step){
        .start_ns = start_ns, .duration_ns = 100, .number = number, .flags = flags});
}

static void expect_place(uint64_t time_ns, struct placing expected) {
    struct placing found = phase_log_place(time_ns);
    assert_int_equal(found.step, expected.step);
    assert_int_equal(found.phase, expected.phase);
    assert_int_equal(found.settled, expected.settled);
}

static void a_moment_is_placed_in_its_step_and_phase_or_else_guessed(void **unused) {
    (void)unused;
    start();
    expect_place(500, (struct placing){0, STEP_PHASE_NONE, false});
    train(0, 1000, 0);
    train(1, 2000, 0);
    launch_passes(2100);
    expect_place(1000, (struct placing){0, STEP_PHASE_NONE, true});
    expect_place(1001, (struct placing){1, STEP_PHASE_REST, true});
    expect_place(1020, (struct placing){1, STEP_PHASE_FORWARD, true});
    expect_place(1045, (struct placing){1, STEP_PHASE_BACKWARD, true});
    expect_place(1046, (struct placing){1, STEP_PHASE_OPTIMIZER, true});
    expect_place(1101, (struct placing){0, STEP_PHASE_NONE, true});
    expect_place(2100, (struct placing){2, STEP_PHASE_REST, true});
    expect_place(2130, (struct placing){3, STEP_PHASE_FORWARD, false});
    expect_place(2150, (struct placing){3, STEP_PHASE_BACKWARD, false});
    expect_place(9000, (struct placing){3, STEP_PHASE_OPTIMIZER, false});
    launch_passes(2200);
    expect_place(2170, (struct placing){3, STEP_PHASE_OPTIMIZER, false});
    expect_place(2250, (struct placing){4, STEP_PHASE_BACKWARD, false});
}

static void a_told_update_is_over_when_its_scope_ends(void **unused) {
    (void)unused;
    start();
    for (unsigned left = 0; left < 2; left++)
        phase_log_feed(&(struct step_event){.time_ns = 100 + 100 * left,
                                            .kind = EVENT_PHASE,
                                            .identity = STEP_PHASE_OPTIMIZER,
                                            .amount = !left});
    assert_int_equal(phase_log_place(150).phase, STEP_PHASE_OPTIMIZER);
    assert_int_equal(phase_log_place(250).phase, STEP_PHASE_REST);
}

static void a_reminder_comes_before_a_moment_is_forgotten(void **unused) {
    (void)unused;
    start();
    uint64_t unplaced = 0, reminders = 0;
    for (uint64_t number = 0; number < 20000; number++) {
        train(number, number * 100, 0);
        if (!phase_log_take_reminder())
            continue;
        expect_place(unplaced * 100 + 30, (struct placing){unplaced + 1, STEP_PHASE_FORWARD, true});
        unplaced = number + 1;
        reminders++;
    }
    assert_in_range(reminders, 4, 8);
    expect_place(30, (struct placing){0, STEP_PHASE_NONE, true});
}

static void check_record(unsigned kind, const void *record) {
    static const struct record_phase expected[] = {{2020, 20, STEP_PHASE_FORWARD},
                                                   {2040, 6, STEP_PHASE_BACKWARD},
                                                   {2046, 20, STEP_PHASE_OPTIMIZER}};
    static size_t count;
    const struct record_phase *phase = record;
    assert_int_equal(kind, RECORD_PHASE);
    assert_in_range(count, 0, COUNT_OF(expected) - 1);
    assert_int_equal(phase->start_ns, expected[count].start_ns);
    assert_int_equal(phase->duration_ns, expected[count].duration_ns);
    assert_int_equal(phase->phase, expected[count++].phase);
}

static void only_a_traced_step_has_records_of_its_phases(void **unused) {
    (void)unused;
    start();
    train(0, 1000, 0);
    train(1, 2000, STEP_TRACED);
    assert_int_equal(ring_drain(&state.step_ring, &state.host_pool, check_record), 3);
}

static uint64_t send_until_dropped(enum step_event_kind kind, enum loss_cause cause) {
    uint64_t sent = 0;
    for (; !state.lost[cause]; sent++)
        events_note(threads_current(), (struct step_event){.kind = (uint8_t)kind});
    assert_int_equal(events_take_dropped(), 1U << kind);
    return sent;
}

static void levels_are_dropped_first_and_leave_room_for_launches(void **unused) {
    (void)unused;
    start();
    uint64_t levels = send_until_dropped(EVENT_TENSORS, LOSS_LEVELS);
    assert_int_equal(state.lost[LOSS_STEP_EVENTS], 0);
    assert_in_range(send_until_dropped(EVENT_LAUNCH, LOSS_STEP_EVENTS), levels / 2, levels);
    assert_int_equal(events_take_dropped(), 0);
}

static unsigned visited;

static void check_origin(struct event *event) {
    assert_int_equal(event->step.by_autograd, event->step.amount);
    visited++;
}

static void events_are_autograd_s_by_the_name_of_their_thread(void **unused) {
    (void)unused;
    start();
    for (unsigned named = 0; named < 2; named++) {
        prctl(PR_SET_NAME, named ? "pt_autograd_3" : "pt_main_thread");
        threads_after_fork();
        events_note(threads_current(), (struct step_event){.amount = named});
        events_merge(UINT64_MAX, check_origin);
    }
    assert_int_equal(visited, 2);
}

static struct event merged[2];

static void keep_merged(struct event *event) {
    merged[visited++ % 2] = *event;
}

static void short_events_reach_the_step_thread_whole(void **unused) {
    (void)unused;
    start();
    struct thread *thread = threads_current();
    thread->id = HIGHEST_THREAD_ID;
    struct level_event *level =
        events_reserve_as(thread, EVENT_HOST_TENSORS, SHAPE_LEVEL, sizeof *level);
    *level = (struct level_event){10, UINT64_MAX, 3};
    events_commit(thread);
    struct launch_event *launched =
        events_reserve_as(thread, EVENT_LAUNCH, SHAPE_LAUNCH, sizeof *launched);
    *launched = (struct launch_event){20, UINT32_MAX, 4, 5, 6};
    events_commit(thread);
    events_merge(UINT64_MAX, keep_merged);
    const struct event expected[] = {{.step = {.time_ns = 10,
                                               .span_ns = 3,
                                               .amount = UINT64_MAX,
                                               .thread = HIGHEST_THREAD_ID,
                                               .kind = EVENT_HOST_TENSORS}},
                                     {.step = {.time_ns = 20,
                                               .amount = UINT32_MAX,
                                               .thread = HIGHEST_THREAD_ID,
                                               .stream = 4,
                                               .kind = EVENT_LAUNCH},
                                      .name = 5,
                                      .api = 6}};
    assert_memory_equal(merged, expected, sizeof expected);
}

UNIT_MAIN(cmocka_unit_test(a_moment_is_placed_in_its_step_and_phase_or_else_guessed),
          cmocka_unit_test(a_told_update_is_over_when_its_scope_ends),
          cmocka_unit_test(a_reminder_comes_before_a_moment_is_forgotten),
          cmocka_unit_test(only_a_traced_step_has_records_of_its_phases),
          cmocka_unit_test(levels_are_dropped_first_and_leave_room_for_launches),
          cmocka_unit_test(events_are_autograd_s_by_the_name_of_their_thread),
          cmocka_unit_test(short_events_reach_the_step_thread_whole))
