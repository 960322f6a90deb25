#include "collector/torch/operators.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/base/clock.h"
#include "collector/base/libc_lookup.h"
#include "collector/names.h"
#include "collector/torch/backward.h"
#include "collector/torch/inputs.h"
#include "collector/torch/lineage.h"
#include "collector/windows/windows.h"

// The engine's work for a node: its hooks, the node, and the sums of the gradients that it gives.
#define EVALUATION "autograd::engine::evaluate_function: "
#define BUILT_IN "aten::"
#define OPTIMIZER_STEP "Optimizer.step#"

_Static_assert((int)NAMES_LIMIT <= MEMO_ID_LIMIT, "a memo holds any name");

static bool is_evaluation(const char *name) {
    return name[0] && name[1] == EVALUATION[1] && !strncmp(name, EVALUATION, strlen(EVALUATION));
}

// Release: the thread that ended it has done with it.
static void free_scope(struct observer_context *context) {
    atomic_store_explicit(&((struct open_scope *)context)->taken, false, memory_order_release);
}

static bool is_taken(const struct work *work, uint32_t index) {
    return atomic_load_explicit(&work->scopes[index].taken, memory_order_acquire);
}

// Scopes nearly always end in order, and are kept as a stack. Those that do not leave holes.
static struct open_scope *find_room(struct work *work) {
    uint32_t index = work->scope_count;
    while (index && !is_taken(work, index - 1))
        index--;
    if (index < OPEN_SCOPES_LIMIT) {
        work->scope_count = index + 1;
        return &work->scopes[index];
    }
    while (index && is_taken(work, index - 1))
        index--;
    return index ? &work->scopes[index - 1] : NULL;
}

static uint32_t detail_of(struct work *work, const struct record_function *function) {
    return windows_are_tracing(RECORDS_SHAPES) ? inputs_describe(work, libtorch_inputs(function))
                                               : 0;
}

static inline struct open_scope *open_scope(struct work *work, enum range_scope kind) {
    static const struct observer_methods methods = {free_scope, free_scope};
    struct open_scope *scope = find_room(work);
    if (!scope) {
        state_lose(LOSS_RANGES, windows_are_tracing(RECORDS_OPS));
        return NULL;
    }
    atomic_store_explicit(&scope->taken, true, memory_order_relaxed);
    scope->context.methods = &methods;
    scope->scope = (uint8_t)kind;
    scope->entered_node = scope->is_optimizer = scope->takes_stack = false;
    scope->depth = (uint16_t)(scope - work->scopes);
    scope->thread = work->thread_id;
    scope->name = scope->detail = 0;
    scope->sequence = 0;
    scope->start_ns = clock_now_ns();
    return scope;
}

// Names come and go at one address, so they are known by their text.
static uint32_t name_of(struct work *work, const char *text) {
    uint64_t hash = XXH3_64bits(text, strlen(text));
    uint32_t id = memos_recall(work->names, THREAD_MEMO_SETS, hash);
    return id ? id
              : memos_keep(work->names, THREAD_MEMO_SETS, hash, names_intern(text, NAME_OF_LABEL));
}

// A label's text travels with its record, since a job can make new ones for ever.
static void write_scope(struct work *work, const struct open_scope *scope, const char *label,
                        enum range_shape shape, uint64_t end_ns) {
    if (!windows_traced_since(RECORDS_OPS, scope->start_ns))
        return;
    uint32_t size = scope->name ? 0 : (uint32_t)strnlen(label, RANGE_TEXT_LIMIT_BYTES);
    struct record_range *record =
        threads_reserve(work->thread, RECORD_RANGE, sizeof *record + size);
    if (!record)
        return;
    if (size)
        memcpy(record + 1, label, size);
    *record = (struct record_range){.start_ns = scope->start_ns,
                                    .duration_ns = end_ns - scope->start_ns,
                                    .thread = scope->thread,
                                    .name = scope->name,
                                    .depth = scope->depth,
                                    .shape = (uint8_t)shape,
                                    .text = {(const char *)(record + 1), size},
                                    .scope = scope->scope,
                                    .detail = scope->detail,
                                    .sequence = scope->sequence};
    threads_commit(work->thread);
}

static enum range_shape shape_of(const struct work *work, const struct open_scope *scope) {
    return scope->thread == work->thread_id ? RANGE_PUSHED : RANGE_STARTED;
}

static struct observer_context **hand_over(struct observer_context **result,
                                           struct open_scope *scope) {
    *result = scope ? &scope->context : NULL;
    return result;
}

static struct observer_context **start_operator(struct observer_context **result,
                                                const struct record_function *function) {
    struct work *work = windows_are_tracing(RECORDS_OPS) ? work_current() : NULL;
    if (!work)
        return hand_over(result, NULL);
    const char *name = libtorch.name(function);
    if (is_evaluation(name))
        return hand_over(result, work->evaluating = open_scope(work, SCOPE_AUTOGRAD));
    uint32_t id = name_of(work, name), detail = detail_of(work, function);
    struct open_scope *scope = open_scope(work, SCOPE_OPERATOR);
    if (scope) {
        scope->name = id;
        scope->detail = detail;
        scope->takes_stack = libtorch_sequence(function) >= 0 && libc_starts_with(name, BUILT_IN);
    }
    return hand_over(result, scope);
}

// A node takes over the evaluation around it, where that is seen, so that the two are one range.
static struct observer_context **start_node(struct observer_context **result,
                                            const struct record_function *function) {
    struct work *work = work_current();
    if (!work)
        return hand_over(result, NULL);
    struct open_scope *own = work->evaluating ? NULL : open_scope(work, SCOPE_AUTOGRAD);
    struct open_scope *node = own ? own : work->evaluating;
    work->evaluating = NULL;
    if (node) {
        int64_t number = libtorch_sequence(function);
        if (number >= 0)
            node->sequence =
                work_sequence_base(libtorch_forward_thread(function)) + (uint64_t)number;
        node->detail = detail_of(work, function);
        node->entered_node = true;
        backward_enter_node(work, node);
    }
    return hand_over(result, own);
}

static void end_node(const struct record_function *function, struct observer_context *context) {
    struct open_scope *node = (struct open_scope *)context;
    struct work *work = node ? work_current() : NULL;
    if (!work || node->thread != work->thread_id)
        return;
    uint64_t end_ns = clock_now_ns();
    const char *name = libtorch.name(function);
    name += is_evaluation(name) ? strlen(EVALUATION) : 0;
    if (windows_traced_since(RECORDS_OPS, node->start_ns)) {
        node->name = name_of(work, name);
        write_scope(work, node, name, RANGE_PUSHED, end_ns);
    }
    work->evaluating = NULL;
    if (node->entered_node)
        backward_leave_node(work, node, end_ns);
}

static bool needs_stack(const struct work *work, const struct open_scope *scope) {
    if (!state_records(RECORDS_STACKS) && !windows_are_tracing(RECORDS_STACKS))
        return false;
    return !scope || !scope->depth || !is_taken(work, scope->depth - 1) ||
           !work->scopes[scope->depth - 1].takes_stack;
}

// Accounts for the nodes that an operator has made, and gives its `sequence`.
static uint64_t note_nodes(struct work *work, const struct open_scope *scope,
                           uint64_t first_number) {
    lineage_settle(work);
    if (needs_stack(work, scope))
        lineage_add_stack(work, first_number);
    return lineage_claim(work, first_number);
}

static void end_operator(const struct record_function *function, struct observer_context *context) {
    struct open_scope *scope = (struct open_scope *)context;
    if (scope && scope->scope == SCOPE_AUTOGRAD) {
        end_node(function, context);
        return;
    }
    int64_t number = libtorch_sequence(function);
    struct work *work = scope || number >= 0 ? work_current() : NULL;
    if (!work)
        return;
    uint64_t end_ns = scope ? clock_now_ns() : 0;
    uint64_t sequence = number >= 0 ? note_nodes(work, scope, (uint64_t)number) : 0;
    if (!scope)
        return;
    scope->sequence = sequence;
    write_scope(work, scope, scope->name ? "" : libtorch.name(function), shape_of(work, scope),
                end_ns);
}

static struct observer_context **start_label(struct observer_context **result,
                                             const struct record_function *function) {
    struct work *work = work_current();
    struct open_scope *label = work ? open_scope(work, SCOPE_LABEL) : NULL;
    if (label && !strncmp(libtorch.name(function), OPTIMIZER_STEP, strlen(OPTIMIZER_STEP))) {
        label->is_optimizer = true;
        work_tell_phase(work, STEP_PHASE_OPTIMIZER, true);
    }
    return hand_over(result, label);
}

static void end_label(const struct record_function *function, struct observer_context *context) {
    struct open_scope *label = (struct open_scope *)context;
    struct work *work = label ? work_current() : NULL;
    if (!work)
        return;
    enum range_shape shape = libtorch.is_async(function) ? RANGE_STARTED : shape_of(work, label);
    write_scope(work, label, libtorch.name(function), shape, clock_now_ns());
    if (label->is_optimizer)
        work_tell_phase(work, STEP_PHASE_OPTIMIZER, false);
}

// One for each scope, which a callback could otherwise learn only from a private field.
static struct registration {
    struct torch_callback callback;
    enum detail least_detail;
    bool has_inputs;
    uint64_t handle; // 0 while it is not registered
} registrations[] = {
    {{start_label, end_label, 1, .scopes[TORCH_LABEL] = true}, DETAIL_MODULES, false, 0},
    {{start_node, end_node, 1, .scopes[TORCH_NODE] = true}, DETAIL_MODULES, true, 0},
    {{start_operator, end_operator, 1, .scopes[TORCH_OPERATOR] = true}, DETAIL_OPERATORS, true, 0},
};

static void follow(struct registration *each, enum detail detail) {
    bool wanted = detail >= each->least_detail,
         inputs = each->has_inputs && detail == DETAIL_SHAPES;
    if (each->handle && (!wanted || inputs != each->callback.needs_inputs)) {
        libtorch.remove_callback(each->handle);
        each->handle = 0;
    }
    each->callback.needs_inputs = inputs;
    if (wanted && !each->handle)
        each->handle = libtorch.add_callback(each->callback);
}

void operators_follow(enum detail detail) {
    for (size_t i = 0; i < sizeof registrations / sizeof *registrations; i++)
        follow(&registrations[i], detail);
}
