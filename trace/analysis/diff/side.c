#include "trace/analysis/diff/side.h"

#include "trace/analysis/step_cost.h"
#include "trace/model/cursor.h"

const struct figure_kind figure_kinds[FIGURE_LIMIT] = {
    [FIGURE_MEDIAN] = {"median_ns", "step time, median", UNIT_TIME, .statistic = STATISTIC_MEDIAN},
    [FIGURE_MEAN] = {"mean_ns", "step time, mean", .unit = UNIT_TIME},
    [FIGURE_FORWARD] = {"forward_ns", "  forward", .unit = UNIT_TIME},
    [FIGURE_BACKWARD] = {"backward_ns", "  backward", .unit = UNIT_TIME},
    [FIGURE_OPTIMIZER] = {"optimizer_ns", "  optimizer", .unit = UNIT_TIME},
    [FIGURE_REST] = {"rest_ns", "  rest", .unit = UNIT_TIME},
    [FIGURE_WAITING] = {"sync_ns", "waiting for the GPU", .unit = UNIT_TIME},
    [FIGURE_LAUNCHES] = {"launches", "launches", .unit = UNIT_COUNT},
    [FIGURE_ALLOCATED] = {"peak_allocated_bytes", "peak allocated", UNIT_SIZE,
                          .statistic = STATISTIC_PEAK},
    [FIGURE_RESERVED] = {"peak_reserved_bytes", "peak reserved", UNIT_SIZE,
                         .statistic = STATISTIC_PEAK},
    [FIGURE_COMPUTE] = {"compute_ns", "GPU compute", UNIT_TIME, .basis = BASIS_WORK},
    [FIGURE_COMMUNICATION] = {"communication_ns", "GPU communication", UNIT_TIME,
                              .basis = BASIS_WORK},
    [FIGURE_COPIES] = {"copies_ns", "GPU copies", UNIT_TIME, .basis = BASIS_WORK},
    [FIGURE_KERNELS] = {"kernels", "kernels", UNIT_COUNT, .basis = BASIS_WORK},
};

// Roll-ups have neither the order of their steps nor what was recorded in them.
void side_visit(struct trace *trace, const struct selection *selection,
                void (*visit)(void *context, const struct step_row *row), void *context) {
    struct step_times times = {0};
    steps_read(&times, trace, selection, &(struct rollups){0},
               &(struct step_visitor){visit, context, false});
    steps_free(&times);
}

static void take_traced(void *context, const struct step_row *row) {
    pair_list *numbers = context;
    if (row->group == STEPS_UNTRACED)
        return;
    if (numbers->count && numbers->items[numbers->count - 1].value == row->number)
        numbers->items[numbers->count - 1].value = capped_sum(row->number, 1);
    else
        *LIST_ADD(*numbers) = (struct pair){row->number, capped_sum(row->number, 1)};
}

static void note_traced(pair_list *numbers, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    side_visit(trace, &everything, take_traced, numbers);
    times_tidy(numbers);
}

// Ranks wait for each other, so one that is traced slows those that are not.
void side_find_traced(pair_list *numbers, const struct run *run) {
    for (size_t i = 0; run->processes.count > 1 && i < run->processes.count; i++) {
        if (run->processes.items[i].converted)
            continue;
        struct trace *trace = run_open(run, i);
        note_traced(numbers, trace);
        trace_close(trace);
    }
}

static uint64_t last_launch_ns(struct trace *trace, const struct piece *piece) {
    struct selection selection = selection_between(trace, piece->start_ns, piece->end_ns);
    struct cursor cursor;
    uint64_t last_ns = piece->start_ns;
    cursor_open(&cursor, trace, KINDS_GPU, &selection);
    while (cursor_next(&cursor))
        for (size_t i = 0; i < cursor.picks.count; i++)
            last_ns = greater(last_ns, batch_anchor_ns(&cursor.batch, cursor.picks.items[i].row));
    cursor_close(&cursor);
    return last_ns;
}

// GPU records lag, so where they stop early the last steps would seem to have had less work.
static void find_lacking(struct diff_side *side) {
    const struct windows *windows = &side->trace->catalog.windows;
    for (size_t i = 0; i < windows->pieces.count; i++) {
        const struct piece *piece = &windows->pieces.items[i];
        bool last = times_after(&windows->times, piece->end_ns) == windows->times.count;
        if (piece->flags & WINDOW_UNDRAINED || (last && trace_is_cut(side->trace)))
            *LIST_ADD(side->lacking) =
                (struct pair){last_launch_ns(side->trace, piece), piece->end_ns};
    }
    times_tidy(&side->lacking);
}

static bool is_warm_up(const struct diff_side *side, const struct step_row *row) {
    return row->start_ns < side->stages[row->stage].warm_until_ns;
}

static bool has_all_work(const struct diff_side *side, const struct step_row *row) {
    uint64_t from_ns = row->start_ns, to_ns = from_ns + row->duration_ns.value;
    return row->group == STEPS_TRACED && coverage_has_kernels(side->trace, from_ns, to_ns) &&
           !times_meet(&side->lacking, from_ns, to_ns) &&
           selection_stretch_in(side->selection, from_ns, from_ns + 1) != NO_STRETCH &&
           selection_stretch_in(side->selection, to_ns - 1, to_ns) != NO_STRETCH;
}

// Unknown for a step that can't be compared.
static struct maybe cost_of(const struct diff_side *side, const struct step_row *row,
                            enum basis basis) {
    bool fit = row->duration_ns.value && row->group != STEPS_PARTLY_TRACED &&
               !(row->cost & (COST_MIXED | COST_SHARED)) && !is_warm_up(side, row) &&
               (basis == BASIS_RECORDS || has_all_work(side, row));
    bool beside = row->group == STEPS_UNTRACED &&
                  times_meet(side->traced_numbers, row->number, capped_sum(row->number, 1));
    return known_if(fit, row->cost | (beside ? COST_BESIDE : 0));
}

static void count_step(void *context, const struct step_row *row) {
    struct diff_side *side = context;
    struct side_stage *stage = &side->stages[row->stage];
    stage->selected++;
    stage->warm_up += is_warm_up(side, row);
    for (enum basis basis = 0; basis < BASES; basis++) {
        struct maybe cost = cost_of(side, row, basis);
        for (size_t i = 0; cost.known && i < COSTS_LIMIT; i++) {
            struct step_set *like = &stage->found[basis][i];
            if (like->count && like->cost != cost.value)
                continue;
            *like = (struct step_set){(uint32_t)cost.value, like->count + 1,
                                      capped_sum(like->total_ns, row->duration_ns.value)};
            break;
        }
    }
}

void side_survey(struct diff_side *side, struct maybe warm_up) {
    warm_up_find(side, warm_up);
    find_lacking(side);
    side_visit(side->trace, side->selection, count_step, side);
    if (side->trace->health.dropped_segments)
        notes_say(side->notes, side->trace->rank,
                  "The steps of dropped segments are left out, as only their roll-ups remain.");
}

// Untraced steps show the job as it is, so they win as soon as they fill the batches.
static uint64_t worth_of(uint32_t cost, uint64_t count) {
    return count >= BATCHES && !(cost & (COST_TRACED | COST_BESIDE)) ? UINT64_MAX : count;
}

static void choose(struct side_stage *stages[SIDES], enum basis basis) {
    const struct step_set *as = stages[SIDE_A]->found[basis], *bs = stages[SIDE_B]->found[basis];
    uint64_t best = 0;
    for (const struct step_set *a = as; a < as + COSTS_LIMIT; a++) {
        for (const struct step_set *b = bs; b < bs + COSTS_LIMIT; b++) {
            uint64_t worth = worth_of(a->cost, lesser(a->count, b->count));
            if (a->cost != b->cost || worth <= best)
                continue;
            best = worth;
            stages[SIDE_A]->chosen[basis] = *a;
            stages[SIDE_B]->chosen[basis] = *b;
        }
    }
    for (size_t side = 0; side < SIDES && !best; side++)
        for (size_t i = 0; i < COSTS_LIMIT; i++)
            if (stages[side]->found[basis][i].count > stages[side]->chosen[basis].count)
                stages[side]->chosen[basis] = stages[side]->found[basis][i];
}

void sides_choose(struct diff_side sides[SIDES]) {
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++) {
        struct side_stage *both[SIDES] = {&sides[SIDE_A].stages[stage],
                                          &sides[SIDE_B].stages[stage]};
        for (enum basis basis = 0; basis < BASES; basis++)
            choose(both, basis);
        uint64_t a = both[SIDE_A]->chosen[BASIS_RECORDS].count;
        uint64_t b = both[SIDE_B]->chosen[BASIS_RECORDS].count;
        both[SIDE_A]->peak_steps = both[SIDE_B]->peak_steps = a && b ? lesser(a, b) : a + b;
    }
}

struct reader {
    struct diff_side *side;
    uint64_t positions[STAGE_LIMIT][BASES];
    struct distribution durations_ns[STAGE_LIMIT][BATCHES];
};

static void add_figure(struct side_stage *stage, enum figure figure, unsigned batch,
                       struct maybe amount) {
    if (amount.known)
        batched_add(&stage->figures[figure], figure_kinds[figure].statistic, batch,
                    (double)amount.value);
}

// Without a framework, or in an old trace, the CUDA allocations are both.
static struct maybe peak_of(const struct diff_side *side, const struct step_row *row,
                            struct maybe framework_bytes) {
    return framework_bytes.known || !trace_has_ledger(side->trace) ? framework_bytes
                                                                   : row->peak_bytes;
}

static void add_figures(struct reader *reader, const struct step_row *row, uint64_t position) {
    static const enum step_phase phases[] = {STEP_PHASE_FORWARD, STEP_PHASE_BACKWARD,
                                             STEP_PHASE_OPTIMIZER, STEP_PHASE_REST};
    struct side_stage *stage = &reader->side->stages[row->stage];
    unsigned batch = batch_at(position, stage->chosen[BASIS_RECORDS].count);
    distribution_add(&reader->durations_ns[row->stage][batch], row->duration_ns.value);
    add_figure(stage, FIGURE_MEAN, batch, row->duration_ns);
    add_figure(stage, FIGURE_WAITING, batch, row->sync_ns);
    add_figure(stage, FIGURE_LAUNCHES, batch, known(row->launches));
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        add_figure(stage, FIGURE_FORWARD + i, batch, row->phases.times_ns[phases[i]]);
    if (position >= stage->peak_steps)
        return;
    batch = batch_at(position, stage->peak_steps);
    add_figure(stage, FIGURE_ALLOCATED, batch,
               peak_of(reader->side, row, row->peak_allocated_bytes));
    add_figure(stage, FIGURE_RESERVED, batch, peak_of(reader->side, row, row->peak_reserved_bytes));
}

static void take_step(void *context, const struct step_row *row) {
    struct reader *reader = context;
    for (enum basis basis = 0; basis < BASES; basis++) {
        const struct step_set *chosen = &reader->side->stages[row->stage].chosen[basis];
        struct maybe cost = cost_of(reader->side, row, basis);
        if (!chosen->count || !cost.known || cost.value != chosen->cost)
            continue;
        uint64_t position = reader->positions[row->stage][basis]++;
        if (basis == BASIS_RECORDS)
            add_figures(reader, row, position);
        else
            *LIST_ADD(reader->side->work_steps) = (struct pair){
                row->start_ns, row->stage * BATCHES + batch_at(position, chosen->count)};
    }
}

void side_read_steps(struct diff_side *side) {
    struct reader reader = {.side = side};
    side_visit(side->trace, side->selection, take_step, &reader);
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++) {
        side->stages[stage].figures[FIGURE_MEDIAN] = batched_of_medians(reader.durations_ns[stage]);
        for (size_t batch = 0; batch < BATCHES; batch++)
            distribution_free(&reader.durations_ns[stage][batch]);
    }
}

struct maybe side_work_step(const struct diff_side *side, const struct moment *moment) {
    const pair_list *steps = &side->work_steps;
    size_t at = pairs_search(steps, moment->step_start_ns);
    bool found = at < steps->count && steps->items[at].key == moment->step_start_ns;
    return known_if(moment->step.known && found, at);
}

void side_read_whole(struct diff_side *side) {
    struct side_stage *stage = &side->stages[STAGE_NONE];
    struct summary summary;
    struct findings findings = {0};
    summary_read(&summary, side->trace, side->selection, NULL, &findings);
    findings_free(&findings);
    add_figure(stage, FIGURE_ALLOCATED, 0, summary.memory.peaks.of[LEVEL_ALLOCATED].bytes);
    add_figure(stage, FIGURE_RESERVED, 0, summary.memory.peaks.of[LEVEL_RESERVED].bytes);
    stage->chosen[BASIS_RECORDS].count = 1;
    stage->chosen[BASIS_WORK].count = summary.totals.has_gpu;
    summary_free(&summary);
}

void side_free(struct diff_side *side) {
    free(side->lacking.items);
    free(side->work_steps.items);
}
