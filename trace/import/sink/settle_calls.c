#include "trace/import/sink/settle_calls.h"

#include "trace/model/heap.h"

// Far more calls than a driver lets the host run ahead by. Correlation ids mostly count up, so the
// latest work rarely shares a place, also where processes or threads differ in the upper bits.
enum { WAITING_LIMIT = 1 << 16, WORK_PLACES = 131071 };

struct work {
    uint64_t correlation, amount;
    uint32_t name, stream, graph;
    uint8_t flags; // of its call
};

struct settled_calls {
    struct chunks *chunks;
    size_t first, count;
    struct record_call waiting[WAITING_LIMIT];
    struct work work[WORK_PLACES];
};

struct settled_calls *settle_calls_start(struct chunks *chunks) {
    struct settled_calls *calls = heap_zeroed(1, sizeof *calls);
    calls->chunks = chunks;
    return calls;
}

static bool has_work(const struct record_call *call) {
    return call->correlation && !call->status && call->category >= CALL_LAUNCH &&
           call->category <= CALL_MEMSET;
}

// A graph with no id is known by its first node.
static void describe(struct record_call *call, const struct work *work) {
    uint64_t graph = work->graph ? work->graph : work->name + work->amount;
    if (!call->amount)
        call->amount = call->category == CALL_GRAPH_LAUNCH ? graph : work->amount;
    if (call->category == CALL_LAUNCH && !call->name)
        call->name = work->name;
    if (call->category == CALL_COPY)
        call->flags |= work->flags;
    call->stream = work->stream;
}

// Writes calls until the first has to wait and no more than `room` are left.
static void release(struct settled_calls *calls, size_t room) {
    for (; calls->count; calls->count--, calls->first = (calls->first + 1) % WAITING_LIMIT) {
        struct record_call *call = &calls->waiting[calls->first];
        const struct work *work = &calls->work[call->correlation % WORK_PLACES];
        if (has_work(call) && work->correlation == call->correlation)
            describe(call, work);
        else if (has_work(call) && calls->count <= room)
            return;
        chunks_add(calls->chunks, RECORD_CALL, call);
    }
    calls->first = 0;
}

void settle_calls_add(struct settled_calls *calls, const struct record_call *call) {
    calls->waiting[(calls->first + calls->count++) % WAITING_LIMIT] = *call;
    release(calls, WAITING_LIMIT - 1);
}

static void keep_first(struct settled_calls *calls, struct work work) {
    struct work *place = &calls->work[work.correlation % WORK_PLACES];
    if (work.correlation && place->correlation != work.correlation)
        *place = work;
}

void settle_calls_kernel(struct settled_calls *calls, const struct record_kernel *kernel) {
    keep_first(calls,
               (struct work){.correlation = kernel->correlation,
                             .amount = (uint64_t)kernel->grid_x * kernel->grid_y * kernel->grid_z,
                             .name = kernel->name,
                             .stream = kernel->stream,
                             .graph = kernel->graph});
}

void settle_calls_transfer(struct settled_calls *calls, const struct record_transfer *transfer) {
    uint8_t flags = transfer->direction == TRANSFER_HOST_TO_DEVICE   ? CALL_TO_DEVICE
                    : transfer->direction == TRANSFER_DEVICE_TO_HOST ? CALL_TO_HOST
                                                                     : 0;
    keep_first(calls, (struct work){.correlation = transfer->correlation,
                                    .amount = transfer->bytes,
                                    .stream = transfer->stream,
                                    .graph = transfer->graph,
                                    .flags = flags});
}

void settle_calls_finish(struct settled_calls *calls) {
    release(calls, 0);
    free(calls);
}
