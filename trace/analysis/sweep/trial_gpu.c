// The GPU time of a configuration's traced steps. Work belongs to the phase that launched it.
#include "trace/analysis/sweep/trial.h"

#include "trace/model/walk.h"

struct step_work {
    uint64_t times_ns[STEP_PHASE_LIMIT];
    bool has_phases, has_untimed, has_work_without_call;
};

static void take(struct step_work *step, const struct visit *visit) {
    step->has_phases |= visit->moment.phase != STEP_PHASE_NONE;
    if (visit->kind != VISIT_WORK)
        return;
    uint64_t *time_ns = &step->times_ns[visit->moment.phase];
    if (visit->row->timing == TIMING_GOOD)
        capped_add(time_ns, work_duration_ns(visit->row));
    else
        step->has_untimed = true;
    step->has_work_without_call |= !visit->row->launch.start_ns;
}

// One for each of the side's `work_steps`.
static struct step_work *read_work(const struct diff_side *side) {
    struct step_work *steps = heap_zeroed(side->work_steps.count, sizeof *steps);
    struct paths paths;
    paths_init(&paths);
    struct walk *walk = walk_open(side->trace, side->selection, &paths, 0);
    for (const struct visit *visit; (visit = walk_next(walk));) {
        struct maybe at = side_work_step(side, &visit->moment);
        if (at.known)
            take(&steps[at.value], visit);
    }
    walk_close(walk);
    paths_free(&paths);
    return steps;
}

struct gpu_times trial_gpu_times(const struct diff_side *side, enum stage stage) {
    struct gpu_times times = {0};
    if (!side->stages[stage].chosen[BASIS_WORK].count)
        return times;
    struct step_work *steps = read_work(side);
    uint64_t total_ns = 0, phases_ns[STEP_PHASE_LIMIT] = {0}, split_steps = 0;
    for (size_t i = 0; i < side->work_steps.count; i++) {
        if (side->work_steps.items[i].value / BATCHES != stage || steps[i].has_untimed)
            continue;
        bool split = steps[i].has_phases && !steps[i].has_work_without_call;
        times.steps++;
        split_steps += split;
        for (size_t phase = 0; phase < STEP_PHASE_LIMIT; phase++) {
            capped_add(&total_ns, steps[i].times_ns[phase]);
            capped_add(&phases_ns[phase], split ? steps[i].times_ns[phase] : 0);
        }
    }
    free(steps);
    times.rank = times.steps ? side->trace->rank : (struct maybe){0};
    times.step_ns = mean_of(total_ns, times.steps);
    times.forward_ns = mean_of(phases_ns[STEP_PHASE_FORWARD], split_steps);
    times.backward_ns = mean_of(phases_ns[STEP_PHASE_BACKWARD], split_steps);
    times.optimizer_ns = mean_of(phases_ns[STEP_PHASE_OPTIMIZER], split_steps);
    return times;
}
