#include "trace/import/sink/settle_scopes.h"

#include "trace/import/sink/settle_frames.h"
#include "trace/import/sink/sink_state.h"

// The last forward operators are remembered, by their sequence numbers.
enum { ORIGINS = 1 << 17, OPEN_LIMIT = 4096 };

// A module under its parents. Its id is its index plus 1.
struct module {
    uint32_t parent, name, class;
    uint16_t depth;
};

struct origin {
    uint64_t sequence;
    uint32_t stack, module;
};

struct open_range {
    uint64_t end_ns;
    uint32_t name, module;
    uint32_t stack; // of a Python frame, once it was needed
    uint8_t scope;
};

typedef LIST(struct open_range) open_list;

// Python's frames come from another tracer than the rest, and may cross them.
struct lane {
    open_list ranges, modules, frames;
    uint64_t node_end_ns;
    struct origin node_origin;
    uint32_t thread, backward_module;
    LIST(uint64_t) backward_starts_ns; // of that module and its parents, by depth
    uint64_t forwards;                 // the count as of its last node
};

struct settled_scopes {
    struct chunks *chunks;
    struct settled_frames frames;
    uint64_t rounding_ns, forwards;
    struct idmap threads, module_ids;
    LIST(struct lane) lanes;
    LIST(struct module) modules;
    struct origin *origins;
    bool told_backward; // as a file with windows of its own has
};

struct settled_scopes *settle_scopes_start(struct sink *sink, struct chunks *chunks,
                                           uint64_t rounding_ns) {
    struct settled_scopes *scopes = heap_zeroed(1, sizeof *scopes);
    *scopes = (struct settled_scopes){.chunks = chunks,
                                      .frames = {.sink = sink, .chunks = chunks},
                                      .rounding_ns = rounding_ns,
                                      .told_backward = sink->windows.count > 0,
                                      .origins = heap_zeroed(ORIGINS, sizeof *scopes->origins)};
    return scopes;
}

static struct open_range *top_of(const open_list *open) {
    return open->count ? &open->items[open->count - 1] : NULL;
}

static void leave_ended(open_list *open, uint64_t time_ns) {
    while (open->count && open->items[open->count - 1].end_ns <= time_ns)
        open->count--;
}

static struct lane *lane_at(struct settled_scopes *scopes, uint32_t thread, uint64_t time_ns) {
    size_t index = idmap_add(&scopes->threads, thread);
    if (index == scopes->lanes.count)
        LIST_ADD(scopes->lanes)->thread = thread;
    struct lane *lane = &scopes->lanes.items[index];
    leave_ended(&lane->ranges, time_ns);
    leave_ended(&lane->modules, time_ns);
    leave_ended(&lane->frames, time_ns);
    return lane;
}

// Most Python calls launch nothing, so frames are only made when they are needed.
static uint32_t python_stack(struct settled_scopes *scopes, const open_list *open) {
    size_t at = open->count;
    while (at && !open->items[at - 1].stack)
        at--;
    uint32_t stack = at ? open->items[at - 1].stack : 0;
    for (struct open_range *frame; at < open->count; at++) {
        frame = &open->items[at];
        stack = frame->stack = frame->scope == SCOPE_PYTHON_STACK
                                   ? settle_stack(&scopes->frames, frame->name)
                                   : settle_frame(&scopes->frames, stack, frame->name);
    }
    return stack;
}

static struct origin origin_at(struct settled_scopes *scopes, const struct lane *lane,
                               uint64_t time_ns) {
    struct origin origin = time_ns < lane->node_end_ns ? lane->node_origin : (struct origin){0};
    origin.stack = origin.stack ? settle_frame(&scopes->frames, origin.stack, 0)
                                : python_stack(scopes, &lane->frames);
    if (lane->modules.count)
        origin.module = top_of(&lane->modules)->module;
    return origin;
}

static struct module module_of(const struct settled_scopes *scopes, uint32_t id) {
    return id ? scopes->modules.items[id - 1] : (struct module){0};
}

struct settled_place settle_scopes_place(struct settled_scopes *scopes, uint32_t thread,
                                         uint64_t time_ns) {
    struct origin origin = origin_at(scopes, lane_at(scopes, thread, time_ns), time_ns);
    return (struct settled_place){origin.stack, module_of(scopes, origin.module).name};
}

static bool holds(const struct settled_scopes *scopes, uint32_t outer, uint32_t inner) {
    while (inner > outer)
        inner = module_of(scopes, inner).parent;
    return inner == outer;
}

// Ends the backward ranges that do not hold module `next`, at the end of their last node.
static void leave_backward(struct settled_scopes *scopes, struct lane *lane, uint32_t next) {
    while (!holds(scopes, lane->backward_module, next)) {
        struct module module = module_of(scopes, lane->backward_module);
        uint64_t start_ns = lane->backward_starts_ns.items[module.depth];
        struct record_range range = {.start_ns = start_ns,
                                     .duration_ns = lane->node_end_ns - start_ns,
                                     .thread = lane->thread,
                                     .name = module.name,
                                     .depth = module.depth,
                                     .scope = SCOPE_MODULE_BACKWARD,
                                     .detail = module.class};
        chunks_add(scopes->chunks, RECORD_RANGE, &range);
        lane->backward_module = module.parent;
    }
}

static void enter_backward(struct settled_scopes *scopes, struct lane *lane, uint32_t id,
                           uint64_t time_ns) {
    leave_backward(scopes, lane, id);
    LIST_RESERVE(lane->backward_starts_ns, module_of(scopes, id).depth + 1u);
    for (uint32_t at = id; at != lane->backward_module; at = module_of(scopes, at).parent)
        lane->backward_starts_ns.items[module_of(scopes, at).depth] = time_ns;
    lane->backward_module = id;
}

// A node that no operator made, such as AccumulateGrad, stays with the node before it.
static void enter_node(struct settled_scopes *scopes, struct lane *lane,
                       const struct record_range *node) {
    if (node->start_ns < lane->node_end_ns)
        return;
    const struct origin *origin = &scopes->origins[node->sequence % ORIGINS];
    if (lane->forwards != scopes->forwards) {
        leave_backward(scopes, lane, 0);
        lane->node_origin = (struct origin){0};
    }
    if (node->sequence)
        lane->node_origin = origin->sequence == node->sequence ? *origin : (struct origin){0};
    if (!scopes->told_backward)
        enter_backward(scopes, lane, lane->node_origin.module, node->start_ns);
    lane->forwards = scopes->forwards;
    lane->node_end_ns = node->start_ns + node->duration_ns;
}

// Operators that make no node show the next one's number, so the last with a number counts.
static void enter_operator(struct settled_scopes *scopes, const struct lane *lane,
                           const struct record_range *range) {
    if (!range->sequence || range->start_ns < lane->node_end_ns)
        return;
    struct origin origin = origin_at(scopes, lane, range->start_ns);
    origin.sequence = range->sequence;
    scopes->origins[range->sequence % ORIGINS] = origin;
    scopes->forwards++;
}

static uint32_t enter_module(struct settled_scopes *scopes, uint32_t parent,
                             const struct record_range *range) {
    size_t index = idmap_add(&scopes->module_ids, (uint64_t)parent << 32 | range->name);
    if (index == scopes->modules.count)
        *LIST_ADD(scopes->modules) =
            (struct module){parent, range->name, range->detail, range->depth};
    return (uint32_t)index + 1;
}

static void fit(const struct settled_scopes *scopes, struct record_range *range,
                const struct open_range *outer) {
    uint64_t end_ns = range->start_ns + range->duration_ns;
    if (outer && end_ns > outer->end_ns && end_ns - outer->end_ns <= scopes->rounding_ns)
        range->duration_ns = outer->end_ns - range->start_ns;
}

static void push(struct settled_scopes *scopes, struct lane *lane, struct record_range *range) {
    bool is_module = range->scope == SCOPE_MODULE || range->scope == SCOPE_MODULE_BACKWARD;
    open_list *open = range->scope >= SCOPE_PYTHON_FRAME ? &lane->frames
                      : is_module                        ? &lane->modules
                                                         : &lane->ranges;
    const struct open_range *parent = top_of(open);
    fit(scopes, range, top_of(&lane->ranges));
    fit(scopes, range, top_of(&lane->modules));
    range->depth = (uint16_t)open->count;
    if (parent && parent->scope == SCOPE_AUTOGRAD && range->scope == SCOPE_AUTOGRAD &&
        parent->name == range->name)
        range->scope = SCOPE_OPERATOR;
    struct open_range entered = {
        .end_ns = range->start_ns + range->duration_ns,
        .name = range->name,
        .module = is_module ? enter_module(scopes, parent ? parent->module : 0, range) : 0,
        .scope = range->scope};
    if (open->count < OPEN_LIMIT)
        *LIST_ADD(*open) = entered;
}

void settle_scopes_enter(struct settled_scopes *scopes, struct record_range range) {
    if (range.shape == RANGE_PUSHED) {
        struct lane *lane = lane_at(scopes, range.thread, range.start_ns);
        push(scopes, lane, &range);
        if (range.scope == SCOPE_AUTOGRAD)
            enter_node(scopes, lane, &range);
        else if (range.scope == SCOPE_OPERATOR)
            enter_operator(scopes, lane, &range);
    }
    if (range.scope < SCOPE_PYTHON_FRAME)
        chunks_add(scopes->chunks, RECORD_RANGE, &range);
}

void settle_scopes_finish(struct settled_scopes *scopes) {
    for (size_t i = 0; i < scopes->lanes.count; i++) {
        struct lane *lane = &scopes->lanes.items[i];
        leave_backward(scopes, lane, 0);
        free(lane->ranges.items);
        free(lane->modules.items);
        free(lane->frames.items);
        free(lane->backward_starts_ns.items);
    }
    settle_frames_free(&scopes->frames);
    idmap_free(&scopes->threads);
    idmap_free(&scopes->module_ids);
    free(scopes->lanes.items);
    free(scopes->modules.items);
    free(scopes->origins);
    free(scopes);
}
