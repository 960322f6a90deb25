// Whether a run hangs or has crashed: its processes, grouped by what they are doing, and the odd
// ones among them. Zeroed, it is empty. Its size grows by one dump a process. Main thread.
#ifndef GPUSHIM_ANALYSIS_RANKS_HANG_H
#define GPUSHIM_ANALYSIS_RANKS_HANG_H

#include "trace/analysis/ranks/hang_rank.h"
#include "trace/analysis/words.h"

enum hang_verdict {
    HANG_CRASH,
    HANG_HANG,
    HANG_STALLED, // the same, but not yet for GPUSHIM_HANG
    HANG_RUNNING,
    HANG_IDLE,
    HANG_ENDED,
    HANG_UNKNOWN, // the traces stop, with no sign of why
};

struct rank_group {
    LIST(const struct hang_rank *) members;
};
typedef LIST(struct rank_group) rank_groups;

struct hang {
    LIST(struct hang_rank) ranks;
    struct dictionary texts;
    LIST(struct text) demangled; // by index in `texts`

    // Set by hang_finish.
    enum hang_verdict verdict;
    size_t counts[RANK_EXITED + 1];
    uint64_t quiet_ns;  // the longest among those that the verdict is about
    rank_groups groups; // by `doing`, the largest first
    rank_groups odd;    // by `why`; the first to fail comes first
    uint64_t pauses;
    const struct hang_rank *most_paused; // NULL without a pause
};

// By rising rank.
void hang_add(struct hang *hang, struct trace *trace, enum reach reach);
void hang_finish(struct hang *hang);
void hang_free(struct hang *hang);

static inline bool hang_rank_waits(const struct hang_rank *rank) {
    return rank->state == RANK_STUCK || rank->state == RANK_WAITING;
}

// Where a dump finds the process, as in "in cuStreamSynchronize, at train.py:12 in step".
void hang_describe(struct sentence *sentence, const struct glimpse *glimpse);

// For hang_finish: gives `why` to the odd ones.
void hang_find_odd(struct hang *hang);

#endif
