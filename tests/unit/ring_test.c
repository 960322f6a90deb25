#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "collector/base/ring.h"
#include "tests/unit/unit.h"

enum { PRODUCERS = 4, ATTEMPTS = 50000, SMALL_POOL_BYTES = 32 << 10 };

// Followed by `size` bytes, each the low byte of `serial`.
struct probe {
    uint64_t serial;
    uint32_t size;
};

static struct bell bell;
static struct ring_pool pool;
static struct producer {
    struct ring ring;
    uint64_t dropped, serial_sum;
    atomic_bool done;
} producers[PRODUCERS];
static struct { uint64_t count, next_serial, serial_sum; } seen[PRODUCERS];

static bool push(unsigned who, uint64_t serial, uint32_t size) {
    struct probe *probe = ring_reserve(&producers[who].ring, &pool, who, sizeof *probe + size);
    if (!probe)
        return false;
    *probe = (struct probe){serial, size};
    memset(probe + 1, (uint8_t)serial, size);
    ring_commit(&producers[who].ring);
    return true;
}

static void check(unsigned who, const void *record) {
    const struct probe *probe = record;
    const uint8_t *bytes = (const uint8_t *)(probe + 1);
    assert_in_range(who, 0, PRODUCERS - 1);
    assert_true(probe->serial >= seen[who].next_serial);
    for (uint32_t i = 0; i < probe->size; i++)
        if (bytes[i] != (uint8_t)probe->serial)
            fail_msg("record %u of ring %u is torn", (unsigned)probe->serial, who);
    seen[who].next_serial = probe->serial + 1;
    seen[who].serial_sum += probe->serial;
    seen[who].count++;
}

static uint64_t drain(unsigned who) {
    return ring_drain(&producers[who].ring, &pool, check);
}

static void start_afresh(void) {
    memset(producers, 0, sizeof producers);
    memset(seen, 0, sizeof seen);
    memset(&pool, 0, sizeof pool);
    assert_true(ring_pool_init(&pool, SMALL_POOL_BYTES, &bell));
}

static void a_full_pool_refuses_until_it_is_drained(void **unused) {
    (void)unused;
    start_afresh();
    uint32_t heard = bell_listen(&bell);
    uint64_t serial = 0;
    while (push(0, serial, 40))
        serial++;
    assert_in_range(serial * 64, SMALL_POOL_BYTES * 9 / 10, SMALL_POOL_BYTES);
    assert_int_not_equal(bell_listen(&bell), heard);
    assert_false(push(1, 0, 0));
    assert_int_equal(drain(0), serial);
    assert_true(push(1, 0, RING_RECORD_LIMIT_BYTES - sizeof(struct probe)));
    assert_true(push(0, serial, 40));
    assert_int_equal(drain(0) + drain(1), 2);
}

static void a_record_left_half_made_holds_up_nothing(void **unused) {
    (void)unused;
    start_afresh();
    assert_true(push(0, 0, 8));
    assert_non_null(ring_reserve(&producers[0].ring, &pool, 0, RING_RECORD_LIMIT_BYTES));
    assert_int_equal(drain(0), 1);
    for (uint64_t serial = 0; serial < 10000; serial++) {
        assert_true(push(1, serial, 100));
        assert_int_equal(drain(1), 1);
    }
    assert_true(push(0, 1, 8));
    assert_int_equal(drain(0), 1);
}

// Pushes outrun drains, so the pool is often full. A refusal must mean just that.
static void any_order_of_calls_accounts_for_each_record_and_page(void **unused) {
    (void)unused;
    start_afresh();
    uint64_t seed = 7, waiting[PRODUCERS] = {0}, refused = 0;
    for (uint64_t serial = 0; serial < 20000; serial++) {
        unsigned who = (unsigned)random_below(&seed, PRODUCERS);
        uint64_t size = random_below(&seed, RING_RECORD_LIMIT_BYTES - sizeof(struct probe) + 1);
        if (!random_below(&seed, 12)) {
            assert_int_equal(drain(who), waiting[who]);
            waiting[who] = 0;
            if (random_below(&seed, 2))
                ring_empty(&producers[who].ring, &pool);
        } else if (push(who, serial, (uint32_t)size >> random_below(&seed, 3))) {
            waiting[who]++;
            producers[who].serial_sum += serial;
        } else {
            assert_int_equal(atomic_load(&pool.pages_used), pool.page_count);
            refused++;
        }
    }
    assert_in_range(refused, 100, 15000);
    for (unsigned who = 0; who < PRODUCERS; who++) {
        assert_int_equal(drain(who), waiting[who]);
        assert_int_equal(seen[who].serial_sum, producers[who].serial_sum);
        ring_empty(&producers[who].ring, &pool);
    }
    assert_int_equal(atomic_load(&pool.pages_used), 0);
}

#ifndef __SANITIZE_THREAD__ // its runtime must not be left in mid-call
enum { SINGLE_STEP_FLAG = 0x100, STEPS_LIMIT = 5000 };
static sigjmp_buf cut;
static volatile int steps_left;

static void start_stepping(int number, siginfo_t *facts, void *context) {
    (void)number, (void)facts;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= SINGLE_STEP_FLAG;
}

// Counts only the steps in this program's own code, since a library's may hold a lock.
static void count_step(int number, siginfo_t *facts, void *context) {
    extern char __executable_start[], etext[]; // NOLINT(*-reserved-identifier,cert-dcl*)
    (void)number, (void)facts;
    uintptr_t at = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (at >= (uintptr_t)__executable_start && at < (uintptr_t)etext && --steps_left < 0)
        siglongjmp(cut, 1);
}

// Whether a push that turns a page came to its end within so many instructions.
static bool push_for(int steps) {
    static volatile bool finished;
    finished = false;
    steps_left = steps;
    if (!sigsetjmp(cut, 1)) {
        raise(SIGUSR1);
        push(0, 1, 1000);
        for (finished = true;;)
            continue;
    }
    return finished;
}

static void a_producer_cut_off_at_any_instruction_leaves_a_sound_ring(void **unused) {
    (void)unused;
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = start_stepping, .sa_flags = SA_SIGINFO},
              NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = count_step, .sa_flags = SA_SIGINFO},
              NULL);
    bool finished = false;
    for (int steps = 0; !finished; steps++) {
        assert_in_range(steps, 0, STEPS_LIMIT);
        start_afresh();
        assert_true(push(0, 0, 1200));
        finished = push_for(steps);
        ring_mend(&producers[0].ring, &pool);
        for (uint64_t serial = 2; serial < 8; serial++)
            assert_true(push(0, serial, 1200));
        assert_in_range(atomic_load(&pool.pages_used), 7, 8); // no page holds two of these
        assert_in_range(drain(0), 7 + finished, 8);
        assert_int_equal(seen[0].next_serial, 8);
        ring_empty(&producers[0].ring, &pool);
        assert_in_range(atomic_load(&pool.pages_used), 0, !finished);
    }
}
#define CUT_OFF_TEST cmocka_unit_test(a_producer_cut_off_at_any_instruction_leaves_a_sound_ring),
#else
#define CUT_OFF_TEST
#endif

static void *produce(void *argument) {
    struct producer *producer = argument;
    unsigned who = (unsigned)(producer - producers);
    uint64_t seed = who + 1;
    for (uint64_t serial = 0; serial < ATTEMPTS; serial++) {
        if (push(who, serial, (uint32_t)random_below(&seed, 300))) {
            producer->serial_sum += serial;
        } else {
            producer->dropped++;
            sched_yield();
        }
    }
    atomic_store(&producer->done, true);
    return NULL;
}

static void racing_producers_lose_only_what_they_are_refused(void **unused) {
    (void)unused;
    start_afresh();
    pthread_t threads[PRODUCERS];
    for (unsigned who = 0; who < PRODUCERS; who++)
        assert_int_equal(pthread_create(&threads[who], NULL, produce, &producers[who]), 0);
    for (bool all_done = false; !all_done; sched_yield()) {
        all_done = true;
        for (unsigned who = 0; who < PRODUCERS; who++) {
            all_done &= atomic_load(&producers[who].done);
            drain(who);
        }
    }
    for (unsigned who = 0; who < PRODUCERS; who++) {
        pthread_join(threads[who], NULL);
        assert_int_equal(seen[who].count + producers[who].dropped, ATTEMPTS);
        assert_int_equal(seen[who].serial_sum, producers[who].serial_sum);
    }
    assert_in_range(atomic_load(&pool.pages_used), 1, PRODUCERS);
}

UNIT_MAIN(CUT_OFF_TEST cmocka_unit_test(a_full_pool_refuses_until_it_is_drained),
          cmocka_unit_test(a_record_left_half_made_holds_up_nothing),
          cmocka_unit_test(any_order_of_calls_accounts_for_each_record_and_page),
          cmocka_unit_test(racing_producers_lose_only_what_they_are_refused))
