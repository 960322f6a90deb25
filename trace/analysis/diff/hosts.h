// Which ranks, and on which hosts, a figure rose or fell. One thread a list.
#ifndef GPUSHIM_ANALYSIS_DIFF_HOSTS_H
#define GPUSHIM_ANALYSIS_DIFF_HOSTS_H

#include "trace/analysis/diff/diff.h"

// The hosts are B's.
struct moved_host {
    struct text name;
    size_t judged, moved; // of its ranks
};

struct moved {
    size_t judged;
    LIST(struct maybe) ranks; // in order
    const struct diff_rank *most;
    LIST(struct moved_host) hosts; // only those with such a rank; those with most come first
};

// `figure` is an index in `rank_figures`, and `verdict` is VERDICT_MORE or VERDICT_LESS.
struct moved moved_find(const struct diff *diff, enum stage stage, size_t figure,
                        enum verdict verdict);
void moved_free(struct moved *moved);

#endif
