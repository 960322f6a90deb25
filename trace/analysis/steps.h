// Step times. Tracing slows a job, so steps are kept apart by how much of them was traced, and no
// statistic mixes them. Zeroed, `step_times` is empty. One thread a fold.
#ifndef GPUSHIM_ANALYSIS_STEPS_H
#define GPUSHIM_ANALYSIS_STEPS_H

#include "trace/analysis/step_phases.h"
#include "trace/model/selection.h"

// Partly traced steps bore some of the cost: a window held a part of them, or was soon to open.
enum step_group { STEPS_UNTRACED, STEPS_TRACED, STEPS_PARTLY_TRACED, STEP_GROUPS };

struct step_row {
    uint64_t number, start_ns, launches;
    enum step_group group;
    uint32_t cost; // as in step_cost.h
    enum stage stage;
    enum step_source source;
    bool slow;                         // it set off GPUSHIM_SLOW_STEP
    struct maybe duration_ns, sync_ns; // unknown if absurd
    struct maybe peak_bytes;           // of CUDA allocations
    // The framework's, or without one CUDA's; then its levels as the step ends.
    struct maybe peak_allocated_bytes, peak_reserved_bytes, allocated_bytes, host_bytes;
    struct maybe allocations; // CUDA's calls
    struct step_phases phases;
    struct maybe kernels, kernel_ns; // of all that it launched, if it was traced
};

struct step_group_times {
    struct distribution durations_ns;
    uint64_t launches, sync_ns;
    uint64_t slowest_step;
    struct maybe slowest_rank;
};

struct step_times {
    struct step_group_times groups[STEP_GROUPS]; // over all stages
    struct step_group_times stages[STAGE_LIMIT][STEP_GROUPS];
    struct phase_times phases[STEP_GROUPS];
    uint64_t count, absurd, slow;
    uint64_t rolled_up;              // of `count`
    uint64_t undivided, bad_rollups; // left out: steps in roll-ups that the filters cut; roll-ups
    uint64_t sources[SOURCE_LIMIT];
    struct maybe peak_bytes, peak_allocated_bytes, peak_reserved_bytes;
};

// Gets, in order, each step that has a record of its own.
struct step_visitor {
    void (*visit)(void *context, const struct step_row *row);
    void *context;
    bool counts_kernels;
};

// For steps with these flags, in roll-ups.
enum step_group steps_group_of(unsigned flags);

// Adds the steps that start in the selection, each once. `visitor` may be NULL.
void steps_read(struct step_times *times, struct trace *trace, const struct selection *selection,
                const struct rollups *rollups, const struct step_visitor *visitor);
void steps_merge(struct step_times *into, const struct step_times *from);
void steps_free(struct step_times *times);

bool steps_have_stages(const struct step_times *times);

// That of most steps.
enum step_source steps_source(const struct step_times *times);

// How many steps the process finished, whatever is selected.
uint64_t steps_finished(struct trace *trace);

#endif
