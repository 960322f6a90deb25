// The clock here moves only while the code under test sleeps, and then a thousand times as fast.
#include "collector/base/bell.h"
#include "collector/base/clock.h"
#include "collector/cuda/starts.h"
#include "tests/unit/unit.h"

static uint64_t now_ns = SECOND;
static void (*while_asleep)(void);

int read_clock(clockid_t clock, struct timespec *now) __asm__("clock_gettime");

int read_clock(clockid_t clock, struct timespec *now) {
    (void)clock;
    *now = clock_timespec(now_ns);
    return 0;
}

void bell_sleep(uint64_t length_ns) {
    now_ns += 1000 * length_ns;
    if (while_asleep)
        while_asleep();
}

static void only_the_job_gives_up_on_an_nvml_that_takes_long(void **state) {
    (void)state;
    assert_true(starts_enter_alone());
    uint64_t start_ns = now_ns;
    starts_enter();
    starts_leave();
    assert_int_equal(now_ns - start_ns, 10 * SECOND);
    assert_false(starts_try_enter());
    starts_leave_alone();
    assert_true(starts_try_enter());
    starts_leave();
}

static void call_again_and_return(void) {
    while_asleep = NULL;
    starts_enter();
    starts_leave();
    starts_leave();
}

static void a_call_inside_another_does_not_wait_for_the_nvml_that_waits_for_it(void **state) {
    (void)state;
    starts_enter();
    uint64_t start_ns = now_ns;
    while_asleep = call_again_and_return;
    assert_true(starts_enter_alone());
    assert_true(now_ns - start_ns < SECOND);
    starts_leave_alone();
}

static void a_child_forked_inside_a_call_is_still_inside_it(void **state) {
    (void)state;
    starts_enter();
    starts_after_fork();
    assert_false(starts_enter_alone());
    starts_leave();
    assert_true(starts_enter_alone());
    starts_leave_alone();
}

UNIT_MAIN(cmocka_unit_test(only_the_job_gives_up_on_an_nvml_that_takes_long),
          cmocka_unit_test(a_call_inside_another_does_not_wait_for_the_nvml_that_waits_for_it),
          cmocka_unit_test(a_child_forked_inside_a_call_is_still_inside_it))
