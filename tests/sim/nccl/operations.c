// Collectives, sends and receives. A communicator's part of a group is one kernel, which ends once
// the others' kernels have all started and its bytes have had time to move.
#include "tests/sim/nccl/room.h"

#include <stdio.h>
#include <string.h>

enum kind {
    ALL_REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    BROADCAST,
    REDUCE,
    ALL_TO_ALL,
    GATHER,
    SCATTER,
    SEND,
    RECEIVE
};
enum { GROUP_LIMIT = 256, LATENCY_NS = 10000, BLOCKS = 4, THREADS = 512 };

struct operation {
    enum kind kind;
    ncclComm_t comm;
    CUstream stream;
    uint64_t bytes; // the whole message
    int peer;
    ncclDataType_t type;
};

struct kernel {
    struct meeting meeting;
    size_t count;
    struct operation operations[];
};

struct visit {
    const struct kernel *kernel;
    uint64_t start_ns, places[];
};

static const struct {
    const char *name;
    unsigned size_bytes;
} types[] = {{"u8", 1},  {"u8", 1},  {"u32", 4}, {"u32", 4},  {"u64", 8},    {"u64", 8},
             {"f16", 2}, {"f32", 4}, {"f64", 8}, {"bf16", 2}, {"f8e4m3", 1}, {"f8e5m2", 1}};
enum { TYPES = sizeof types / sizeof *types };

static _Thread_local struct {
    unsigned depth;
    size_t count;
    struct operation operations[GROUP_LIMIT];
} group;

static struct lane *lane_of(const struct operation *operation, int rank, int other, bool sends) {
    struct seat *seat = &operation->comm->room->seats[rank];
    if (operation->kind < SEND)
        return &seat->collectives;
    return sends ? &seat->sends[other] : &seat->receives[other];
}

// Ranks that disagree in this wait for ever, as real ones may.
static uint64_t essence(const struct operation *operation) {
    return operation->bytes << 8 | (operation->kind == RECEIVE ? SEND : operation->kind);
}

static void *arrive(const struct meeting *meeting, uint64_t start_ns) {
    const struct kernel *kernel = (const void *)meeting;
    struct visit *visit = sim_new(sizeof *visit + kernel->count * sizeof *visit->places);
    visit->kernel = kernel;
    visit->start_ns = start_ns;
    for (size_t i = 0; i < kernel->count; i++) {
        const struct operation *each = &kernel->operations[i];
        struct lane *lane = lane_of(each, each->comm->rank, each->peer, each->kind == SEND);
        visit->places[i] = lane_arrive(lane, start_ns, essence(each));
    }
    return visit;
}

// Raises `last_ns` to the others' arrivals. False if one is missing.
static bool all_came(const struct operation *operation, uint64_t place, uint64_t *last_ns) {
    for (int rank = 0; rank < operation->comm->size; rank++) {
        if (operation->kind >= SEND && rank != operation->peer)
            continue;
        const struct arrival *other = lane_at(
            lane_of(operation, rank, operation->comm->rank, operation->kind != SEND), place);
        if (!other || other->what != essence(operation))
            return false;
        if (other->time_ns > *last_ns)
            *last_ns = other->time_ns;
    }
    return true;
}

static uint64_t end_of(void *argument) {
    const struct visit *visit = argument;
    uint64_t last_ns = visit->start_ns, bytes = 0;
    for (size_t i = 0; i < visit->kernel->count; i++) {
        const struct operation *each = &visit->kernel->operations[i];
        if (!all_came(each, visit->places[i], &last_ns))
            return each->comm->aborted ? sim_now_ns() : 0;
        bytes += each->bytes;
    }
    return last_ns + LATENCY_NS + bytes / sim_number("SIM_NCCL_GBPS", 100);
}

static CUfunction load(const struct operation *operation) {
    static const char *const forms[] = {"AllReduce_Sum_%s_RING_LL", "AllGather_RING_LL",
                                        "ReduceScatter_Sum_%s_RING_LL", "Broadcast_RING_LL",
                                        "Reduce_Sum_%s_RING_LL"};
    char stem[64], name[160], ptx[256];
    snprintf(stem, sizeof stem, operation->kind <= REDUCE ? forms[operation->kind] : "SendRecv",
             types[operation->type].name);
    snprintf(name, sizeof name, "_Z%zuncclDevKernel_%s24ncclDevKernelArgsStorageILm4096EE",
             strlen("ncclDevKernel_") + strlen(stem), stem);
    snprintf(ptx, sizeof ptx, ".version 8.0\n.entry %s() { ld.acquire.sys }", name);
    CUmodule module;
    CUfunction function;
    if (DRIVER(cuModuleLoadData)(&module, ptx) ||
        DRIVER(cuModuleGetFunction)(&function, module, name))
        abort();
    return function;
}

static bool launch(const struct kernel *kernel) {
    static _Atomic(CUfunction) functions[RECEIVE + 1][TYPES];
    const struct operation *first = kernel->operations;
    _Atomic(CUfunction) *function = &functions[first->kind][first->type];
    if (!*function)
        *function = load(first);
    CUlaunchConfig config = {BLOCKS, 1, 1, THREADS, 1, 1, .hStream = first->stream};
    return !DRIVER(cuLaunchKernelEx)(&config, *function, (void *[]){(void *)&kernel}, NULL);
}

// Takes the first communicator's operations out of the group.
static struct kernel *take_kernel(void) {
    struct kernel *kernel = sim_new(sizeof *kernel + group.count * sizeof *kernel->operations);
    kernel->meeting = (struct meeting){arrive, end_of};
    ncclComm_t comm = group.operations->comm;
    size_t left = 0;
    for (size_t i = 0; i < group.count; i++) {
        struct operation each = group.operations[i];
        *(each.comm == comm ? &kernel->operations[kernel->count++] : &group.operations[left++]) =
            each;
    }
    group.count = left;
    return kernel;
}

ncclResult_t ncclGroupStart(void) {
    group.depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
    if (!group.depth)
        return ncclInvalidUsage;
    bool launched = true;
    for (group.depth--; !group.depth && group.count;)
        launched &= launch(take_kernel());
    return launched ? ncclSuccess : ncclUnhandledCudaError;
}

// A rank that is alone copies at once, even in a group, unless the operation is in place.
static ncclResult_t add(enum kind kind, FROM_TO, int peer, ON_STREAM) {
    if (!comm || peer < 0 || peer >= comm->size || group.count == GROUP_LIMIT)
        return ncclInvalidArgument;
    if ((unsigned)type >= TYPES + sim_number("SIM_NCCL_MORE_TYPES", 0))
        return ncclInvalidArgument;
    type = (unsigned)type < TYPES ? type : 0;
    bool whole = kind == ALL_REDUCE || kind == BROADCAST || kind == REDUCE || kind >= SEND;
    uint64_t bytes = count * types[type].size_bytes * (whole ? 1 : (uint64_t)comm->size);
    if (comm->size == 1 && kind < SEND)
        return from != to && DRIVER(cuMemcpyAsync)((uintptr_t)to, (uintptr_t)from, bytes, stream)
                   ? ncclUnhandledCudaError
                   : ncclSuccess;
    ncclGroupStart();
    group.operations[group.count++] = (struct operation){kind, comm, stream, bytes, peer, type};
    return ncclGroupEnd();
}

ncclResult_t ncclAllReduce(FROM_TO, ncclRedOp_t reduction, ON_STREAM) {
    return add(ALL_REDUCE, from, to, count, type, 0, comm, stream);
}

ncclResult_t ncclAllGather(FROM_TO, ON_STREAM) {
    return add(ALL_GATHER, from, to, count, type, 0, comm, stream);
}

ncclResult_t ncclReduceScatter(FROM_TO, ncclRedOp_t reduction, ON_STREAM) {
    return add(REDUCE_SCATTER, from, to, count, type, 0, comm, stream);
}

ncclResult_t ncclBroadcast(FROM_TO, int root, ON_STREAM) {
    return add(BROADCAST, from, to, count, type, root, comm, stream);
}

// Through the loader, as in the real one: a hook on both names sees two calls.
ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root, ON_STREAM) {
    __typeof__(ncclBroadcast) *broadcast = dlsym(RTLD_DEFAULT, "ncclBroadcast");
    return broadcast(buffer, buffer, count, type, root, comm, stream);
}

ncclResult_t ncclReduce(FROM_TO, ncclRedOp_t reduction, int root, ON_STREAM) {
    return add(REDUCE, from, to, count, type, root, comm, stream);
}

ncclResult_t ncclReduceConfig(FROM_TO, ncclRedOp_t reduction, int root, ON_STREAM,
                              const ncclCollConfig_t *config) {
    if (config->size != sizeof *config)
        return ncclInvalidArgument;
    return add(REDUCE, from, to, count, type, root, comm, stream);
}

ncclResult_t ncclAlltoAll(FROM_TO, ON_STREAM) {
    return add(ALL_TO_ALL, from, to, count, type, 0, comm, stream);
}

ncclResult_t ncclGather(FROM_TO, int root, ON_STREAM) {
    return add(GATHER, from, to, count, type, root, comm, stream);
}

ncclResult_t ncclScatter(FROM_TO, int root, ON_STREAM) {
    return add(SCATTER, from, to, count, type, root, comm, stream);
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, ON_STREAM) {
    return add(SEND, from, NULL, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ON_STREAM) {
    return add(RECEIVE, NULL, to, count, type, peer, comm, stream);
}
