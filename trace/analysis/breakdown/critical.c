#include "trace/analysis/breakdown/critical.h"

#include <string.h>

#define NO_ROW UINT32_MAX

// A piece ends at a quiet moment once it is this long, and in any case at four times that.
enum { PIECE_NODES = 1 << 17, PIECE_HOST_ENTRIES = 1 << 19 };

// A place on the way back: in a node, or on the host, or nowhere.
struct spot {
    uint64_t time_ns;
    const struct critical_node *node;
    bool on_host;
};

static uint32_t row_of(struct critical_path *path, enum critical_kind kind, uint32_t word) {
    size_t index = idmap_add(&path->keys, (uint64_t)kind << 32 | word);
    if (index == path->rows.count)
        *LIST_ADD(path->rows) = (struct critical_row){.kind = kind, .word = word};
    return (uint32_t)index;
}

static void spend(struct critical_tracer *tracer, enum critical_kind kind, uint32_t row,
                  uint64_t from_ns, uint64_t to_ns) {
    from_ns = greater(from_ns, tracer->from_ns);
    to_ns = lesser(to_ns, tracer->until_ns);
    if (from_ns >= to_ns)
        return;
    const pair_list *steps = &tracer->step_times;
    uint64_t times_ns[BREAKDOWN_OVERS] = {[IN_ALL] = to_ns - from_ns}, open_ns = 0;
    for (size_t i = times_after(steps, from_ns); i < steps->count && steps->items[i].key < to_ns;
         i++) {
        struct pair step = steps->items[i];
        *(step.value == FOREVER ? &open_ns : &times_ns[IN_STEPS]) +=
            lesser(to_ns, step.value) - greater(from_ns, step.key);
    }
    for (size_t over = 0; over < BREAKDOWN_OVERS; over++) {
        capped_add(&tracer->path->kind_ns[over][kind], times_ns[over]);
        if (row != NO_ROW)
            capped_add(&tracer->path->rows.items[row].path_ns[over], times_ns[over]);
    }
    if (!open_ns)
        return;
    tracer->open_step = known(steps->count - 1);
    tracer->open_step_ns = steps->items[steps->count - 1].key;
    tracer->open_kind_ns[kind] += open_ns;
    if (row == NO_ROW)
        return;
    while (tracer->open_row_ns.count <= row)
        *LIST_ADD(tracer->open_row_ns) = 0;
    tracer->open_row_ns.items[row] += open_ns;
}

static void settle_open_step(struct critical_tracer *tracer) {
    if (!tracer->open_step.known)
        return;
    const pair_list *steps = &tracer->step_times;
    size_t at = tracer->open_step.value;
    bool kept = at < steps->count && steps->items[at].key == tracer->open_step_ns;
    if (kept && steps->items[at].value == FOREVER)
        return;
    for (size_t i = 0; kept && i < CRITICAL_KINDS; i++)
        capped_add(&tracer->path->kind_ns[IN_STEPS][i], tracer->open_kind_ns[i]);
    for (size_t i = 0; kept && i < tracer->open_row_ns.count; i++)
        capped_add(&tracer->path->rows.items[i].path_ns[IN_STEPS], tracer->open_row_ns.items[i]);
    memset(tracer->open_kind_ns, 0, sizeof tracer->open_kind_ns);
    tracer->open_row_ns.count = 0;
    tracer->open_step.known = false;
}

static void spend_on_host(struct critical_tracer *tracer, uint64_t from_ns, uint64_t to_ns) {
    for (from_ns = greater(from_ns, tracer->from_ns); from_ns < to_ns;) {
        struct host_doing doing = host_log_at(&tracer->host, from_ns);
        enum critical_kind kind = doing.in_call ? CRITICAL_CALL : CRITICAL_HOST;
        uint32_t row = row_of(tracer->path, kind, doing.word);
        spend(tracer, kind, row, from_ns, lesser(doing.until_ns, to_ns));
        from_ns = doing.until_ns;
    }
}

// NULL for one of an earlier piece.
static const struct critical_node *node_of(const struct critical_tracer *tracer, uint64_t number) {
    uint64_t index = number - tracer->first_number;
    return index < tracer->nodes.count ? &tracer->nodes.items[index] : NULL;
}

static struct spot leave_node(struct critical_tracer *tracer, struct spot spot) {
    const struct critical_node *node = spot.node;
    struct await await = node->await;
    spend(tracer, tracer->path->rows.items[node->row].kind, node->row, node->start_ns,
          spot.time_ns);
    bool prompt = node->start_ns - await.since_ns <= HANDOFF_NS + LAUNCH_LATENCY_NS;
    spend(tracer, prompt && !node->doubtful ? CRITICAL_LATENCY : CRITICAL_UNKNOWN, NO_ROW,
          await.since_ns, node->start_ns);
    tracer->path->recorded_waits += await.what == AWAITED_RECORDED;
    tracer->path->inferred_waits += await.what == AWAITED_INFERRED;
    return (struct spot){await.since_ns,
                         await.what > AWAITED_HOST ? node_of(tracer, await.work) : NULL,
                         await.what == AWAITED_HOST};
}

// The last work to end during a blocking call, of what was launched before it. The two clocks may
// differ by a little.
static const struct critical_node *awaited_by(const struct critical_tracer *tracer,
                                              struct pair call) {
    const pair_list *endings = &tracer->awaits.endings;
    size_t at = pairs_search(endings, capped_sum(call.value, BACK_TO_BACK_NS));
    while (at-- > 0 && endings->items[at].key > call.key) {
        const struct critical_node *node = node_of(tracer, endings->items[at].value);
        if (node && node->call_ns <= call.key && node->start_ns < call.value)
            return node;
    }
    return NULL;
}

// What a call does after the GPU's part, such as a copy into pageable memory, is its own time.
static struct spot leave_host(struct critical_tracer *tracer, uint64_t time_ns) {
    struct pair call = {time_ns, FOREVER};
    const struct critical_node *node = NULL;
    while (!node && call.value) {
        call =
            host_log_last_block(&tracer->host, tracer->from_ns, lesser(call.key, call.value - 1));
        node = call.value ? awaited_by(tracer, call) : NULL;
    }
    uint64_t woken_ns = node ? lesser(node->end_ns, call.value) : 0;
    spend_on_host(tracer, woken_ns, time_ns);
    return (struct spot){woken_ns, node, false};
}

static void trace_back(struct critical_tracer *tracer, struct spot spot) {
    settle_open_step(tracer);
    tracer->until_ns = spot.time_ns;
    while (spot.time_ns > tracer->from_ns && (spot.node || spot.on_host))
        spot = spot.node ? leave_node(tracer, spot) : leave_host(tracer, spot.time_ns);
    spend(tracer, CRITICAL_UNKNOWN, NO_ROW, tracer->from_ns, spot.time_ns);
}

// The newest node is the first of the next piece.
static void begin_piece(struct critical_tracer *tracer) {
    tracer->first_number += tracer->nodes.count - 1;
    tracer->nodes.items[0] = tracer->nodes.items[tracer->nodes.count - 1];
    tracer->nodes.count = 1;
    tracer->from_ns = tracer->nodes.items[0].start_ns;
    tracer->awaits.endings.count = 0;
    if (tracer->host.size > 2 * tracer->host_kept) {
        host_log_forget(&tracer->host, tracer->from_ns);
        tracer->host_kept = tracer->host.size;
    }
}

static void trace_from_last_end(struct critical_tracer *tracer) {
    struct numbered_work last = tracer->awaits.ended;
    if (last.end_ns)
        trace_back(tracer, (struct spot){last.end_ns, node_of(tracer, last.number), false});
}

static bool is_long(const struct critical_tracer *tracer, bool quiet) {
    size_t times = quiet ? 1 : 4;
    return tracer->nodes.count > times * PIECE_NODES ||
           tracer->host.size > times * PIECE_HOST_ENTRIES + 2 * tracer->host_kept;
}

struct await critical_add(struct critical_tracer *tracer, const struct gpu_work *work) {
    const struct stint *stint = &work->stint;
    struct await await = awaits_add(&tracer->awaits, work);
    uint32_t index = row_of(tracer->path, (enum critical_kind)work->activity, work->word);
    struct critical_row *row = &tracer->path->rows.items[index];
    capped_add(&row->total_ns, stint->end_ns - stint->start_ns);
    *LIST_ADD(tracer->nodes) = (struct critical_node){
        stint->start_ns, stint->end_ns, stint->call_ns, await, index, work->doubtful};
    return await;
}

void critical_settle(struct critical_tracer *tracer, const struct stint *stint) {
    const struct critical_node *node = &tracer->nodes.items[tracer->nodes.count - 1];
    bool quiet = tracer->awaits.ends.count == 1;
    bool breaks = stint_anchor_ns(stint) >= tracer->unbroken_until_ns;
    if (breaks)
        tracer->unbroken_until_ns = stint_unbroken_until_ns(stint, tracer->selection);
    if (breaks && quiet)
        trace_from_last_end(tracer);
    else if (is_long(tracer, quiet))
        trace_back(tracer, (struct spot){node->start_ns, node, false});
    else
        return;
    begin_piece(tracer);
}

void critical_finish(struct critical_tracer *tracer) {
    awaits_reach(&tracer->awaits, FOREVER);
    trace_from_last_end(tracer);
    settle_open_step(tracer);
    host_log_free(&tracer->host);
    free(tracer->open_row_ns.items);
    awaits_free(&tracer->awaits);
    free(tracer->step_times.items);
    free(tracer->nodes.items);
}
