#include "collector/steps.h"

#include "collector/accounts.h"
#include "collector/windows.h"

static _Atomic uint64_t launches_counted, sync_counted_ns;

// What a running total has gained since any thread last asked. Each unit goes to one caller.
static uint64_t take_gain(_Atomic uint64_t *counted, uint64_t total) {
    uint64_t before = atomic_load(counted);
    while (before < total)
        if (atomic_compare_exchange_weak(counted, &before, total))
            return total - before;
    return 0;
}

static void end_step(struct thread *thread, bool even_if_idle) {
    struct thread_totals totals = threads_totals();
    struct record_step step = {.launches = take_gain(&launches_counted, totals.launches)};
    if ((!step.launches && !even_if_idle) || !windows_end_step(&step))
        return;
    step.sync_ns = take_gain(&sync_counted_ns, totals.sync_ns);
    step.peak_bytes = accounts_take_peak(DEVICE_ALL, SINCE_STEP);
    threads_push(thread, RECORD_STEP, &step, sizeof step);
}

void steps_end(struct thread *thread) {
    end_step(thread, true);
}

void steps_end_if_busy(struct thread *thread) {
    end_step(thread, false);
}
