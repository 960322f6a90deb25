// A configuration's figures, from the steps that `diff` would compare.
#include "trace/analysis/sweep/trial.h"

struct measuring {
    const struct trial_sources *sources;
    pair_list traced_numbers;
    struct trial_figures all;
    struct trial_figures traced; // of the slowest process with GPU times
    bool has_windows;
};

// Of a server's stages, the one with the most steps.
static enum stage main_stage(const struct diff_side *side) {
    enum stage most = STAGE_NONE;
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        if (side->stages[stage].chosen[BASIS_RECORDS].count >
            side->stages[most].chosen[BASIS_RECORDS].count)
            most = stage;
    return most;
}

static struct trial_figures figures_of(const struct diff_side *side, enum stage stage) {
    const struct side_stage *from = &side->stages[stage];
    struct trial_figures figures = {.slowest_rank = side->trace->rank,
                                    .steps = from->chosen[BASIS_RECORDS].count,
                                    .warm_up = from->warm_up,
                                    .stage = stage,
                                    .cost = from->chosen[BASIS_RECORDS].cost};
    for (enum figure figure = 0; figure < FIGURE_LIMIT; figure++) {
        struct batched series = {0};
        batched_pool(&series, &from->figures[figure], figure_kinds[figure].statistic);
        figures.of[figure] = estimate_of(&series, figure_kinds[figure].statistic);
    }
    return figures;
}

static void raise_peaks(struct trial_figures *into, const struct trial_figures *from) {
    for (enum figure figure = FIGURE_ALLOCATED; figure <= FIGURE_RESERVED; figure++)
        if (from->of[figure].known && from->of[figure].value >= into->of[figure].value)
            into->of[figure] = from->of[figure];
}

static bool is_slower(const struct trial_figures *one, const struct trial_figures *other) {
    return one->steps && one->of[FIGURE_MEAN].value > other->of[FIGURE_MEAN].value;
}

static void add_side(struct measuring *measuring, const struct diff_side *side) {
    struct trial_figures own = figures_of(side, main_stage(side)), *all = &measuring->all;
    own.gpu = trial_gpu_times(side, own.stage);
    if (own.gpu.steps && is_slower(&own, &measuring->traced))
        measuring->traced = own;
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++) {
        struct trial_figures of_stage = figures_of(side, stage);
        raise_peaks(&own, &of_stage);
    }
    raise_peaks(&own, all);
    if (is_slower(&own, all))
        *all = own;
    else
        raise_peaks(all, &own);
}

static void note_why_none(const struct diff_side *side) {
    if (!side->steps) {
        notes_on_steps(side->notes, side->trace, &(struct step_times){0});
        return;
    }
    uint64_t selected = 0, warm_up = 0;
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++) {
        selected += side->stages[stage].selected;
        warm_up += side->stages[stage].warm_up;
    }
    const char *why = !selected ? "is of the stage asked for"
                      : warm_up == selected
                          ? "comes after the warm-up, which `--warm-up` sets"
                          : "is, after the warm-up, either wholly traced or free of profilers. "
                            "Trace later steps, or none";
    notes_say(side->notes, side->trace->rank, "None of its %s %s.",
              words_counted(side->steps, "step").text, why);
}

static void measure_process(struct measuring *measuring, struct trace *trace, struct notes *notes) {
    const struct trial_sources *sources = measuring->sources;
    struct selection selection;
    selection_init(&selection, trace, sources->filter);
    struct diff_side *sides = heap_zeroed(SIDES, sizeof *sides), *side = &sides[SIDE_A];
    *side = (struct diff_side){.trace = trace,
                               .selection = &selection,
                               .traced_numbers = &measuring->traced_numbers,
                               .notes = notes};
    side_survey(side, sources->warm_up);
    sides[SIDE_B] = *side; // against itself, any of its sets of steps can be chosen
    sides_choose(sides);
    side_read_steps(side);
    add_side(measuring, side);
    measuring->has_windows |= trace->catalog.windows.pieces.count > 0;
    if (!side->stages[main_stage(side)].chosen[BASIS_RECORDS].count)
        note_why_none(side);
    notes_on_health(notes, trace);
    side_free(side);
    free(sides);
    selection_free(&selection);
}

void trial_measure(struct trial_figures *figures, const struct run *run,
                   const struct trial_sources *sources, struct notes *notes) {
    struct measuring measuring = {.sources = sources};
    side_find_traced(&measuring.traced_numbers, run);
    for (size_t i = 0; i < run->processes.count; i++) {
        struct trace *trace = run_open(run, i);
        struct notes own = {0};
        measure_process(&measuring, trace, &own);
        notes_merge(notes, &own);
        notes_free(&own);
        trace_close(trace);
    }
    free(measuring.traced_numbers.items);
    *figures = measuring.all;
    if (measuring.traced.stage == figures->stage)
        figures->gpu = measuring.traced.gpu;
    if (figures->steps && measuring.has_windows && !figures->gpu.steps)
        notes_say(notes, (struct maybe){0},
                  "It has no GPU times: no step of the timed stage, after %s of warm-up, was "
                  "traced with all of its GPU work timed.",
                  words_count(figures->warm_up).text);
}
