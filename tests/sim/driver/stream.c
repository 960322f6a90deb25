// Streams and events. Nothing runs: a stream is the time at which its queued work will have ended.
#include "tests/sim/driver/driver.h"

#include <unistd.h>

enum { LAUNCH_LATENCY_NS = 7000, QUEUE_HALF = 512, HALT_POLL_NS = 200000 };

struct CUevent_st {
    _Atomic uint64_t time_ns;
    _Atomic(struct CUgraph_st *) capture;
    _Atomic(struct waiter *) waiter;
};

struct CUstream_st *streams;

static atomic_uint halts;

static uint64_t later(uint64_t a_ns, uint64_t b_ns) {
    return a_ns > b_ns ? a_ns : b_ns;
}

CUstream stream_new_locked(CUcontext context, bool blocking) {
    static uint32_t last_id = 6; // the real default stream is number 7
    CUstream stream = aligned_alloc(_Alignof(struct CUstream_st), sizeof *stream);
    if (!stream)
        abort();
    *stream = (struct CUstream_st){
        .context = context, .id = ++last_id, .blocking = blocking, .next = streams};
    streams = stream;
    return stream;
}

static CUresult create(CUstream *stream, unsigned flags) {
    bool blocking = !(flags & CU_STREAM_NON_BLOCKING);
    return LOCKED(STORE(stream, stream_new_locked(context_current(), blocking)));
}

static CUresult destroy_locked(CUstream stream) {
    if ((uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD || stream->destroyed)
        return CUDA_ERROR_INVALID_HANDLE;
    stream->destroyed = true;
    return CUDA_SUCCESS;
}

CUstream stream_resolve(CUstream stream, bool per_thread) {
    static _Thread_local CUstream own[SIM_DEVICE_LIMIT];
    if ((uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD)
        return stream;
    CUcontext context = context_current();
    if (stream == CU_STREAM_LEGACY || (!stream && !per_thread))
        return context->legacy_stream;
    CUstream *slot = &own[context->device];
    if (!*slot || (*slot)->context != context)
        create(slot, 0);
    return *slot;
}

static uint64_t reserve(CUstream stream, uint64_t earliest_ns, uint64_t total_ns) {
    uint64_t tail_ns = stream->tail_ns, start_ns;
    do
        start_ns = later(tail_ns, earliest_ns);
    while (!atomic_compare_exchange_weak(&stream->tail_ns, &tail_ns, start_ns + total_ns));
    return start_ns;
}

// A real launch blocks once about a thousand are waiting, which keeps the GPU's lag bounded.
static void throttle(CUstream stream, uint64_t count) {
    uint64_t queued = atomic_load_explicit(&stream->queued, memory_order_relaxed) + count;
    atomic_store_explicit(&stream->queued, queued < QUEUE_HALF ? queued : 0, memory_order_relaxed);
    if (queued >= QUEUE_HALF)
        sim_wait_until(atomic_exchange(&stream->checkpoint_ns, stream->tail_ns));
}

// When work behind a meeting can start is not known, so the host waits, as if the queue were full.
static void await_meeting(CUstream stream) {
    const struct waiter *waiter = stream->waiter;
    if (waiter && waiter->meeting)
        waiter_await(waiter);
}

void stream_run(const struct call *call, CUstream stream, struct batch *batch, uint64_t total_ns) {
    await_meeting(stream);
    throttle(stream, batch->count);
    if (halts)
        driver_log("intrusion");
    while (halts)
        sim_wait_until(sim_now_ns() + HALT_POLL_NS);
    batch->start_ns = reserve(stream, sim_now_ns() + LAUNCH_LATENCY_NS, total_ns);
    if (batch->count && batch->items->waiter) {
        waiter_start(batch->items->waiter, batch->start_ns);
        stream->waiter = batch->items->waiter;
    }
    batch->device = (uint32_t)stream->context->device;
    batch->context = stream->context->id;
    batch->stream = stream->id;
    if (call->tool)
        call->tool->submit(call, batch);
}

void stream_run_one(const struct call *call, CUstream stream, struct work work, uint32_t graph) {
    if (work.meeting) {
        work.waiter = sim_new(sizeof *work.waiter);
        work.waiter->meeting = work.meeting;
        work.slot_ns = 0;
    }
    struct batch batch = {.items = &work, .count = 1, .graph = graph};
    stream_run(call, stream, &batch, work.slot_ns);
}

CUresult stream_submit(const struct call *call, CUstream stream, const struct work *work) {
    const struct waiter *ahead = stream->waiter;
    if ((waiter_is_running(ahead) && !ahead->meeting) || (work->waiter && stream->capture))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (stream->capture)
        return capture_add(stream, work);
    if (work->meeting)
        stream_run_one(call, stream, *work, 0);
    else
        stream_run(call, stream, &(struct batch){.items = work, .count = 1}, work->slot_ns);
    return CUDA_SUCCESS;
}

static CUresult reached(uint64_t time_ns, const struct waiter *waiter) {
    bool ended = sim_now_ns() >= time_ns && !waiter_is_running(waiter);
    return ended ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult stream_query(CUstream stream) {
    TRY(capture_invalidate(stream));
    TRY(capture_check_unsafe_call());
    return reached(stream->tail_ns, stream->waiter) ?: context_fault(stream->context);
}

CUresult stream_synchronize(CUstream stream) {
    TRY(capture_invalidate(stream));
    TRY(capture_check_unsafe_call());
    sim_wait_until(stream->tail_ns);
    waiter_await(stream->waiter);
    return context_fault(stream->context);
}

// The list grows only at its head, so the rest of it can be read without the lock.
static CUstream first_stream(void) {
    pthread_mutex_lock(&driver_lock);
    CUstream first = streams;
    pthread_mutex_unlock(&driver_lock);
    return first;
}

// In that context, or in any if it is NULL.
static struct waiter *running_waiter(CUcontext context) {
    for (CUstream stream = first_stream(); stream; stream = stream->next)
        if ((!context || stream->context == context) && waiter_is_running(stream->waiter))
            return stream->waiter;
    return NULL;
}

static void await_waiters(CUcontext context) {
    for (CUstream stream = first_stream(); stream; stream = stream->next)
        if (!context || stream->context == context)
            waiter_await(stream->waiter);
}

void streams_halt(uint64_t extra_ns) {
    halts++;
    await_waiters(NULL);
    uint64_t tail_ns = sim_now_ns();
    for (CUstream stream = first_stream(); stream; stream = stream->next)
        tail_ns = later(tail_ns, stream->tail_ns);
    sim_wait_until(tail_ns + extra_ns);
    halts--;
}

static CUresult context_tail(CUcontext context, uint64_t *tail_ns) {
    *tail_ns = 0;
    for (CUstream stream = first_stream(); stream; stream = stream->next) {
        if (stream->context != context)
            continue;
        TRY(capture_invalidate(stream));
        *tail_ns = later(*tail_ns, stream->tail_ns);
    }
    return CUDA_SUCCESS;
}

CUresult context_synchronize(CUcontext context) {
    uint64_t tail_ns;
    TRY(context_tail(context, &tail_ns));
    sim_wait_until(tail_ns);
    await_waiters(context);
    return CUDA_SUCCESS;
}

static void await_gate(const char *variable) {
    for (const char *gate = getenv(variable); gate && access(gate, F_OK) == 0;)
        sim_wait_until(sim_now_ns() + UINT64_C(50) * HALT_POLL_NS);
}

static CUresult event_record_context(CUevent event, CUcontext context) {
    uint64_t tail_ns;
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!context || !context->active)
        return CUDA_ERROR_INVALID_CONTEXT;
    await_gate("SIM_DRIVER_GATE");
    TRY(context_tail(context, &tail_ns));
    event->capture = NULL;
    event->waiter = running_waiter(context);
    event->time_ns = later(tail_ns, sim_now_ns());
    return CUDA_SUCCESS;
}

static CUresult event_record(CUevent event, CUstream stream) {
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    event->capture = stream->capture;
    event->waiter = stream->waiter;
    event->time_ns = later(stream->tail_ns, sim_now_ns());
    return CUDA_SUCCESS;
}

// Waiting for a captured event draws the stream into that capture.
static CUresult event_wait(CUstream stream, CUevent event) {
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    struct waiter *waiter = event->waiter;
    if (event->capture) {
        stream->capture = event->capture;
        return CUDA_SUCCESS;
    }
    reserve(stream, event->time_ns, 0);
    if (waiter_is_running(waiter) && waiter->meeting && waiter != stream->waiter) {
        waiter_await(stream->waiter);
        stream->waiter = waiter;
    }
    return CUDA_SUCCESS;
}

static CUresult event_check(CUevent event) {
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    return event->capture ? CUDA_ERROR_CAPTURED_EVENT : capture_check_unsafe_call();
}

static CUresult event_synchronize(CUevent event) {
    TRY(event_check(event));
    sim_wait_until(event->time_ns);
    waiter_await(event->waiter);
    return CUDA_SUCCESS;
}

static CUresult event_elapsed(float *milliseconds, CUevent start, CUevent end) {
    if (!start || !end)
        return CUDA_ERROR_INVALID_HANDLE;
    TRY(reached(later(start->time_ns, end->time_ns), end->waiter));
    return STORE(milliseconds, (float)(int64_t)(end->time_ns - start->time_ns) / 1e6f);
}

// clang-format off
ENTRY(CONTEXT, cuStreamCreate, , 2000, (CUstream *stream, unsigned flags), create(stream, flags))
ENTRY(CONTEXT, cuStreamCreateWithPriority, , 5050, (CUstream *stream, unsigned flags, int priority),
      create(stream, flags))
ENTRY(INIT, cuStreamDestroy, _v2, 4000, (CUstream stream), LOCKED(destroy_locked(stream)))
STREAM_ENTRY(cuStreamQuery, , _ptsz, 2000, (CUstream stream),
             (stream), stream_query(ON(stream)))
STREAM_ENTRY(cuStreamSynchronize, , _ptsz, 2000, (CUstream stream),
             (stream), stream_synchronize(ON(stream)))
STREAM_ENTRY(cuStreamGetCtx, , _ptsz, 9020, (CUstream stream, CUcontext *context),
             (stream, context),
             STORE(context, ON(stream)->context))
STREAM_ENTRY(cuStreamGetDevice, , _ptsz, 12080, (CUstream stream, CUdevice *device),
             (stream, device),
             STORE(device, ON(stream)->context->device))
STREAM_ENTRY(cuStreamWaitEvent, , _ptsz, 3020, (CUstream stream, CUevent event, unsigned flags),
             (stream, event, flags),
             event_wait(ON(stream), event))

ENTRY(CONTEXT, cuEventCreate, , 2000, (CUevent *event, unsigned flags),
      (await_gate("SIM_EVENT_GATE"), STORE(event, sim_new(sizeof **event))))
ENTRY(INIT, cuEventDestroy, _v2, 4000, (CUevent event), (free(event), CUDA_SUCCESS))
STREAM_ENTRY(cuEventRecord, , _ptsz, 2000, (CUevent event, CUstream stream),
             (event, stream),
             event_record(event, ON(stream)))
STREAM_ENTRY(cuEventRecordWithFlags, , _ptsz, 11010,
             (CUevent event, CUstream stream, unsigned flags),
             (event, stream, flags), event_record(event, ON(stream)))
ENTRY(INIT, cuCtxRecordEvent, , 12050, (CUcontext context, CUevent event),
      event_record_context(event, context ?: context_current()))
ENTRY(INIT, cuEventQuery, , 2000, (CUevent event),
      event_check(event) ?: reached(event->time_ns, event->waiter))
ENTRY(INIT, cuEventSynchronize, , 2000, (CUevent event), event_synchronize(event))
ENTRY(INIT, cuEventElapsedTime, , 2000, (float *milliseconds, CUevent start, CUevent end),
      event_elapsed(milliseconds, start, end))
ENTRY(INIT, cuEventElapsedTime, _v2, 12080, (float *milliseconds, CUevent start, CUevent end),
      event_elapsed(milliseconds, start, end))
// clang-format on
