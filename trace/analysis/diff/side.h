// One process's side of a comparison: which of its steps count, and their figures. One thread a
// side.
#ifndef GPUSHIM_ANALYSIS_DIFF_SIDE_H
#define GPUSHIM_ANALYSIS_DIFF_SIDE_H

#include "trace/analysis/diff/noise.h"
#include "trace/analysis/notes.h"
#include "trace/model/walk.h"

enum { SIDE_A, SIDE_B, SIDES };

// A figure comes from step records, which every step has, or from the GPU work of traced steps.
enum basis { BASIS_RECORDS, BASIS_WORK, BASES };

enum figure {
    FIGURE_MEDIAN,
    FIGURE_MEAN,
    FIGURE_FORWARD,
    FIGURE_BACKWARD,
    FIGURE_OPTIMIZER,
    FIGURE_REST,
    FIGURE_WAITING,
    FIGURE_LAUNCHES,
    FIGURE_ALLOCATED,
    FIGURE_RESERVED,
    FIGURE_COMPUTE,
    FIGURE_COMMUNICATION,
    FIGURE_COPIES,
    FIGURE_KERNELS,
    FIGURE_LIMIT
};

struct figure_kind {
    const char *key, *label;
    enum unit unit;
    enum statistic statistic;
    enum basis basis;
};

extern const struct figure_kind figure_kinds[FIGURE_LIMIT];

// Steps of one stage and one cost. Zeroed, there are none.
struct step_set {
    uint32_t cost; // as in step_cost.h
    uint64_t count, total_ns;
};

enum { COSTS_LIMIT = 8 };

struct side_stage {
    uint64_t warm_until_ns; // steps that start before this are warm-up
    uint64_t selected, warm_up;
    struct step_set found[BASES][COSTS_LIMIT];
    struct step_set chosen[BASES];
    uint64_t peak_steps; // so many of the chosen count for peaks, as a longer run has a higher one
    struct batched figures[FIGURE_LIMIT];
};

struct diff_side {
    struct trace *trace;
    const struct selection *selection;
    const pair_list *traced_numbers; // of the steps in which any rank of the run was traced
    struct notes *notes;

    struct side_stage stages[STAGE_LIMIT];
    uint64_t steps;          // of the process, whatever is selected
    enum step_source source; // of the last
    pair_list lacking;       // times whose GPU work may not all have reached the file
    pair_list work_steps;    // those chosen for their work: start, and stage * BATCHES + batch
};

// Adds the traced steps of a run of several processes to ranges of step numbers.
void side_find_traced(pair_list *numbers, const struct run *run);

// Finds the warm-up, unless its length in steps is given, and the steps that could be compared.
void side_survey(struct diff_side *side, struct maybe warm_up);

// Chooses steps of one cost for both sides, if they have any; or else each side's most common.
void sides_choose(struct diff_side sides[SIDES]);

// Reads the figures of the chosen steps' records. Without any steps, the selection stands for one.
void side_read_steps(struct diff_side *side);
void side_read_whole(struct diff_side *side);
void side_free(struct diff_side *side);

// The index in `work_steps` of the moment's step, if it is one of them.
struct maybe side_work_step(const struct diff_side *side, const struct moment *moment);

// For the halves of this module: the start of the first step of each stage after the warm-up.
void warm_up_find(struct diff_side *side, struct maybe given);
void side_visit(struct trace *trace, const struct selection *selection,
                void (*visit)(void *context, const struct step_row *row), void *context);

#endif
