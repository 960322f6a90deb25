// The filters that a user gave, and what they select of one trace: a set of moments on the host's
// clock. A selection belongs to its trace's thread.
#ifndef GPUSHIM_MODEL_SELECTION_H
#define GPUSHIM_MODEL_SELECTION_H

#include "trace/model/pairs.h"
#include "trace/model/trace.h"

#define NO_WINDOW UINT32_MAX

// A list with no spans selects everything.
struct filter {
    struct spans ranks, steps, windows, time;
};

struct selection {
    const struct trace *trace;
    const struct filter *filter; // NULL for none
    pair_list step_times;        // of the selected steps: start and end, disjoint and in order
    bool regions_only;           // just the windows between cudaProfilerStart and Stop
    uint64_t from_ns, to_ns;
};

void selection_init(struct selection *selection, struct trace *trace, const struct filter *filter);
void selection_free(struct selection *selection);

// Every window, over [from_ns, to_ns). It needs no freeing.
struct selection selection_between(const struct trace *trace, uint64_t from_ns, uint64_t to_ns);

// Whether it is less than the whole life of the process.
bool selection_narrows(const struct selection *selection);

// Whether it holds any moment of [from_ns, to_ns). Time outside windows counts, unless the filter
// names windows.
bool selection_meets(const struct selection *selection, uint64_t from_ns, uint64_t to_ns);

// The first shown window in which it holds a moment of [from_ns, to_ns), or NO_WINDOW.
uint32_t selection_window_in(const struct selection *selection, uint64_t from_ns, uint64_t to_ns);

// Whether the time and step filters hold a moment.
bool selection_holds(const struct selection *selection, uint64_t time_ns);

// Whether they leave out a stretch between two selected moments of one window.
bool selection_splits(const struct selection *selection, const struct window *window);

bool selection_shows(const struct selection *selection, const struct window *window);

// The index of the first window that ends after `time_ns`, or the count.
size_t window_after(const struct catalog *catalog, uint64_t time_ns);

#endif
