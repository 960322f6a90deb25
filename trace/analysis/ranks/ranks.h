// A run's ranks side by side: their times, their collectives, one clock and the stragglers. Its
// size grows by about 3 KB a process. Zeroed, it is empty. One thread a set.
#ifndef GPUSHIM_ANALYSIS_RANKS_RANKS_H
#define GPUSHIM_ANALYSIS_RANKS_RANKS_H

#include "trace/analysis/notes.h"
#include "trace/analysis/ranks/matching.h"
#include "trace/analysis/ranks/straggler.h"

struct ranks {
    LIST(struct rank_profile) profiles; // by process
    struct dictionary strings;
    struct matching matching;
    struct clocks clocks;

    // Once finished.
    struct lag *lags;        // by process
    LIST(size_t) stragglers; // processes, the latest first
    uint64_t judged[LAG_BY_COLLECTIVES + 1];
    pair_list missing; // the first and the last rank of each run of them
    uint64_t missing_count;
};

// Takes the run's processes in order, while their traces are open.
void ranks_add(struct ranks *ranks, const struct rank_profile *profile,
               const struct exchanges *exchanges);
void ranks_finish(struct ranks *ranks, const struct run *run);

// What the answer leaves out or only estimates.
void ranks_note(const struct ranks *ranks, struct notes *notes);
void ranks_free(struct ranks *ranks);

#endif
