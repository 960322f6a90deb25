#include "collector/calls/calls.h"

#include "collector/calls/ticks.h"
#include "collector/collector.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/driver.h"
#include "collector/cuda/kernel_names.h"
#include "collector/hang/errors.h"
#include "collector/nccl/ties.h"
#include "collector/stacks/stacks.h"
#include "collector/steps/events.h"
#include "collector/steps/steps.h"
#include "collector/windows/windows.h"

atomic_bool calls_launch_seen;

// Whether a hook's frame lies inside an outer one's. If not, the job left the outer call by a jump
// or an exception, and recording must go on. Stacks grow down on every processor that CUDA has.
static bool is_inside(const void *outer_frame, const void *frame) {
    return (uintptr_t)frame < (uintptr_t)outer_frame;
}

static struct thread *outside_driver(const void *frame) {
    struct thread *thread = threads_current();
    return thread && !is_inside(thread->driver.frame, frame) ? thread : NULL;
}

// Waiting is timed even while only watching: each step's record says how long it was blocked.
static uint64_t start_if_timed(const struct api *api) {
    return windows_are_tracing(TRACING_ON) || api->category == CALL_SYNC ? clock_now_ns() : 0;
}

// Not every process that calls cuInit goes on to use a device, but the runtime tidies up in all.
static bool is_running_for(const struct api *api) {
    enum phase phase = state_phase();
    if (phase != PHASE_READY && phase != PHASE_STARTING)
        return phase == PHASE_RUNNING;
    return api->category != CALL_OTHER && !threads_local.ours && collector_start();
}

HOT bool call_enter(struct call *call, struct api *api, const void *frame) {
    struct thread *thread = is_running_for(api) ? outside_driver(frame) : NULL;
    if (!thread)
        return false;
    call_begin(call, api, thread);
    uint64_t start_ns = 0;
    struct runtime_call *outer = &thread->runtime;
    if (is_inside(outer->frame, frame) && !outer->name_taken &&
        outer->api->category == api->category) {
        outer->name_taken = true;
        call->api = outer->api;
        start_ns = outer->start_ns;
    }
    atomic_store_explicit(&thread->inside, call->api, memory_order_release);
    // Time spent at the gate is ours, and must not look like the call's.
    if (api->passage != PASSAGE_FREE && gate_enter(thread, api->passage))
        start_ns = 0;
    thread->driver = (struct driver_call){frame, start_ns ? start_ns : start_if_timed(api), 0};
    return true;
}

// While CUPTI is on, calls outside a window are recorded too: only so can a reader tell that
// their GPU work is outside it.
HOT void call_correlate(uint64_t correlation) {
    struct thread *thread = threads_local.thread;
    if (!thread || !thread->driver.frame)
        return;
    thread->driver.correlation = correlation;
    if (!thread->driver.start_ns)
        thread->driver.start_ns = clock_now_ns();
}

static void stop_clock(struct call *call, int status) {
    call->saved_errno = *call->thread->its_errno;
    call->status = status;
    call->end_ns = call->start_ns ? clock_now_ns() : ticks_now();
}

HOT bool call_returned(struct call *call, int status) {
    call->start_ns = call->thread->driver.start_ns;
    call->correlation = call->thread->driver.correlation;
    stop_clock(call, status);
    return status == 0;
}

// CUDA may yet start inside this very call.
HOT bool call_lend(struct call *call, struct api *api, const void *frame) {
    struct thread *thread = state_is_alive() ? outside_driver(frame) : NULL;
    if (!thread || is_inside(thread->runtime.frame, frame))
        return false;
    call_begin(call, api, thread);
    call->start_ns = start_if_timed(api);
    thread->runtime = (struct runtime_call){frame, api, call->start_ns, false};
    return true;
}

HOT bool call_take_back(struct call *call, int status) {
    call->thread->runtime.frame = NULL;
    if (call->thread->runtime.name_taken || state_phase() != PHASE_RUNNING)
        return false;
    stop_clock(call, status);
    return true;
}

HOT void call_queued(struct call *call, void *stream, uint64_t amount) {
    call->amount = amount;
    call->stream = stream;
    call->captured = contexts_capturing() && driver_is_capturing(stream);
    if (!call->captured && !call->correlation && call->start_ns &&
        atomic_load_explicit(&window_flags.uncovered, memory_order_relaxed))
        windows_missed_work(call->end_ns);
}

HOT void call_launched(struct call *call, void *stream, void *function, uint64_t blocks) {
    call_queued(call, stream, blocks);
    struct kernel_name name = function ? kernel_names_find(function) : (struct kernel_name){0};
    call->name = name.id;
    if (call->captured)
        return;
    threads_count_up(&call->thread->launches, 1);
    bool is_graph = call->api->category == CALL_GRAPH_LAUNCH;
    call->ends_step = is_graph ? state.settings.step_on == STEP_ON_GRAPH : name.ends_step;
    if (call->start_ns && !is_graph &&
        !atomic_load_explicit(&calls_launch_seen, memory_order_relaxed))
        atomic_store(&calls_launch_seen, true);
}

static inline bool is_traced(const struct call *call) {
    return call->start_ns &&
           (call->correlation || windows_traced_since(RECORDS_API, call->start_ns));
}

static inline bool wants_stack(const struct call *call) {
    enum call_category category = call->api->category;
    return CALL_LAUNCH <= category && category <= CALL_FREE &&
           windows_traced_since(RECORDS_STACKS, call->start_ns);
}

// Kept out of line, so that the code that runs while only watching is short and straight.
__attribute__((noinline)) HOT static void write_call(const struct call *call) {
    if (call->thread->nccl.frame)
        ties_note(call);
    uint32_t stack = wants_stack(call) ? stacks_capture(call->thread) : 0;
    struct record_call *record = threads_reserve(call->thread, RECORD_CALL, sizeof *record);
    if (!record)
        return;
    *record = (struct record_call){.start_ns = call->start_ns,
                                   .duration_ns = call->end_ns - call->start_ns,
                                   .correlation = call->correlation,
                                   .amount = call->amount,
                                   .thread = call->thread->id,
                                   .api = call_api_name(call->api),
                                   .name = call->name,
                                   .status = (uint16_t)call->status,
                                   .category = (uint8_t)call->api->category,
                                   .flags = call->direction | (call->captured ? CALL_CAPTURED : 0),
                                   .stream = call_number_for(call->stream),
                                   .stack = stack};
    threads_commit(call->thread);
}

// False for a call that says nothing about steps.
static bool kind_of_event(const struct call *call, enum step_event_kind *kind) {
    switch (call->api->category) {
    case CALL_LAUNCH:
        *kind = EVENT_LAUNCH;
        break;
    case CALL_GRAPH_LAUNCH:
        *kind = EVENT_GRAPH;
        break;
    case CALL_COPY:
        *kind = !call->direction                    ? EVENT_COPY
                : call->direction == CALL_TO_DEVICE ? EVENT_COPY_TO_DEVICE
                                                    : EVENT_COPY_TO_HOST;
        break;
    case CALL_MEMSET:
        *kind = EVENT_MEMSET;
        break;
    case CALL_SYNC:
        *kind = EVENT_SYNC;
        break;
    case CALL_CAPTURE:
        *kind = EVENT_CAPTURE;
        break;
    default:
        return false;
    }
    return call->status == 0 && !call->captured;
}

static void write_event(const struct call *call, bool traced) {
    enum step_event_kind kind;
    struct event *event = kind_of_event(call, &kind) ? events_reserve(call->thread, kind) : NULL;
    if (!event)
        return;
    *event = (struct event){.step = {.time_ns = call->end_ns,
                                     .span_ns = call->start_ns ? call->end_ns - call->start_ns : 0,
                                     .amount = kind == EVENT_GRAPH ? 0 : call->amount,
                                     .identity = kind == EVENT_GRAPH ? (uint32_t)call->amount : 0,
                                     .thread = call->thread->id,
                                     .stream = call_number_for(call->stream),
                                     .kind = (uint8_t)kind},
                            .name = call->name,
                            .api = call_api_name(call->api) | (traced ? EVENT_RECORDED : 0)};
    events_commit(call->thread);
}

__attribute__((noinline)) static void count_wait(const struct call *call) {
    threads_count_up(&call->thread->sync_ns, call->end_ns - call->start_ns);
    if (state.settings.step_on == STEP_ON_SYNC && call->status == 0)
        steps_end_if_busy(call->thread, SOURCE_SYNC);
}

// On a thread that has no context, the runtime may try the driver first, and again once it has set
// one. The name and the caller belong to the second try, and the first is no call of the job's.
__attribute__((noinline)) static bool gives_name_back(const struct call *call) {
    struct runtime_call *outer = &call->thread->runtime;
    bool lacks_context = call->status == CUDA_ERROR_INVALID_CONTEXT ||
                         call->status == CUDA_ERROR_CONTEXT_IS_DESTROYED ||
                         call->status == CUDA_ERROR_NOT_INITIALIZED;
    if (!lacks_context || !outer->frame || outer->api != call->api)
        return false;
    outer->name_taken = false;
    return true;
}

HOT void call_leave(struct call *call) {
    struct thread *thread = call->thread;
    gate_leave(thread);
    atomic_store_explicit(&thread->inside, NULL, memory_order_relaxed);
    if (call->freeing.taken)
        call->amount = allocations_end_free(&call->freeing, call->status == 0);
    if (call->ends_capture && !driver_is_capturing(call->stream))
        contexts_capture_ended();
    bool traced = !(call->status && gives_name_back(call)) && is_traced(call);
    if (traced)
        write_call(call);
    write_event(call, traced);
    if (call->ends_step)
        steps_end(thread, call->api->category == CALL_LAUNCH ? SOURCE_KERNEL : SOURCE_GRAPH);
    else if (call->api->category == CALL_SYNC)
        count_wait(call);
    if (call->status)
        errors_note(call->api, call->status);
    thread->driver.frame = NULL;
    *thread->its_errno = call->saved_errno;
}
