// The short way through a launch that is only watched, which is most launches of most jobs. It does
// what call_enter to call_leave would, and hands over to them as soon as anything is unusual.
// The job's threads.
#ifndef GPUSHIM_COLLECTOR_CALLS_QUICK_LAUNCH_H
#define GPUSHIM_COLLECTOR_CALLS_QUICK_LAUNCH_H

#include "collector/calls/calls.h"
#include "collector/windows/windows.h"

// In place of call_enter. False if that must be called after all.
__attribute__((always_inline)) static inline bool
quick_launch_enter(struct call *call, struct api *api, const void *frame) {
    struct thread *thread = threads_local.thread;
    if (UNLIKELY(!thread || thread->driver.frame || thread->runtime.frame ||
                 state_phase() != PHASE_RUNNING))
        return false;
    gate_announce(thread, PASSAGE_WORK);
    if (UNLIKELY(atomic_load(&gate_barriers) || windows_are_tracing(TRACING_ON))) {
        gate_leave(thread);
        return false;
    }
    thread->driver = (struct driver_call){.frame = frame};
    call->api = api;
    call->thread = thread;
    return true;
}

// In place of all the rest, for a launch that succeeded and one that did not.
void quick_launch_leave(struct call *call, void *stream, void *function, uint64_t blocks);
void quick_launch_fail(struct call *call, int status);

// Whether a runtime launch can do without lending its name: no record of it will be kept.
static inline bool quick_launch_needs_no_name(void) {
    return LIKELY(state_phase() == PHASE_RUNNING) && !windows_are_tracing(TRACING_ON);
}

#endif
