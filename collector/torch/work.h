// What the adapter knows of one thread's work in PyTorch, and the records that it makes of it.
// The job's threads.
#ifndef GPUSHIM_COLLECTOR_TORCH_WORK_H
#define GPUSHIM_COLLECTOR_TORCH_WORK_H

#include "collector/calls/threads.h"
#include "collector/stacks/memos.h"
#include "collector/torch/libtorch.h"
#include "trace/common/step_event.h"

enum { OPEN_SCOPES_LIMIT = 256, OPEN_RUNS_LIMIT = 128 };

// What a node displaces while it runs.
struct outside_node {
    struct origin origin;
    uint32_t call, floor;
};

// An operator, node or label that has started. PyTorch carries it to the end, on whichever thread
// that comes, and then deletes it, which frees it for its own thread.
struct open_scope {
    struct observer_context context;
    atomic_bool taken;
    uint8_t scope;
    bool entered_node, is_optimizer;
    bool takes_stack; // for the operators in it too: no Python line lies between them
    uint16_t depth;
    uint32_t thread, name, detail; // without a name, the text goes in the record
    uint64_t start_ns, sequence;
    struct outside_node outside;
};

// One call of a module. Calls are numbered from 1; `parent` is the call that it was made in, or 0.
struct module_call {
    uint32_t number, parent;
    uint32_t path, class_name; // in the name table
};

// The backward work of one call, so far.
struct open_run {
    struct module_call call;
    uint64_t start_ns;
};

struct work {
    struct thread *thread;
    uint32_t thread_id; // that it was last used for
    uint64_t sequence_base;
    uint64_t settled; // the nodes below this number have been given their origin
    uint32_t call;    // of the innermost module, forward or backward
    uint32_t module_depth, node_depth, scope_count;
    bool holds_runs;                         // during a node
    struct open_scope *evaluating;           // a node that the engine is about to call
    struct memo_set names[THREAD_MEMO_SETS]; // of operators, nodes and inputs
    struct open_scope scopes[OPEN_SCOPES_LIMIT];
    atomic_uint pass_depth; // read by any thread
    // Whoever has set `runs_busy` owns the rest. Runs below `floor` are around a node in progress.
    atomic_bool runs_busy;
    uint32_t run_count, floor;
    uint64_t last_node_end_ns; // 0 if no node has left anything to clear away
    struct open_run runs[OPEN_RUNS_LIMIT];
};

// Makes the sequence numbers of all threads distinct, and none of them 0.
enum { SEQUENCE_BITS = 44 };
static inline uint64_t work_sequence_base(uint64_t thread_number) {
    return ((thread_number - 1) << SEQUENCE_BITS) + 1;
}

struct work *work_adopt(void);

// NULL if the collector is not running, or has no room for the thread.
static inline struct work *work_current(void) {
    if (state_phase() != PHASE_RUNNING)
        return NULL;
    struct thread *thread = threads_local.thread;
    struct work *work = thread ? atomic_load_explicit(&thread->work, memory_order_relaxed) : NULL;
    return work && work->thread_id == thread->id ? work : work_adopt();
}

// These two write to the ring of `work`, for the thread with this id, if a window saw it.
void work_write_module(struct work *work, uint32_t thread_id, enum range_scope scope,
                       const struct open_run *run, uint32_t depth, uint64_t end_ns);
void work_write_reading(struct work *work, uint32_t thread_id, enum reading_moment moment,
                        uint32_t path, uint64_t time_ns);

void work_tell_phase(struct work *work, enum step_phase phase, bool entered);

#endif
