// What the collector keeps for each of the job's threads. It lives in a bounded pool and passes
// to a later thread when its own ends, with its ring and its running counts.
#ifndef GPUSHIM_COLLECTOR_CALLS_THREADS_H
#define GPUSHIM_COLLECTOR_CALLS_THREADS_H

#include "collector/calls/range_stack.h"
#include "collector/nccl/thread.h"
#include "collector/state.h"

enum { THREADS_LIMIT = 4096 };

struct api;
struct stack_room;
struct work;

// The hooked calls that a thread is in. Nothing here points into its stack, because the job can
// leave a call by a jump or by cancellation; `frame` is only compared, and is NULL outside a call.
struct driver_call {
    const void *frame;
    uint64_t start_ns, correlation; // 0 until known
};
struct runtime_call {
    const void *frame;
    struct api *api;
    uint64_t start_ns;
    bool name_taken;
};

// What the PyTorch adapter knows of a thread's present work; all 0 without it.
struct origin {
    uint32_t module;        // the innermost one's path, in the name table
    uint32_t forward_stack; // in an autograd node, the stack of the operator that made it
};

// The thread's latest request for memory, if that failed and may yet be met; else `number` is 0.
struct failed_request {
    uint64_t bytes, launches;
    uint32_t number, api;
    uint16_t device;
    bool by_framework;
};

// Only the owner writes to these. Any thread may read the atomic ones.
struct thread {
    struct ring ring, events;
    // One line, as far as runtime.frame, holds what a watched launch or tensor needs.
    _Atomic uint64_t launches;
    atomic_uint passage; // see gate.h
    _Atomic uint32_t id;
    struct origin origin;
    struct driver_call driver;
    bool introduced, writing;
    struct runtime_call runtime;
    struct failed_request failed;
    _Atomic(struct api *) inside; // the call that it is in, unless that is a quick launch
    int *its_errno;               // saves two calls into libc in each hook
    _Atomic uint64_t sync_ns;
    _Atomic(struct work *) work; // see torch/work.h
    atomic_uint autograd_id;     // the owner's id if it is one of autograd's threads, else 0
    atomic_uint left_behind;     // an ended thread's rings with a page; their consumers clear it
    struct range_stack ranges;
    struct stack_room *stack_room; // NULL until it first captures a stack
    const void *runtime_caller;    // of the latest runtime call that allocates or frees
    struct nccl_thread nccl;
};

struct thread_local_part {
    struct thread *thread;
    bool ours; // a thread of the collector: its calls are not the job's
};

extern _Thread_local struct thread_local_part threads_local
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

// `at_exit` runs on each thread that has used the collector, as it ends.
bool threads_prepare(void (*at_exit)(struct thread *));
void threads_after_fork(void);

struct thread *threads_adopt(void);

// NULL on our own threads, and when the pool is used up.
static inline struct thread *threads_current(void) {
    return LIKELY(threads_local.thread) ? threads_local.thread : threads_adopt();
}

// Whether a thread has ever found it so. Its calls then go round the gate.
bool threads_any_refused(void);

// For walking the pool from any thread. An entry below the count may still be NULL.
size_t threads_count(void);
struct thread *threads_at(size_t index);

// Drains one ring of an entry, as that ring's consumer, and frees its page if its thread has ended.
enum thread_ring { RING_OF_RECORDS = 1, RING_OF_EVENTS = 2 };
void threads_drain(size_t index, enum thread_ring which, ring_visitor *visit);

struct thread_totals {
    uint64_t launches, sync_ns;
};
struct thread_totals threads_totals(void);

// Adds to one of the owner's own counts.
static inline void threads_count_up(_Atomic uint64_t *count, uint64_t amount) {
    uint64_t before = atomic_load_explicit(count, memory_order_relaxed);
    atomic_store_explicit(count, before + amount, memory_order_relaxed);
}

// The fences keep the flag true for as long as a signal handler could find a record half made.
static inline void threads_set_writing(struct thread *thread, bool writing) {
    atomic_signal_fence(memory_order_seq_cst);
    thread->writing = writing;
    atomic_signal_fence(memory_order_seq_cst);
}

// Puts the thread's name in the trace, as its first record would. Owner only.
void threads_introduce(struct thread *thread);

// Room for a record in the thread's ring, or NULL, which is counted as a loss. Owner only.
void *threads_reserve(struct thread *thread, enum record_kind kind, size_t size_bytes);
void threads_commit(struct thread *thread);
void threads_push(struct thread *thread, enum record_kind kind, const void *record, size_t size);

#endif
