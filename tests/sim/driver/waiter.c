// A kernel that spins on a flag, one at a time. Its end is not known at its launch, so a thread
// watches the flag. A flag in device memory has no bytes: what would set it tells us instead.
#include "tests/sim/driver/driver.h"

#include <signal.h>

enum { POLL_NS = 200000, ENDED_BY_FLAG = 1, ENDED_BY_LIMIT = 2 };

static _Atomic(struct waiter *) latest;

static bool flag_is_set(const struct waiter *waiter) {
    return waiter->released || (waiter->pinned && *(_Atomic uint32_t *)waiter->flag);
}

static void *watch(void *argument) {
    struct waiter *waiter = argument;
    sim_wait_until(waiter->start_ns + 1);
    while (!flag_is_set(waiter) && sim_now_ns() < waiter->limit_ns)
        sim_wait_until(sim_now_ns() + POLL_NS);
    *waiter->outcome = flag_is_set(waiter) ? ENDED_BY_FLAG : ENDED_BY_LIMIT;
    waiter->end_ns = sim_now_ns();
    return NULL;
}

struct waiter *waiter_new(void *const *parameters) {
    if (waiter_is_running(latest))
        return NULL;
    struct waiter *waiter = sim_new(sizeof *waiter);
    waiter->limit_ns = *(const uint64_t *)parameters[0];
    waiter->flag = *(const CUdeviceptr *)parameters[1];
    waiter->outcome = (void *)*(const CUdeviceptr *)parameters[2];
    waiter->pinned = memory_place(waiter->flag).kind == PLACE_PINNED;
    return waiter;
}

void waiter_start(struct waiter *waiter, uint64_t start_ns) {
    waiter->start_ns = start_ns;
    if (waiter->meeting) {
        waiter->visit = waiter->meeting->arrive(waiter->meeting, start_ns);
        return;
    }
    waiter->limit_ns += start_ns;
    latest = waiter;
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, watch, waiter) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(thread);
}

CUresult waiter_release(CUdeviceptr flag) {
    struct waiter *waiter = latest;
    if (waiter && waiter->flag == flag)
        waiter->released = true;
    return CUDA_SUCCESS;
}

void waiter_await(const struct waiter *waiter) {
    while (waiter_is_running(waiter)) {
        uint64_t end_ns = waiter->meeting ? waiter->meeting->end_ns(waiter->visit) : 0;
        sim_wait_until(end_ns ? end_ns : sim_now_ns() + POLL_NS);
    }
}
