// What `steps` adds to the statistics: drift and outliers, apart by stage. Zeroed, it is empty. One
// thread a fold.
#ifndef GPUSHIM_ANALYSIS_TRENDS_H
#define GPUSHIM_ANALYSIS_TRENDS_H

#include "trace/analysis/drift.h"
#include "trace/analysis/steps.h"

// The `owner` of an outlier is its rank, or this.
#define NO_RANK UINT64_MAX

struct trends {
    struct drift drifts[STAGE_LIMIT][STEP_GROUPS];
    struct pace paces[STAGE_LIMIT][STEP_GROUPS];
    struct outliers outliers[STAGE_LIMIT];
    // As in step_cost.h. A drift has steps of one cost: the job's usual one, or else the first.
    uint32_t drift_costs[STAGE_LIMIT][STEP_GROUPS], pace_costs[STAGE_LIMIT][STEP_GROUPS];
    bool unlike; // some steps of one stage and group had another cost
};

// One process's steps come in order, after its roll-ups.
void trends_add_rollups(struct trends *trends, const struct selection *selection,
                        const struct rollups *rollups);

// Returns the usual time of its like if the step is an outlier, and else 0.
uint64_t trends_add_step(struct trends *trends, const struct step_row *row, struct maybe rank);
void trends_merge(struct trends *into, const struct trends *from);
void trends_free(struct trends *trends);

#endif
