#include "collector/quick_launch.h"

#include "collector/contexts.h"
#include "collector/events.h"
#include "collector/kernel_names.h"
#include "collector/ticks.h"

void quick_launch_fail(struct call *call, int status) {
    call_begin(call, call->api, call->thread);
    call_returned(call, status);
    call_leave(call);
}

__attribute__((noinline)) static void leave_in_full(struct call *call, void *stream, void *function,
                                                    uint64_t blocks) {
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
    if (!api || thread->driver.start_ns || contexts_capturing() ||
        !kernel_names_known(function, &name) || name.ends_step) {
        leave_in_full(call, stream, function, blocks);
        return;
    }
    gate_leave(thread);
    threads_count_up(&thread->launches, 1);
    struct event *event = events_reserve(thread, EVENT_LAUNCH);
    if (event) {
        *event = (struct event){.step = {.time_ns = ticks_now(),
                                         .amount = blocks,
                                         .thread = thread->id,
                                         .stream = call_number_for(stream),
                                         .kind = EVENT_LAUNCH},
                                .name = name.id,
                                .api = api};
        events_commit(thread);
    }
    thread->driver.frame = NULL;
}
