#include "trace/analysis/step_phases.h"

struct step_phases step_phases_of(const struct record_step *step) {
    uint64_t busy_ns =
        capped_sum(capped_sum(step->forward_ns, step->backward_ns), step->optimizer_ns);
    if ((step->phase_source != PHASES_INFERRED && step->phase_source != PHASES_TOLD) ||
        busy_ns > step->duration_ns)
        return (struct step_phases){0};
    const struct {
        uint64_t time_ns, peak_bytes;
    } parts[STEP_PHASE_LIMIT] = {
        [STEP_PHASE_FORWARD] = {step->forward_ns, step->forward_peak_bytes},
        [STEP_PHASE_BACKWARD] = {step->backward_ns, step->backward_peak_bytes},
        [STEP_PHASE_OPTIMIZER] = {step->optimizer_ns, step->optimizer_peak_bytes},
        [STEP_PHASE_REST] = {step->duration_ns - busy_ns, step->rest_peak_bytes},
    };
    bool sized = step->flags & (STEP_TENSORS | STEP_NO_FRAMEWORK);
    struct step_phases phases = {.source = step->phase_source};
    for (size_t i = STEP_PHASE_FORWARD; i < STEP_PHASE_LIMIT; i++) {
        phases.times_ns[i] = known(parts[i].time_ns);
        phases.peaks_bytes[i] = known_if(sized && parts[i].time_ns, parts[i].peak_bytes);
    }
    return phases;
}

void phase_times_add(struct phase_times *times, const struct step_phases *step) {
    if (step->source == PHASES_UNKNOWN)
        return;
    times->count++;
    times->told += step->source == PHASES_TOLD;
    for (size_t i = STEP_PHASE_FORWARD; i < STEP_PHASE_LIMIT; i++) {
        distribution_add(&times->times_ns[i], step->times_ns[i].value);
        times->peaks_bytes[i] = maybe_greater(times->peaks_bytes[i], step->peaks_bytes[i]);
    }
}

void phase_times_merge(struct phase_times *into, const struct phase_times *from) {
    into->count += from->count;
    into->told += from->told;
    for (size_t i = STEP_PHASE_FORWARD; i < STEP_PHASE_LIMIT; i++) {
        distribution_merge(&into->times_ns[i], &from->times_ns[i]);
        into->peaks_bytes[i] = maybe_greater(into->peaks_bytes[i], from->peaks_bytes[i]);
    }
}

void phase_times_free(struct phase_times *times) {
    for (size_t i = STEP_PHASE_FORWARD; i < STEP_PHASE_LIMIT; i++)
        distribution_free(&times->times_ns[i]);
}
