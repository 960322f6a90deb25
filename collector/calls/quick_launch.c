#include "collector/calls/quick_launch.h"

#include "collector/calls/ticks.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/kernel_names.h"
#include "collector/steps/events.h"

void quick_launch_fail(struct call *call, int status) {
    call_begin(call, call->api, call->thread);
    call_returned(call, status);
    call_leave(call);
}

__attribute__((cold, noinline)) static void leave_in_full(struct call *call, void *stream,
                                                          void *function, uint64_t blocks) {
    call_begin(call, call->api, call->thread);
    call_returned(call, 0);
    call_launched(call, stream, function, blocks);
    call_leave(call);
}

HOT void quick_launch_leave(struct call *call, void *stream, void *function, uint64_t blocks) {
    struct thread *thread = call->thread;
    struct kernel_name name;
    uint32_t api = atomic_load_explicit(&call->api->id, memory_order_acquire);
    // A start means that CUPTI has given the call a correlation id, so it needs a record.
    if (UNLIKELY(!api || blocks > UINT32_MAX || thread->driver.start_ns || contexts_capturing() ||
                 !kernel_names_known(function, &name) || name.ends_step)) {
        leave_in_full(call, stream, function, blocks);
        return;
    }
    gate_leave(thread);
    threads_count_up(&thread->launches, 1);
    struct launch_event *event =
        events_reserve_as(thread, EVENT_LAUNCH, SHAPE_LAUNCH, sizeof *event);
    if (event) {
        *event = (struct launch_event){ticks_now(), (uint32_t)blocks, call_number_for(stream),
                                       name.id, api};
        events_commit(thread);
    }
    thread->driver.frame = NULL;
}
