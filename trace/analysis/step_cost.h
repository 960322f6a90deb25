// What a step paid for being observed. Two steps can be compared only if their costs are equal, as
// numbers. One thread a table.
#ifndef GPUSHIM_ANALYSIS_STEP_COST_H
#define GPUSHIM_ANALYSIS_STEP_COST_H

#include "trace/analysis/words.h"
#include "trace/model/trace.h"

// The lowest byte has the RECORDS_ bits of the step's windows, and the next has those of the job's
// own setting that cost something outside windows too.
enum {
    COST_RECORD_BITS = 8,
    COST_TRACED = 1 << 2 * COST_RECORD_BITS,
    COST_MIXED = COST_TRACED << 1,     // it changed on the way, so that no other step is like it
    COST_REQUESTED = COST_TRACED << 2, // a window recorded other things than the job's setting
    COST_SHARED = COST_TRACED << 3,    // another profiler ran in the job
    COST_BESIDE = COST_TRACED << 4,    // it may have waited for a rank that was being traced
    COST_IMPORTED = COST_TRACED << 5,  // the bits above this stand for the profiler
};

struct step_costs {
    const struct trace *trace;
    unsigned always;                       // the bits that every window had
    pair_list recording[COST_RECORD_BITS]; // when a window had each of the others
};

void step_costs_init(struct step_costs *costs, const struct trace *trace);
void step_costs_free(struct step_costs *costs);
uint32_t step_cost(const struct step_costs *costs, bool traced, uint64_t from_ns, uint64_t to_ns);

// Whether it is what the job's own setting makes it.
static inline bool step_cost_is_usual(uint32_t cost) {
    return !(cost & (COST_MIXED | COST_REQUESTED | COST_SHARED));
}

// As in "untraced +ops", or "imported +stacks".
struct words step_cost_words(uint32_t cost);

#endif
