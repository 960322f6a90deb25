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
};

// One process's steps come in order, after its roll-ups.
void trends_add_rollups(struct trends *trends, const struct selection *selection,
                        const struct rollups *rollups);

// Returns the usual time of its like if the step is an outlier, and else 0.
uint64_t trends_add_step(struct trends *trends, const struct step_row *row, struct maybe rank);
void trends_merge(struct trends *into, const struct trends *from);
void trends_free(struct trends *trends);

#endif
