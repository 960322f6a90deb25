#include "trace/model/walk.h"

enum { STARTING_LIMIT = 1 << 12, WAITING_LIMIT = 1 << 19 };

struct waiting {
    struct visit visit;
    struct merged row;
};

struct walk {
    struct trace *trace;
    const struct selection *selection;
    unsigned options;
    struct merge *merge;
    bool row_given;
    struct visit visit;

    struct moment moment;
    bool has_phases; // the current step
    enum step_phase recorded_phase;
    uint64_t now_ns, step_end_ns, phase_end_ns;

    struct nesting nesting;
    LIST(struct scope) starting; // at `now_ns`, outermost last
    LIST(uint32_t) words;        // two for each name index: as it is, and as a label

    LIST(struct waiting) waiting;
    LIST(uint32_t) vacant;
    turn_queue starts;
    bool drained;
};

struct walk *walk_open(struct trace *trace, const struct selection *selection, struct paths *paths,
                       unsigned options) {
    struct walk *walk = heap_zeroed(1, sizeof *walk);
    uint64_t kinds = KIND(STEP) | (options & WALK_NO_PHASES ? 0 : KIND(PHASE)) | KINDS_GPU |
                     (options & WALK_SCOPES ? KIND(RANGE) : 0) |
                     (options & WALK_CALLS ? KIND(CALL) : 0);
    *walk = (struct walk){.trace = trace,
                          .selection = selection,
                          .options = options,
                          .merge = merge_open(trace, kinds, selection),
                          .step_end_ns = FOREVER,
                          .phase_end_ns = FOREVER};
    nesting_init(&walk->nesting, &trace->catalog, paths);
    return walk;
}

uint64_t walk_close(struct walk *walk) {
    uint64_t left_out = walk->nesting.left_out;
    merge_close(walk->merge);
    nesting_free(&walk->nesting);
    free(walk->starting.items);
    free(walk->words.items);
    free(walk->waiting.items);
    free(walk->vacant.items);
    free(walk->starts.items);
    free(walk);
    return left_out;
}

static const struct visit *visit_of(struct walk *walk, enum visit_kind kind, uint32_t slot,
                                    const struct merged *row) {
    const struct open_scope *open = &walk->nesting.slots.items[slot];
    walk->visit = (struct visit){.kind = kind,
                                 .time_ns = walk->now_ns,
                                 .moment = walk->moment,
                                 .path = open->path,
                                 .thread = open->scope.thread,
                                 .inputs = open->inputs,
                                 .slot = slot,
                                 .parent_slot = open->parent_slot,
                                 .row = row};
    return &walk->visit;
}

static const struct visit *turn(struct walk *walk) {
    if (walk->step_end_ns <= walk->now_ns) {
        walk->step_end_ns = FOREVER;
        walk->moment = (struct moment){0};
        walk->has_phases = false;
    }
    if (walk->phase_end_ns <= walk->now_ns) {
        walk->phase_end_ns = FOREVER;
        walk->recorded_phase = STEP_PHASE_NONE;
    }
    walk->moment.phase =
        walk->recorded_phase || !walk->has_phases ? walk->recorded_phase : STEP_PHASE_REST;
    return visit_of(walk, VISIT_TURN, NO_SLOT, NULL);
}

static bool selects(const struct selection *selection, uint64_t time_ns) {
    return selection_stretch_in(selection, time_ns, time_ns + 1) != NO_STRETCH;
}

// A segment may repeat the steps of an earlier one, which then changes nothing.
static void begin_step(struct walk *walk, const struct merged *row) {
    const struct merged_step *step = &row->record.step;
    walk->step_end_ns = row->end_ns;
    walk->has_phases = step->phase_source != PHASES_UNKNOWN && !(walk->options & WALK_NO_PHASES);
    walk->moment = (struct moment){
        .step = known(step->number),
        .step_start_ns = row->time_ns,
        .step_end_ns = row->end_ns,
        .whole = step->flags & STEP_TRACED && selects(walk->selection, row->time_ns) &&
                 selects(walk->selection, row->end_ns - 1),
        .stage = lesser(step->stage, STAGE_UNKNOWN),
    };
}

static void begin_phase(struct walk *walk, const struct merged *row) {
    unsigned phase = row->record.phase.phase;
    walk->phase_end_ns = row->end_ns;
    walk->recorded_phase = phase < STEP_PHASE_LIMIT ? phase : STEP_PHASE_NONE;
}

static uint32_t word_of(struct walk *walk, uint32_t name, bool as_label) {
    struct catalog *catalog = &walk->trace->catalog;
    size_t index = 2 * catalog_name_index(catalog, name) + as_label;
    LIST_RESERVE(walk->words, index + 1);
    if (!walk->words.items[index])
        walk->words.items[index] =
            (as_label ? paths_label : paths_word)(walk->nesting.paths, catalog_name(catalog, name));
    return walk->words.items[index];
}

static enum path_kind kind_of(const struct record_range *range) {
    static const enum path_kind kinds[] = {
        [SCOPE_NVTX] = PATH_NVTX,         [SCOPE_LABEL] = PATH_LABEL,
        [SCOPE_OPERATOR] = PATH_OPERATOR, [SCOPE_AUTOGRAD] = PATH_AUTOGRAD,
        [SCOPE_MODULE] = PATH_MODULE,     [SCOPE_MODULE_BACKWARD] = PATH_MODULE};
    if (range->scope >= COUNT_OF(kinds) || range->shape > RANGE_STARTED)
        return PATH_NONE;
    bool async = range->shape == RANGE_STARTED && range->scope != SCOPE_NVTX;
    return async ? PATH_ASYNC : kinds[range->scope];
}

static void add_starting(struct walk *walk, const struct merged *row) {
    const struct record_range *range = &row->record.range;
    enum path_kind kind = kind_of(range);
    if (kind == PATH_NONE || row->timing != TIMING_GOOD)
        return;
    bool is_label = kind == PATH_NVTX || kind == PATH_LABEL || kind == PATH_ASYNC;
    uint32_t class = kind == PATH_MODULE && range->detail ? word_of(walk, range->detail, false) : 0;
    *LIST_ADD(walk->starting) = (struct scope){
        .end_ns = row->end_ns,
        .thread = range->thread,
        .word = class && walk->options & WALK_BY_CLASS ? class
                : range->name                          ? word_of(walk, range->name, is_label)
                              : paths_label(walk->nesting.paths, range->text),
        .detail = class,
        .inputs = range->detail,
        .kind = kind,
        .depth = range->depth,
        .backward = range->scope == SCOPE_AUTOGRAD || range->scope == SCOPE_MODULE_BACKWARD,
    };
}

// NVTX ranges, modules and the rest each count their depths by themselves.
static uint64_t level_of(const struct scope *scope) {
    uint64_t family = scope->kind == PATH_NVTX ? 0 : scope->kind == PATH_MODULE ? 1 : 2;
    return family << 32 | (uint64_t)scope->depth << 8 | scope->kind;
}

static int innermost_first(const void *left, const void *right) {
    const struct scope *a = left, *b = right;
    if (a->end_ns != b->end_ns)
        return order_of(a->end_ns, b->end_ns);
    return level_of(a) != level_of(b) ? order_of(level_of(b), level_of(a))
                                      : order_of(b->word, a->word);
}

static void gather_starting(struct walk *walk) {
    for (const struct merged *row; (row = merge_peek(walk->merge)); merge_pass(walk->merge)) {
        if (row->kind != RECORD_RANGE || row->time_ns > walk->now_ns ||
            walk->starting.count == STARTING_LIMIT)
            break;
        add_starting(walk, row);
    }
    LIST_SORT(walk->starting, innermost_first);
}

// These three give NULL for what is not worth a visit.
static const struct visit *enter(struct walk *walk, const struct scope *scope) {
    uint32_t slot = nesting_enter(&walk->nesting, scope);
    return slot ? visit_of(walk, VISIT_ENTER, slot, NULL) : NULL;
}

static const struct visit *take_row(struct walk *walk, const struct merged *row) {
    struct nesting *nesting = &walk->nesting;
    if (row->kind == RECORD_RANGE) {
        gather_starting(walk);
        return NULL;
    }
    walk->row_given = true;
    if (row->kind == RECORD_CALL)
        return visit_of(walk, VISIT_CALL, nesting_around(nesting, row->record.call.thread, false),
                        row);
    if (row->kind == RECORD_KERNEL || row->kind == RECORD_TRANSFER) {
        uint32_t slot =
            row->launch.start_ns && walk->options & WALK_SCOPES
                ? nesting_around(nesting, row->launch.thread, row->kind == RECORD_KERNEL)
                : NO_SLOT;
        return visit_of(walk, VISIT_WORK, slot, row);
    }
    if (row->end_ns == row->time_ns)
        return NULL;
    (row->kind == RECORD_STEP ? begin_step : begin_phase)(walk, row);
    return turn(walk);
}

static const struct visit *advance(struct walk *walk) {
    struct nesting *nesting = &walk->nesting;
    if (walk->row_given)
        merge_pass(walk->merge);
    walk->row_given = false;
    if (walk->starting.count)
        return enter(walk, &walk->starting.items[--walk->starting.count]);
    uint64_t leave_ns = queue_next_ns(&nesting->ends);
    if (nesting->cut.count && leave_ns > walk->now_ns)
        return enter(walk, &nesting->cut.items[--nesting->cut.count]);
    const struct merged *row = merge_peek(walk->merge);
    uint64_t turn_ns = lesser(walk->step_end_ns, walk->phase_end_ns);
    uint64_t next_ns = lesser(lesser(leave_ns, turn_ns), row ? row->time_ns : FOREVER);
    walk->drained = next_ns == FOREVER;
    if (walk->drained)
        return NULL;
    walk->now_ns = greater(walk->now_ns, next_ns);
    if (next_ns == leave_ns)
        return visit_of(walk, VISIT_LEAVE, nesting_leave(nesting), NULL);
    return next_ns == turn_ns || !row ? turn(walk) : take_row(walk, row);
}

// Work with no usable time stays at its call.
static void hold(struct walk *walk, const struct visit *visit) {
    const struct merged *row = visit->row;
    if (!walk->vacant.count) {
        LIST_RESERVE(walk->waiting, walk->waiting.count + 1);
        *LIST_ADD(walk->vacant) = (uint32_t)walk->waiting.count++;
    }
    uint32_t place = walk->vacant.items[--walk->vacant.count];
    walk->waiting.items[place] = (struct waiting){*visit, *row};
    uint64_t start_ns = row->timing == TIMING_GOOD ? work_start_ns(row) : visit->time_ns;
    queue_add(&walk->starts, (struct turn){start_ns, 0, place});
}

static bool is_due(const struct walk *walk) {
    return walk->starts.count &&
           (walk->drained || walk->starts.count == WAITING_LIMIT ||
            capped_sum(queue_next_ns(&walk->starts), WALK_SKEW_NS) < walk->now_ns);
}

static const struct visit *release(struct walk *walk) {
    uint32_t place = queue_take(&walk->starts).value;
    struct waiting *waiting = &walk->waiting.items[place];
    *LIST_ADD(walk->vacant) = place;
    waiting->visit.row = &waiting->row;
    waiting->visit.slot = waiting->visit.parent_slot = NO_SLOT;
    return &waiting->visit;
}

const struct visit *walk_next(struct walk *walk) {
    while (!is_due(walk)) {
        if (walk->drained)
            return NULL;
        const struct visit *visit = advance(walk);
        if (visit && visit->kind == VISIT_WORK && walk->options & WALK_BY_START)
            hold(walk, visit);
        else if (visit)
            return visit;
    }
    return release(walk);
}
