// Reads a trace into a tree's tallies. Whenever the moment changes, each open scope hands in what
// it has gathered, so that a tally only ever gets time from one step and one phase.
#include "trace/analysis/tree.h"

#include "trace/analysis/coverage.h"
#include "trace/model/sites.h"
#include "trace/model/walk.h"

// A --time that repeats can cut a trace into any number of pieces.
enum { TIME_PIECES_LIMIT = 1 << 20 };

// Empty while it ends at 0.
struct reach {
    uint64_t first_ns, last_ns;
};

struct gathering {
    bool open;
    uint32_t path, parent_slot;
    uint8_t phases[OVER_LIMIT]; // a bit for each in which this call has run
    uint64_t start_ns, in_steps_ns;
    uint64_t since_ns; // on the reader's clock
    struct reach all, own;
};

struct reader {
    struct tree *tree;
    const struct selection *selection;
    struct sites sites;
    struct moment moment;
    LIST(struct gathering) slots;
    uint64_t now_ns, clock_ns; // the clock runs only in selected time
    struct pair selected;      // the piece of that which holds `now_ns`, or is next
    uint64_t pieces_left;
};

void tree_init(struct tree *tree, enum tree_by by) {
    *tree = (struct tree){.by = by};
    paths_init(&tree->paths);
}

void tree_free(struct tree *tree) {
    paths_free(&tree->paths);
    idmap_free(&tree->keys);
    free(tree->tallies.items);
    free(tree->rows.items);
}

struct tree_tally *tree_tally(struct tree *tree, uint32_t path, enum step_phase phase) {
    size_t index = idmap_add(&tree->keys, (uint64_t)path * STEP_PHASE_LIMIT + phase);
    if (index == tree->tallies.count)
        *LIST_ADD(tree->tallies) = (struct tree_tally){.path = path, .phase = phase};
    return &tree->tallies.items[index];
}

static struct tree_tally *tally_now(struct reader *reader, uint32_t path) {
    struct tree_tally *tally = tree_tally(reader->tree, path, reader->moment.phase);
    if (reader->moment.whole && tally->last_step != reader->tree->steps) {
        tally->last_step = reader->tree->steps;
        tally->steps++;
    }
    return tally;
}

static size_t sums_now(const struct reader *reader) {
    return reader->moment.whole ? OVER_LIMIT : OVER_STEPS;
}

static void hand_in(struct reader *reader, struct gathering *scope, bool even_if_empty) {
    uint64_t host_ns = reader->clock_ns - scope->since_ns;
    if (!host_ns && !scope->all.last_ns && !even_if_empty)
        return;
    struct tree_tally *tally = tally_now(reader, scope->path);
    for (size_t over = 0; over < sums_now(reader); over++) {
        struct tree_sums *sums = &tally->sums[over];
        scope->phases[over] |= (uint8_t)(1U << reader->moment.phase);
        capped_add(&sums->host_ns, host_ns);
        capped_add(&sums->span_ns, scope->all.last_ns - scope->all.first_ns);
        capped_add(&sums->self_span_ns, scope->own.last_ns - scope->own.first_ns);
    }
    scope->in_steps_ns += reader->moment.whole ? host_ns : 0;
    scope->since_ns = reader->clock_ns;
    scope->all = scope->own = (struct reach){0};
}

static void count_call(struct reader *reader, struct gathering *scope, enum tree_over over) {
    for (unsigned phase = 0; scope->phases[over] >> phase; phase++)
        if (scope->phases[over] >> phase & 1)
            tree_tally(reader->tree, scope->path, phase)->sums[over].calls++;
    scope->phases[over] = 0;
}

// A phase is called once in each step.
static void count_phases(struct reader *reader) {
    for (size_t over = 0; over < OVER_LIMIT; over++)
        count_call(reader, &reader->slots.items[NO_SLOT], over);
}

static void hand_in_all(struct reader *reader) {
    for (size_t slot = 0; slot < reader->slots.count; slot++)
        if (reader->slots.items[slot].open)
            hand_in(reader, &reader->slots.items[slot], false);
}

static void move_on(struct reader *reader, uint64_t time_ns) {
    for (struct pair *selected = &reader->selected; time_ns > selected->key;) {
        uint64_t until_ns = lesser(time_ns, selected->value);
        reader->clock_ns += floored_difference(until_ns, greater(reader->now_ns, selected->key));
        if (time_ns < selected->value)
            break;
        hand_in_all(reader);
        *selected = selection_next_time(reader->selection, selected->value);
        if (--reader->pieces_left == 0) {
            reader->tree->splintered = true;
            *selected = (struct pair){0, FOREVER};
        }
    }
    reader->now_ns = time_ns;
}

static void turn(struct reader *reader, const struct moment *moment) {
    hand_in_all(reader);
    if (moment->step_start_ns != reader->moment.step_start_ns) {
        reader->tree->steps += moment->whole;
        count_phases(reader);
    }
    reader->moment = *moment;
}

static void enter(struct reader *reader, const struct visit *visit) {
    LIST_RESERVE(reader->slots, (size_t)visit->slot + 1);
    reader->slots.count = greater(reader->slots.count, (size_t)visit->slot + 1);
    reader->slots.items[visit->slot] = (struct gathering){.open = true,
                                                          .path = visit->path,
                                                          .parent_slot = visit->parent_slot,
                                                          .start_ns = visit->time_ns,
                                                          .since_ns = reader->clock_ns};
}

// The edges of steps fall anywhere, so a call is one of the steps' if most of it lies in them.
static void leave(struct reader *reader, const struct visit *visit) {
    struct gathering *scope = &reader->slots.items[visit->slot];
    hand_in(reader, scope,
            scope->start_ns == visit->time_ns && visit->time_ns >= reader->selected.key);
    count_call(reader, scope, OVER_ALL);
    if (scope->in_steps_ns >= (visit->time_ns - scope->start_ns) / 2)
        count_call(reader, scope, OVER_STEPS);
    scope->open = false;
}

static void widen(struct reach *reach, const struct merged *work) {
    uint64_t start_ns = work_start_ns(work);
    reach->first_ns = reach->last_ns ? lesser(reach->first_ns, start_ns) : start_ns;
    reach->last_ns = greater(reach->last_ns, start_ns + work_duration_ns(work));
}

static void add_work(struct reader *reader, const struct visit *visit) {
    const struct merged *work = visit->row;
    struct tree *tree = reader->tree;
    bool timed = work->timing == TIMING_GOOD;
    struct tree_tally *tally =
        tally_now(reader, tree->by == TREE_BY_STACK ? sites_path(&reader->sites, work->launch.stack)
                                                    : visit->path);
    for (size_t over = 0; over < sums_now(reader); over++) {
        tally->sums[over].self_launched++;
        capped_add(&tally->sums[over].self_gpu_ns, timed ? work_duration_ns(work) : 0);
    }
    tree->has_gpu = true;
    tree->untimed += !timed;
    tree->without_call += !work->launch.start_ns;
    if (!timed)
        return;
    struct gathering *scope = &reader->slots.items[visit->slot];
    if (tally->path == scope->path)
        widen(&scope->own, work);
    for (widen(&scope->all, work); scope != reader->slots.items; widen(&scope->all, work))
        scope = &reader->slots.items[scope->parent_slot];
}

// Under a frame, the host's time is that of the CUDA calls that have it in their stacks.
static void add_call(struct reader *reader, const struct merged *call) {
    uint32_t path = sites_path(&reader->sites, call->record.call.stack);
    for (; path != PATH_ROOT; path = reader->tree->paths.list.items[path].parent) {
        struct tree_tally *tally = tally_now(reader, path);
        for (size_t over = 0; over < sums_now(reader); over++) {
            tally->sums[over].calls++;
            capped_add(&tally->sums[over].host_ns, call->end_ns - call->time_ns);
        }
    }
}

static void take(struct reader *reader, const struct visit *visit) {
    move_on(reader, visit->time_ns);
    if (visit->kind == VISIT_TURN)
        turn(reader, &visit->moment);
    else if (visit->kind == VISIT_ENTER)
        enter(reader, visit);
    else if (visit->kind == VISIT_LEAVE)
        leave(reader, visit);
    else if (visit->kind == VISIT_CALL)
        add_call(reader, visit->row);
    else
        add_work(reader, visit);
}

void tree_read(struct tree *tree, struct trace *trace, const struct selection *selection) {
    static const unsigned options[TREE_BY_LIMIT] = {[TREE_BY_SCOPE] = WALK_SCOPES,
                                                    [TREE_BY_CLASS] = WALK_SCOPES | WALK_BY_CLASS,
                                                    [TREE_BY_STACK] = WALK_CALLS};
    struct reader reader = {.tree = tree,
                            .selection = selection,
                            .sites = {.trace = trace, .paths = &tree->paths},
                            .selected = selection_next_time(selection, 0),
                            .pieces_left = selection_stretches(selection)->count +
                                           selection->step_times.count + TIME_PIECES_LIMIT};
    *LIST_ADD(reader.slots) = (struct gathering){.open = true};
    struct walk *walk = walk_open(trace, selection, &tree->paths,
                                  options[tree->by] | (tree->without_phases ? WALK_NO_PHASES : 0));
    for (const struct visit *visit; (visit = walk_next(walk));)
        take(&reader, visit);
    hand_in_all(&reader);
    count_phases(&reader);
    tree->left_out += walk_close(walk);
    tree->has_gpu |= coverage_of(selection).gpu;
    sites_free(&reader.sites);
    free(reader.slots.items);
}
