// Stream capture and graphs, which are straight lines of work. As in the real driver, a call that
// is unsafe during a capture fails and spoils that capture.
#include "tests/sim/driver/driver.h"

struct CUgraph_st {
    struct work *items;
    size_t count, capacity;
    uint64_t capture_id;
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalidated, borrowed;
};

struct CUgraphExec_st {
    uint32_t id;
    _Atomic uint32_t traced_in, spoilt_in; // attachments of CUPTI, or 0
    uint64_t total_ns;
    bool meets;
    size_t count;
    struct work items[];
};

static atomic_uint open_captures, last_capture_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult append_locked(CUgraph graph, const struct work *work) {
    if (!graph || graph->invalidated)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (graph->count == graph->capacity) {
        graph->capacity = graph->capacity ? 2 * graph->capacity : 16;
        struct work *items = realloc(graph->items, graph->capacity * sizeof *work);
        if (!items)
            abort();
        graph->items = items;
    }
    graph->items[graph->count++] = *work;
    return CUDA_SUCCESS;
}

CUresult capture_add(CUstream stream, const struct work *work) {
    return LOCKED(append_locked(stream->capture, work));
}

static CUresult invalidate_locked(CUgraph graph) {
    if (!graph)
        return CUDA_SUCCESS;
    graph->invalidated = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult capture_invalidate(CUstream stream) {
    return stream->capture ? LOCKED(invalidate_locked(stream->capture)) : CUDA_SUCCESS;
}

static bool forbids_this_thread(const struct CUgraph_st *graph) {
    if (pthread_equal(graph->thread, pthread_self()))
        return graph->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

static CUresult check_unsafe_locked(void) {
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture && forbids_this_thread(stream->capture))
            return invalidate_locked(stream->capture);
    return CUDA_SUCCESS;
}

CUresult capture_check_unsafe_call(void) {
    if (open_captures == 0 || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    return LOCKED(check_unsafe_locked());
}

static CUresult exchange_mode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

static CUresult begin(CUstream stream, CUgraph into, CUstreamCaptureMode mode) {
    if (stream == stream->context->legacy_stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    CUgraph graph = into ? into : sim_new(sizeof *graph);
    graph->capture_id = ++last_capture_id;
    graph->origin = stream;
    graph->mode = mode;
    graph->thread = pthread_self();
    graph->borrowed = into != NULL;
    open_captures++;
    stream->capture = graph;
    return CUDA_SUCCESS;
}

static CUresult graph_destroy(CUgraph graph) {
    if (!graph)
        return CUDA_ERROR_INVALID_VALUE;
    free(graph->items);
    free(graph);
    return CUDA_SUCCESS;
}

static CUresult end_locked(CUstream origin, CUgraph *result) {
    CUgraph graph = origin->capture;
    if (!graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (graph->origin != origin)
        return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->capture == graph)
            stream->capture = NULL;
    open_captures--;
    *result = graph->invalidated ? NULL : graph;
    if (*result)
        return CUDA_SUCCESS;
    if (!graph->borrowed)
        graph_destroy(graph);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

static CUresult status_locked(CUstream stream, CUstreamCaptureStatus *status) {
    if (stream == stream->context->legacy_stream)
        for (CUstream other = streams; other; other = other->next)
            if (other->capture && other->blocking && other->context == stream->context)
                return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    CUgraph graph = stream->capture;
    return STORE(status, !graph               ? CU_STREAM_CAPTURE_STATUS_NONE
                         : graph->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

static CUresult capture_status(CUstream stream, CUstreamCaptureStatus *status) {
    if (open_captures == 0)
        return STORE(status, CU_STREAM_CAPTURE_STATUS_NONE);
    return LOCKED(status_locked(stream, status));
}

static CUresult capture_describe(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                 CUgraph *result) {
    CUgraph graph = stream->capture;
    if (graph && id)
        *id = graph->capture_id;
    if (graph && result)
        *result = graph;
    return capture_status(stream, status);
}

static CUresult capture_end(CUstream stream, CUgraph *graph) {
    return graph ? LOCKED(end_locked(stream, graph)) : CUDA_ERROR_INVALID_VALUE;
}

// Once CUPTI has gone, a graph that it traced faults in the real driver if it was last uploaded, or
// launched with no records. Here it does so after an update or a failed launch too.
static CUresult spoil(CUgraphExec exec) {
    if (exec && exec->traced_in == tool_attachment())
        exec->spoilt_in = exec->traced_in;
    return exec ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult meet_tool(const struct call *call, CUgraphExec exec) {
    if (exec->spoilt_in && exec->spoilt_in != tool_attachment())
        return CUDA_ERROR_LAUNCH_FAILED;
    if (!call->tool || !call->tool->records())
        return spoil(exec);
    exec->traced_in = tool_attachment();
    exec->spoilt_in = 0;
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *result, CUgraph graph) {
    static atomic_uint last_id;
    if (!result || !graph)
        return CUDA_ERROR_INVALID_VALUE;
    CUgraphExec exec = sim_new(sizeof *exec + graph->count * sizeof(struct work));
    exec->id = ++last_id;
    exec->count = graph->count;
    for (size_t i = 0; i < graph->count; i++) {
        exec->items[i] = graph->items[i];
        exec->total_ns += graph->items[i].slot_ns;
        exec->meets |= graph->items[i].meeting != NULL;
    }
    *result = exec;
    return CUDA_SUCCESS;
}

static CUresult launch(const struct call *call, CUgraphExec exec, CUstream stream) {
    if (!exec)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(meet_tool(call, exec));
    if (stream->capture)
        spoil(exec);
    TRY(capture_invalidate(stream));
    struct batch batch = {.items = exec->items, .count = exec->count, .graph = exec->id};
    if (!exec->meets)
        stream_run(call, stream, &batch, exec->total_ns);
    for (size_t i = 0; exec->meets && i < exec->count; i++)
        stream_run_one(call, stream, exec->items[i], exec->id);
    return CUDA_SUCCESS;
}

// clang-format off
STREAM_ENTRY(cuStreamBeginCapture, , _ptsz, 10000, (CUstream stream),
             (stream),
             begin(ON(stream), NULL, CU_STREAM_CAPTURE_MODE_GLOBAL))
STREAM_ENTRY(cuStreamBeginCapture, _v2, _ptsz, 10010, (CUstream stream, CUstreamCaptureMode mode),
             (stream, mode),
             begin(ON(stream), NULL, mode))
STREAM_ENTRY(cuStreamBeginCaptureToGraph, , _ptsz, 12030,
             (CUstream stream, CUgraph graph, const CUgraphNode *after,
              const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
             (stream, graph, after, edges, count, mode),
             begin(ON(stream), graph, mode))
NEWER_ENTRY(cuStreamBeginRecaptureToGraph, , 13030,
            (CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
             CUgraphRecaptureCallback callback, void *data),
            (graph->count = 0, begin(ON(stream), graph, mode)))
STREAM_ENTRY(cuStreamEndCapture, , _ptsz, 10000, (CUstream stream, CUgraph *graph),
             (stream, graph),
             capture_end(ON(stream), graph))
STREAM_ENTRY(cuStreamIsCapturing, , _ptsz, 10000, (CUstream stream, CUstreamCaptureStatus *status),
             (stream, status),
             capture_status(ON(stream), status))
STREAM_ENTRY(cuStreamGetCaptureInfo, _v3, _ptsz, 12030,
             (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
              const CUgraphNode **after, const CUgraphEdgeData **edges, size_t *count),
             (stream, status, id, graph, after, edges, count),
             after ? CUDA_ERROR_NOT_SUPPORTED : capture_describe(ON(stream), status, id, graph))
ENTRY(INIT, cuThreadExchangeStreamCaptureMode, , 10010, (CUstreamCaptureMode *mode),
      exchange_mode(mode))

ENTRY(INIT, cuGraphCreate, , 10000, (CUgraph *graph, unsigned flags),
      STORE(graph, sim_new(sizeof **graph)))
ENTRY(INIT, cuGraphGetNodes, , 10000, (CUgraph graph, CUgraphNode *nodes, size_t *count),
      nodes ? CUDA_ERROR_NOT_SUPPORTED : STORE(count, graph->count))
ENTRY(INIT, cuGraphDestroy, , 10000, (CUgraph graph), graph_destroy(graph))
ENTRY(CONTEXT, cuGraphInstantiateWithFlags, , 11040,
      (CUgraphExec *exec, CUgraph graph, unsigned long long flags), instantiate(exec, graph))
ENTRY(INIT, cuGraphExecDestroy, , 10000, (CUgraphExec exec), (free(exec), CUDA_SUCCESS))
// It keeps the work that it had.
ENTRY(CONTEXT, cuGraphExecUpdate, _v2, 12000,
      (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info), spoil(exec))
STREAM_ENTRY(cuGraphUpload, , _ptsz, 11010, (CUgraphExec exec, CUstream stream),
             (exec, stream),
             ((void)ON(stream), spoil(exec)))
STREAM_ENTRY(cuGraphLaunch, , _ptsz, 10000, (CUgraphExec exec, CUstream stream),
             (exec, stream),
             launch(&call, exec, ON(stream)))
// clang-format on
