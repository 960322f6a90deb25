// Counts moments by window. Windows overlap, so a moment is counted once, between two of their
// edges, and a window's count is a sum of those. One thread a set of counts.
#ifndef GPUSHIM_ANALYSIS_WINDOW_COUNTS_H
#define GPUSHIM_ANALYSIS_WINDOW_COUNTS_H

#include "trace/model/selection.h"

struct window_counts {
    pair_list edges; // each with the moments before it: since the previous one, until finished
    size_t recent;   // the edge after the last moment
};

void window_counts_start(struct window_counts *counts, const struct selection *selection);
void window_counts_add(struct window_counts *counts, uint64_t time_ns);
void window_counts_finish(struct window_counts *counts);

// For a window that the selection includes.
uint64_t window_counts_of(const struct window_counts *counts, const struct window *window);
void window_counts_free(struct window_counts *counts);

#endif
