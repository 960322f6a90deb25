#include "trace/analysis/diff/diff.h"

#include "trace/analysis/words.h"

#include <math.h>
#include <string.h>

const enum figure rank_figures[RANK_FIGURES] = {FIGURE_MEDIAN, FIGURE_COMPUTE, FIGURE_ALLOCATED};

struct diff *diff_new(size_t pairs, struct maybe warm_up) {
    struct diff *diff = heap_zeroed(1, sizeof *diff);
    diff->warm_up = warm_up;
    diff->rank_level = confidence_of(FALSE_ALARM_CHANCE / (double)greater(pairs, 1));
    item_names_init(&diff->names);
    return diff;
}

void diff_free(struct diff *diff) {
    for (size_t side = 0; side < SIDES; side++)
        free(diff->traced_numbers[side].items);
    item_names_free(&diff->names);
    items_free(&diff->pooled);
    dictionary_free(&diff->hosts);
    notes_free(&diff->notes);
    free(diff->ranks.items);
    free(diff->items.items);
    free(diff);
}

// It is known only after reading whether a chunk is damaged.
static bool lacks_records(const struct trace *trace) {
    return trace && (catalog_lost(&trace->catalog) || trace->health.damaged_chunks ||
                     trace->health.missing_chunks || trace->health.missing_segments);
}

static bool is_fair(const struct diff_side sides[SIDES], enum stage stage, enum basis basis) {
    const struct step_set *a = &sides[SIDE_A].stages[stage].chosen[basis];
    const struct step_set *b = &sides[SIDE_B].stages[stage].chosen[basis];
    return a->count && b->count && a->cost == b->cost &&
           (basis == BASIS_RECORDS ||
            !(lacks_records(sides[SIDE_A].trace) || lacks_records(sides[SIDE_B].trace)));
}

static void pool_steps(struct diff_steps *steps, size_t side, const struct step_set *chosen) {
    if (!chosen->count)
        return;
    if (!steps->processes[side]++)
        steps->costs[side] = chosen->cost;
    steps->various |= steps->costs[side] != chosen->cost;
    steps->counts[side] += chosen->count;
}

static struct estimate estimate_alone(const struct diff_side *side, enum stage stage,
                                      enum figure figure) {
    struct batched series = {0};
    batched_pool(&series, &side->stages[stage].figures[figure], figure_kinds[figure].statistic);
    return estimate_of(&series, figure_kinds[figure].statistic);
}

static void pool_stage(struct diff *diff, const struct diff_side sides[SIDES], enum stage stage) {
    struct diff_stage *into = &diff->stages[stage];
    for (size_t side = 0; side < SIDES; side++) {
        const struct side_stage *from = &sides[side].stages[stage];
        into->selected[side] += from->selected;
        into->warm_up[side] += from->warm_up;
        into->total_ns[side] += (double)from->chosen[BASIS_RECORDS].total_ns;
        for (enum basis basis = 0; basis < BASES; basis++)
            pool_steps(&into->pooled_steps[basis][is_fair(sides, stage, basis)], side,
                       &from->chosen[basis]);
        for (enum figure figure = 0; figure < FIGURE_LIMIT; figure++) {
            enum basis basis = figure_kinds[figure].basis;
            bool fair = is_fair(sides, stage, basis) &&
                        (basis == BASIS_WORK || estimate_alone(&sides[!side], stage, figure).known);
            batched_pool(&into->pooled[figure][fair][side], &from->figures[figure],
                         figure_kinds[figure].statistic);
        }
    }
}

// Each process adds its mean for a step.
static void pool_item(struct diff *diff, const struct diff_side sides[SIDES],
                      const struct item *from) {
    struct item_key key = from->key;
    key.fair = is_fair(sides, key.stage, BASIS_WORK);
    struct item *into = items_at(&diff->pooled, key);
    for (size_t side = 0; side < SIDES; side++) {
        double steps = (double)greater(sides[side].stages[key.stage].chosen[BASIS_WORK].count, 1);
        const struct item_sums *sums = &from->sums[side];
        for (size_t measure = 0; measure < MEASURES; measure++)
            for (size_t batch = 0; batch < BATCHES; batch++)
                into->sums[side].amounts[measure][batch] += sums->amounts[measure][batch] / steps;
        into->sums[side].untimed += sums->untimed / steps;
        into->sums[side].steps = fmax(into->sums[side].steps, sums->steps / steps);
    }
}

static void add_rank(struct diff *diff, const struct diff_side sides[SIDES], enum stage stage) {
    struct diff_rank *rank = LIST_ADD(diff->ranks);
    *rank = (struct diff_rank){.pair = diff->pairs, .stage = stage};
    for (size_t side = 0; side < SIDES; side++) {
        const struct trace *trace = sides[side].trace;
        if (!trace)
            continue;
        struct text host = catalog_meta(&trace->catalog, "host");
        rank->present[side] = true;
        rank->ranks[side] = trace->rank;
        rank->hosts[side] = dictionary_keep_known(&diff->hosts, host);
    }
    for (size_t i = 0; i < RANK_FIGURES; i++) {
        const struct figure_kind *kind = &figure_kinds[rank_figures[i]];
        rank->figures[i] =
            change_of(estimate_alone(&sides[SIDE_A], stage, rank_figures[i]),
                      estimate_alone(&sides[SIDE_B], stage, rank_figures[i]), kind->unit,
                      is_fair(sides, stage, kind->basis) ? &diff->rank_level : NULL);
    }
}

static void note_pair(struct diff *diff, const struct diff_side sides[SIDES]) {
    const struct trace *a = sides[SIDE_A].trace, *b = sides[SIDE_B].trace;
    if (lacks_records(a) || lacks_records(b))
        notes_say(&diff->notes, b->rank, "Records are missing, so GPU work gets no verdict.");
    if (!sides[SIDE_A].steps != !sides[SIDE_B].steps)
        notes_say(&diff->notes, b->rank, "Only %s has steps, so nothing can be compared per step.",
                  sides[SIDE_A].steps ? "A" : "B");
    if (sides[SIDE_A].source && sides[SIDE_B].source &&
        sides[SIDE_A].source != sides[SIDE_B].source)
        notes_say(&diff->notes, b->rank, "Steps were found by %s in A, but by %s in B.",
                  words_step_source(sides[SIDE_A].source).what,
                  words_step_source(sides[SIDE_B].source).what);
    if (!a->catalog.devices.count || !b->catalog.devices.count)
        return;
    struct text from = a->catalog.devices.items[0].name, to = b->catalog.devices.items[0].name;
    if (from.size && to.size && !text_equal(from, to))
        notes_say(&diff->notes, b->rank, "The GPUs differ: %s in A, and %s in B.", from.data,
                  to.data);
}

// Totals stand in for steps only until a process has some.
static void forget_totals(struct diff *diff) {
    memset(diff->stages, 0, sizeof diff->stages);
    items_free(&diff->pooled);
    diff->pooled = (struct items){0};
    for (size_t i = 0; i < diff->ranks.count; i++)
        memset(diff->ranks.items[i].figures, 0, sizeof diff->ranks.items[i].figures);
    diff->has_steps = true;
}

static void read_sides(struct diff *diff, struct diff_side sides[SIDES], struct items *items) {
    for (size_t side = 0; side < SIDES; side++) {
        sides[side].traced_numbers = &diff->traced_numbers[side];
        if (sides[side].trace)
            side_survey(&sides[side], diff->warm_up);
    }
    if (!diff->has_steps && (sides[SIDE_A].steps || sides[SIDE_B].steps))
        forget_totals(diff);
    sides_choose(sides);
    for (size_t side = 0; side < SIDES; side++) {
        if (!sides[side].trace)
            continue;
        (diff->has_steps ? side_read_steps : side_read_whole)(&sides[side]);
        items_read(items, &diff->names, &sides[side], side, !diff->has_steps);
    }
}

void diff_add(struct diff *diff, struct diff_side sides[SIDES]) {
    struct items items = {0};
    read_sides(diff, sides, &items);
    size_t ranks = diff->ranks.count;
    for (enum stage stage = 0; stage < STAGE_LIMIT; stage++)
        if (sides[SIDE_A].stages[stage].selected || sides[SIDE_B].stages[stage].selected)
            add_rank(diff, sides, stage);
    if (diff->ranks.count == ranks)
        add_rank(diff, sides, STAGE_NONE);
    if (sides[SIDE_A].trace && sides[SIDE_B].trace) {
        for (enum stage stage = 0; stage < STAGE_LIMIT; stage++)
            pool_stage(diff, sides, stage);
        for (size_t i = 0; i < items.list.count; i++)
            pool_item(diff, sides, &items.list.items[i]);
        note_pair(diff, sides);
    } else {
        diff->unpaired[sides[SIDE_A].trace ? SIDE_A : SIDE_B]++;
    }
    diff->pairs++;
    items_free(&items);
    for (size_t side = 0; side < SIDES; side++)
        side_free(&sides[side]);
}

static void finish_stage(struct diff_stage *stage, const struct confidence *level) {
    for (enum basis basis = 0; basis < BASES; basis++)
        stage->fair[basis] = stage->pooled_steps[basis][POOL_FAIR].processes[SIDE_A];
    for (enum figure figure = 0; figure < FIGURE_LIMIT; figure++) {
        const struct figure_kind *kind = &figure_kinds[figure];
        bool fair = stage->pooled[figure][POOL_FAIR][SIDE_A].processes;
        const struct batched *series = stage->pooled[figure][fair];
        stage->figures[figure] = change_of(estimate_of(&series[SIDE_A], kind->statistic),
                                           estimate_of(&series[SIDE_B], kind->statistic),
                                           kind->unit, fair ? level : NULL);
    }
}

void diff_finish(struct diff *diff) {
    struct confidence level = confidence_of(FALSE_ALARM_CHANCE);
    for (enum stage stage = 0; stage < STAGE_LIMIT; stage++)
        finish_stage(&diff->stages[stage], &level);
    diff_judge_items(diff);
    bool any = false;
    for (enum stage stage = 0; stage < STAGE_LIMIT; stage++)
        any |= diff_has_stage(diff, stage);
    if (!any)
        notes_say(&diff->notes, (struct maybe){0}, "%s",
                  diff->unpaired[SIDE_A] + diff->unpaired[SIDE_B] == diff->pairs
                      ? "No rank is in both runs. Any two single files can be compared."
                      : "No step starts in what the filters select.");
}

bool diff_has_stage(const struct diff *diff, enum stage stage) {
    const struct diff_stage *of = &diff->stages[stage];
    return diff->has_steps ? of->selected[SIDE_A] || of->selected[SIDE_B]
                           : of->pooled_steps[BASIS_RECORDS][POOL_FAIR].processes[SIDE_A];
}
