#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/clock.h"
#include "collector/base/patient_lock.h"
#include "collector/state.h"
#include "tests/unit/unit.h"

enum { THREADS = 4, TURNS = 200, DAY_S = 86400 };

struct state state;
static struct patient_lock lock;
static int turns_taken;

// The wall clock has been stepped since it was read.
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec -= clock == CLOCK_REALTIME ? DAY_S : 0;
    return result;
}

static void *take_turns(void *unused) {
    for (int i = 0; i < TURNS; i++)
        WHILE_HOLDING (&lock) {
            int before = turns_taken;
            bell_sleep(20 * MICROSECOND);
            turns_taken = before + 1;
        }
    return unused;
}

static void threads_take_turns_whatever_the_wall_clock_says(void **unused) {
    (void)unused;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_turns, NULL), 0);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(turns_taken, THREADS * TURNS);
    assert_int_equal(state.lost[LOSS_NO_RING], 0);
}

static void a_holder_that_never_lets_go_is_waited_for_once(void **unused) {
    (void)unused;
    assert_true(patient_lock_take(&lock));
    for (int i = 0; i < 1000; i++)
        assert_false(patient_lock_take(&lock));
    assert_int_equal(state.lost[LOSS_NO_RING], 1000);
    patient_lock_give(&lock);
    assert_true(patient_lock_take(&lock));
    assert_false(lock.stuck);
}

UNIT_MAIN(cmocka_unit_test(threads_take_turns_whatever_the_wall_clock_says),
          cmocka_unit_test(a_holder_that_never_lets_go_is_waited_for_once))
