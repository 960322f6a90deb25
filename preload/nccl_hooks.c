// Every hook passes on nine whole words, however many its function takes. So a version of NCCL
// with other parameters still gets them intact, and they are read only for a version that we know.
#include "preload/nccl_hooks.h"

#include <errno.h>
#include <string.h>

#include "collector/base/clock.h"
#include "collector/collector.h"
#include "collector/cuda/driver.h"
#include "collector/nccl/lives.h"
#include "collector/nccl/ties.h"
#include "preload/effects.h"
#include "preload/runtime_hooks.h"

typedef uintptr_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i
#define WITH_ID word a, word b, struct nccl_id id, word c, word d, word e, word f

struct invocation {
    void *real;
    word words[9];
    const struct nccl_id *id; // if it takes one by value, which is then not among the words
};

// Where an operation's arguments are. The type follows the count, and the stream the communicator.
struct shape {
    uint8_t operation, count, peer, communicator;
    bool per_rank; // the count is of one rank's part
};

enum { NONE = 0, HANDED_LIMIT = 3 };

// In newer versions a collective has a twin that takes a configuration after its other parameters.
#define TWINS(O, name, ...) O(name, __VA_ARGS__) O(name##Config, __VA_ARGS__)

// O(function, operation, place of the count, of the peer or root, of the communicator, per_rank)
// C(function, parameters, handler)
// clang-format off
#define NCCL_TABLE(O, C) \
    TWINS(O, ncclAllReduce, ALL_REDUCE, 2, NONE, 5, false) \
    TWINS(O, ncclAllGather, ALL_GATHER, 2, NONE, 4, true) \
    TWINS(O, ncclReduceScatter, REDUCE_SCATTER, 2, NONE, 5, true) \
    TWINS(O, ncclBroadcast, BROADCAST, 2, 4, 5, false) \
    O(ncclBcast, BROADCAST, 1, 3, 4, false) \
    TWINS(O, ncclReduce, REDUCE, 2, 5, 6, false) \
    TWINS(O, ncclAlltoAll, ALL_TO_ALL, 2, NONE, 4, true) \
    TWINS(O, ncclGather, GATHER, 2, 4, 5, true) \
    TWINS(O, ncclScatter, SCATTER, 2, 4, 5, true) \
    O(ncclSend, SEND, 1, 3, 4, false) \
    O(ncclRecv, RECEIVE, 1, 3, 4, false) \
    C(ncclGroupStart, WORDS, start_group) \
    C(ncclGroupEnd, WORDS, end_group) \
    C(ncclGroupSimulateEnd, WORDS, end_simulated_group) \
    C(ncclCommInitRank, WITH_ID, init_rank) \
    C(ncclCommInitRankConfig, WITH_ID, init_rank_config) \
    C(ncclCommInitRankScalable, WORDS, init_rank_scalable) \
    C(ncclCommInitAll, WORDS, init_all) \
    C(ncclCommSplit, WORDS, split) \
    C(ncclCommShrink, WORDS, shrink) \
    C(ncclCommFinalize, WORDS, only_name) \
    C(ncclCommDestroy, WORDS, end_communicator) \
    C(ncclCommAbort, WORDS, end_communicator)
// clang-format on

#define INLINE __attribute__((always_inline)) static inline
#define POINTER(call, place) ((void *)(call)->words[place])
#define INTEGER(call, place) ((int)(call)->words[place])

INLINE int pass(const struct invocation *call) {
    const word *w = call->words;
    if (call->id)
        return ((int (*)(WITH_ID))call->real)(w[0], w[1], *call->id, w[2], w[3], w[4], w[5]);
    return ((int (*)(WORDS))call->real)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]);
}

// NULL if the hook should only call through. Some of NCCL's functions call others.
INLINE struct thread *enter(const char *function, const void *frame) {
    struct thread *thread =
        state_is_alive() && state_records(RECORDS_NCCL) ? threads_current() : NULL;
    if (!thread || (uintptr_t)frame < (uintptr_t)thread->nccl.frame)
        return NULL;
    thread->nccl.frame = frame;
    atomic_store_explicit(&thread->nccl.function, function, memory_order_relaxed);
    return thread;
}

INLINE int leave(struct thread *thread, int status) {
    thread->nccl.frame = NULL;
    atomic_store_explicit(&thread->nccl.function, NULL, memory_order_relaxed);
    return status;
}

INLINE unsigned depth_of(const struct thread *thread) {
    return atomic_load_explicit(&thread->nccl.depth, memory_order_relaxed);
}

INLINE struct operation_note read_note(const struct invocation *call, struct shape shape,
                                       uint32_t size) {
    uint8_t type = nccl_type_index((unsigned)call->words[shape.count + 1]);
    uint32_t peer = (uint32_t)call->words[shape.peer];
    return (struct operation_note){.bytes = call->words[shape.count] * nccl_types[type].size_bytes *
                                            (shape.per_rank ? size : 1),
                                   .peer = shape.peer != NONE && peer < size ? peer + 1 : 0,
                                   .operation = shape.operation,
                                   .type = type};
}

// It is counted first, since the call itself may wait for the other ranks.
INLINE int operate(struct thread *thread, const struct invocation *call, struct shape shape) {
    struct communicator *communicator = lives_find(call->real, POINTER(call, shape.communicator));
    if (!communicator)
        return pass(call);
    void *stream = POINTER(call, shape.communicator + 1);
    struct operation_note note = read_note(call, shape, communicator->description.size);
    note.flags = (depth_of(thread) ? COLLECTIVE_GROUPED : 0) |
                 (contexts_capturing() && driver_is_capturing(stream) ? COLLECTIVE_CAPTURED : 0);
    communicators_count_in(communicator, &note);
    uint64_t start_ns = windows_are_tracing(RECORDS_NCCL) ? clock_now_ns() : 0;
    if (start_ns)
        ties_begin(thread);
    int status = pass(call);
    if (!nccl_accepted(status))
        communicators_count_out(communicator, &note);
    if (start_ns)
        ties_add(thread, communicator, &note, stream, start_ns);
    return status;
}

INLINE int start_group(struct thread *thread, const struct invocation *call) {
    int status = pass(call);
    if (status == NCCL_OK)
        atomic_store_explicit(&thread->nccl.depth, depth_of(thread) + 1, memory_order_relaxed);
    return status;
}

// After a simulated end nothing runs.
INLINE int leave_group(struct thread *thread, const struct invocation *call, bool simulated) {
    unsigned depth = depth_of(thread);
    atomic_store_explicit(&thread->nccl.depth, depth ? depth - 1 : 0, memory_order_relaxed);
    if (depth != 1 || !thread->nccl.ties)
        return pass(call);
    ties_before_group_end(thread);
    int status = pass(call);
    ties_after_group_end(thread, simulated || !nccl_accepted(status));
    return status;
}

INLINE int end_group(struct thread *thread, const struct invocation *call) {
    return leave_group(thread, call, false);
}

static int end_simulated_group(struct thread *thread, const struct invocation *call) {
    return leave_group(thread, call, true);
}

#define AFTERWARDS(call, statement)                               \
    ({                                                            \
        int status = pass(call), saved = errno;                   \
        if (nccl_accepted(status) && nccl_is_known((call)->real)) \
            statement;                                            \
        errno = saved;                                            \
        status;                                                   \
    })

// NCCL gives the handle at once, even where it finishes the set-up later.
static void joined(const struct invocation *call, const struct nccl_id *id, const void *config) {
    lives_joined(*(void **)POINTER(call, 0), INTEGER(call, 1), INTEGER(call, 2), id, config);
}

static int init_rank(struct thread *thread, const struct invocation *call) {
    (void)thread;
    return AFTERWARDS(call, joined(call, call->id, NULL));
}

static int init_rank_config(struct thread *thread, const struct invocation *call) {
    (void)thread;
    return AFTERWARDS(call, joined(call, call->id, POINTER(call, 3)));
}

static int init_rank_scalable(struct thread *thread, const struct invocation *call) {
    (void)thread;
    struct nccl_id first; // the job's need not be aligned
    return AFTERWARDS(
        call, joined(call, memcpy(&first, POINTER(call, 4), sizeof first), POINTER(call, 5)));
}

static int init_all(struct thread *thread, const struct invocation *call) {
    (void)thread;
    return AFTERWARDS(call, lives_joined_all(POINTER(call, 0), INTEGER(call, 1), POINTER(call, 2)));
}

static const void *child_if_ready(const struct thread *thread, const struct invocation *call,
                                  int status) {
    return status == NCCL_OK && !depth_of(thread) ? *(void **)POINTER(call, 3) : NULL;
}

static int split(struct thread *thread, const struct invocation *call) {
    struct communicator *parent = lives_find(call->real, POINTER(call, 0));
    if (!parent)
        return pass(call);
    return AFTERWARDS(call, lives_split(call->real, parent, INTEGER(call, 1),
                                        child_if_ready(thread, call, status), POINTER(call, 4)));
}

static int shrink(struct thread *thread, const struct invocation *call) {
    struct communicator *parent = lives_find(call->real, POINTER(call, 0));
    if (!parent)
        return pass(call);
    return AFTERWARDS(call, lives_shrunk(call->real, parent, POINTER(call, 1), INTEGER(call, 2),
                                         child_if_ready(thread, call, status), POINTER(call, 4)));
}

// So that a thread that waits here is seen to.
static int only_name(struct thread *thread, const struct invocation *call) {
    (void)thread;
    return pass(call);
}

static int end_communicator(struct thread *thread, const struct invocation *call) {
    (void)thread;
    lives_end(POINTER(call, 0));
    return pass(call);
}

#define INDEX(name, ...) INDEX_##name,
enum { NCCL_TABLE(INDEX, INDEX) INDEX_COUNT };
_Static_assert(NCCL_HOOKS_FIRST + INDEX_COUNT <= LINKED_HOOKS_LIMIT, "each hook has a target");

// A process may hold several copies of NCCL, so each address that is looked up has its own wrapper.
static _Atomic(void *) handed[INDEX_COUNT][HANDED_LIMIT];

#define GATHER_WORDS(real) (&(struct invocation){real, {a, b, c, d, e, f, g, h, i}, NULL})
#define GATHER_WITH_ID(real) (&(struct invocation){real, {a, b, c, d, e, f}, &id})
#define HANDED(name, place, gather, ...)                            \
    static int handed_##place##_##name(__VA_ARGS__) {               \
        return through_##name(gather(handed[INDEX_##name][place])); \
    }
#define HOOK(name, handling, gather, ...)                                                       \
    static int through_##name(const struct invocation *call) {                                  \
        struct thread *thread = enter(#name, CALL_FRAME);                                       \
        return thread ? leave(thread, handling) : pass(call);                                   \
    }                                                                                           \
    EXPORTED int export_##name(__VA_ARGS__) __asm__(#name);                                     \
    int export_##name(__VA_ARGS__) {                                                            \
        void *real = runtime_hooks_target(NCCL_HOOKS_FIRST + INDEX_##name, #name, NCCL_LIBRARY, \
                                          __builtin_return_address(0))                          \
                         .function;                                                             \
        return real ? through_##name(gather(real)) : NCCL_SYSTEM_ERROR;                         \
    }                                                                                           \
    HANDED(name, 0, gather, __VA_ARGS__)                                                        \
    HANDED(name, 1, gather, __VA_ARGS__) HANDED(name, 2, gather, __VA_ARGS__)
#define OPERATION_HOOK(name, operation, ...)                                                \
    HOOK(name, operate(thread, call, ((struct shape){OPERATION_##operation, __VA_ARGS__})), \
         GATHER_WORDS, WORDS)
#define OTHER_HOOK(name, parameters, handler) \
    HOOK(name, handler(thread, call), GATHER_##parameters, parameters)
NCCL_TABLE(OPERATION_HOOK, OTHER_HOOK)

#define ROW(name, ...) {#name, {handed_0_##name, handed_1_##name, handed_2_##name}},
static const struct {
    const char *symbol;
    void *wrappers[HANDED_LIMIT];
} hooks[] = {NCCL_TABLE(ROW, ROW)};

static size_t index_of(const char *symbol) {
    size_t index = 0;
    while (index < INDEX_COUNT && strcmp(hooks[index].symbol, symbol) != 0)
        index++;
    return index;
}

bool nccl_hooks_has(const char *symbol) {
    return index_of(symbol) < INDEX_COUNT;
}

void *nccl_hooks_wrap(const char *symbol, void *real) {
    size_t index = index_of(symbol);
    if (index == INDEX_COUNT || !collector_prepare())
        return real;
    for (size_t place = 0; place < HANDED_LIMIT; place++) {
        void *found = NULL;
        if (atomic_compare_exchange_strong(&handed[index][place], &found, real) || found == real)
            return hooks[index].wrappers[place];
    }
    return real;
}
