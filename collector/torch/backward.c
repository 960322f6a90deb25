#include "collector/torch/backward.h"

#include "collector/torch/lineage.h"

static atomic_uint passes;

static bool take_runs(struct work *work) {
    return !atomic_exchange_explicit(&work->runs_busy, true, memory_order_acquire);
}

static void give_runs(struct work *work) {
    atomic_store_explicit(&work->runs_busy, false, memory_order_release);
}

static void close_runs(struct work *writer, struct work *owner, uint32_t keep) {
    uint64_t end_ns = owner->last_node_end_ns;
    while (owner->run_count > keep) {
        const struct open_run *run = &owner->runs[--owner->run_count];
        work_write_reading(writer, owner->thread_id, MOMENT_AFTER_BACKWARD, run->call.path, end_ns);
        work_write_module(writer, owner->thread_id, SCOPE_MODULE_BACKWARD, run, owner->run_count,
                          end_ns);
    }
}

// How many runs lie at or below the one of this call, or 0 if it has none.
static uint32_t runs_up_to(const struct work *work, uint32_t call) {
    uint32_t count = work->run_count;
    while (count && work->runs[count - 1].call.number != call)
        count--;
    return count;
}

static void open_run(struct work *work, uint32_t number, uint64_t start_ns) {
    struct module_call call = lineage_call(number);
    if (!call.number || work->run_count == OPEN_RUNS_LIMIT)
        return;
    work->runs[work->run_count++] = (struct open_run){call, start_ns};
    work_write_reading(work, work->thread_id, MOMENT_BEFORE_BACKWARD, call.path, start_ns);
}

// Leaves open the runs of the call and of those around it, and no others above the floor.
static void move_runs(struct work *work, uint32_t number, uint64_t start_ns) {
    uint32_t missing[OPEN_RUNS_LIMIT], missing_count = 0, keep = 0;
    while (number && !(keep = runs_up_to(work, number)) && missing_count < OPEN_RUNS_LIMIT) {
        missing[missing_count++] = number;
        number = lineage_call(number).parent;
    }
    close_runs(work, work, keep > work->floor ? keep : work->floor);
    while (missing_count)
        open_run(work, missing[--missing_count], start_ns);
}

static uint32_t innermost_run(const struct work *work) {
    return work->run_count ? work->runs[work->run_count - 1].call.number : 0;
}

void backward_enter_node(struct work *work, struct open_scope *node) {
    bool holds_runs = work->node_depth ? work->holds_runs : take_runs(work);
    work->node_depth++;
    work->holds_runs = holds_runs;
    if (!holds_runs)
        return;
    struct thread *thread = work->thread;
    lineage_settle(work);
    node->outside = (struct outside_node){thread->origin, work->call, work->floor};
    if (node->sequence) {
        struct node_origin origin = lineage_origin(node->sequence);
        move_runs(work, origin.call, node->start_ns);
        thread->origin = (struct origin){lineage_call(origin.call).path, origin.stack};
    }
    work->call = innermost_run(work);
    work->floor = work->run_count;
}

// Outside windows only the node itself is seen, and not the engine's sums of gradients after it. So
// its origin and its runs outlast it, where the end of the pass is sure to clear them away.
void backward_leave_node(struct work *work, const struct open_scope *node, uint64_t end_ns) {
    work->node_depth--;
    if (!work->holds_runs)
        return;
    lineage_settle(work);
    work->last_node_end_ns = end_ns;
    work->call = node->outside.call;
    work->floor = node->outside.floor;
    if (!atomic_load_explicit(&passes, memory_order_relaxed)) {
        close_runs(work, work, work->floor);
        work->thread->origin = node->outside.origin;
        work->last_node_end_ns = 0;
    }
    if (!work->node_depth)
        give_runs(work);
}

void backward_enter_pass(struct work *work) {
    lineage_settle(work);
    atomic_fetch_add(&passes, 1);
    if (!atomic_fetch_add(&work->pass_depth, 1) && !work->node_depth)
        work_tell_phase(work, STEP_PHASE_BACKWARD, true);
}

// The engine's threads are idle, and will not be heard from before the next pass.
static void clear_up_after_engine(struct work *work) {
    for (size_t i = 0, count = threads_count(); i < count; i++) {
        struct thread *thread = threads_at(i);
        struct work *other = thread ? atomic_load(&thread->work) : NULL;
        if (!other || atomic_load(&other->pass_depth) || !take_runs(other))
            continue;
        close_runs(work, other, 0);
        if (other->last_node_end_ns)
            thread->origin = (struct origin){0};
        other->last_node_end_ns = 0;
        give_runs(other);
    }
}

void backward_leave_pass(struct work *work, struct origin origin) {
    if (work->node_depth && work->holds_runs)
        close_runs(work, work, work->floor);
    if (atomic_fetch_sub(&work->pass_depth, 1) == 1 && !work->node_depth) {
        clear_up_after_engine(work);
        work_tell_phase(work, STEP_PHASE_BACKWARD, false);
    }
    atomic_fetch_sub(&passes, 1);
    work->thread->origin = origin;
}
