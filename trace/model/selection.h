// The filters that a user gave, and what they select of one trace: a set of moments on the host's
// clock. A selection belongs to its trace's thread.
#ifndef GPUSHIM_MODEL_SELECTION_H
#define GPUSHIM_MODEL_SELECTION_H

#include "trace/model/pairs.h"
#include "trace/model/trace.h"

#define NO_STRETCH UINT32_MAX

// A list with no spans selects everything.
struct filter {
    struct spans ranks, steps, time;
    const char *window;   // as given, or NULL: numbers, or else a label
    struct spans windows; // the numbers, if it reads as such
    bool by_stage;
    uint64_t skip;    // so many traced steps of what the rest select, and all before them
    enum stage stage; // STAGE_NONE is all time outside the steps that have one

    // What an export is cut to, besides: steps from the first number up to the second, unless that
    // is 0; and the time from so long after CUDA started.
    struct pair step_bounds;
    uint64_t since_ns;
};

// A stretch is a piece of a shown window, joined with those that overlap it.
struct selection {
    const struct trace *trace;
    const struct filter *filter; // NULL for none
    pair_list step_times;        // of the selected steps: start and end, disjoint and in order
    bool regions_only;           // cudaProfilerStart's regions hide the automatic windows
    bool by_label;
    bool around_windows;     // cursors also give what was traced outside any window
    pair_list own_stretches; // unless every window is shown
    uint64_t from_ns, to_ns;
    uint64_t skipped; // steps
};

bool filter_by_steps(const struct filter *filter);

void selection_init(struct selection *selection, struct trace *trace, const struct filter *filter);
void selection_free(struct selection *selection);

// The same, with the time between selected steps that follow each other. It lasts as long as the
// first; free just its `step_times`.
struct selection selection_joining_steps(const struct selection *selection, struct trace *trace);

// Every window, over [from_ns, to_ns). It needs no freeing.
struct selection selection_between(const struct trace *trace, uint64_t from_ns, uint64_t to_ns);

// Whether it is less than the whole life of the process.
bool selection_narrows(const struct selection *selection);

// Whether it holds any moment of [from_ns, to_ns). Time outside windows counts, unless the filter
// names windows.
bool selection_meets(const struct selection *selection, uint64_t from_ns, uint64_t to_ns);

const pair_list *selection_stretches(const struct selection *selection);

// The first stretch in which it holds a moment of [from_ns, to_ns), or NO_STRETCH.
uint32_t selection_stretch_in(const struct selection *selection, uint64_t from_ns, uint64_t to_ns);

// Whether the time and step filters hold a moment.
bool selection_holds(const struct selection *selection, uint64_t time_ns);

// The first unbroken time from `time_ns` on that it holds inside a stretch: its start and end, or
// FOREVER for both.
struct pair selection_next_time(const struct selection *selection, uint64_t time_ns);

// Whether they leave out some time between two selected moments of one stretch.
bool selection_splits(const struct selection *selection, struct pair stretch);

bool selection_shows(const struct selection *selection, const struct window *window);

// Whether it is of windows that the program opened and closed. They are wholly in the file even if
// the job goes on, and memory was sampled as they began.
bool selection_is_of_program(const struct selection *selection);

#endif
