// Decides when the process is tracing: for the windows that are known as they open, which are
// kept here, and for the plans, which cut theirs out afterwards. The job's threads report the edges
// that they cause, at the instant that they cause them; the control thread adds the clock, and
// keeps CUPTI in step.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_WINDOWS_H
#define GPUSHIM_COLLECTOR_WINDOWS_WINDOWS_H

#include "collector/state.h"

struct window_flags {
    atomic_uint tracing;          // the RECORDS_* that are being traced, with TRACING_ON; else 0
    atomic_bool uncovered;        // tracing, and still waiting for CUPTI
    _Atomic uint64_t last_end_ns; // when tracing last stopped
    atomic_uint last_tracing;     // and what it was of
};
enum { TRACING_ON = 1 << 30 };
extern struct window_flags window_flags __attribute__((visibility("hidden")));

// Not 0 while tracing, or about to as soon as CUDA starts.
extern atomic_uint windows_in_demand __attribute__((visibility("hidden")));

static inline bool windows_are_tracing(unsigned what) {
    return atomic_load_explicit(&window_flags.tracing, memory_order_relaxed) & what;
}

// Whether it has been traced at any time since then.
static inline bool windows_traced_since(unsigned what, uint64_t time_ns) {
    return atomic_load(&window_flags.tracing) & what ||
           (atomic_load(&window_flags.last_end_ns) > time_ns &&
            atomic_load(&window_flags.last_tracing) & what);
}

// Once, as CUDA starts; returns the time from which everything counts. A rank that is not `chosen`
// traces only on request. `planned` is as for windows_trace_for_plans.
uint64_t windows_start(bool chosen, unsigned planned);
// Our threads: the rank has turned out to be another.
void windows_choose(bool chosen);
// Whether the settings name any window, apart from what the job may ask for by itself.
bool windows_are_planned(void);

// The job's threads. A range may begin before CUDA starts.
void windows_profiler(bool started);
void windows_range(bool entered);
// GPU work that ended at this time went by while tracing was uncovered.
void windows_missed_work(uint64_t time_ns);

// Any thread. `what` is RECORDS_* with TRACING_ON, or 0. With `exactly`, the job's next launch
// waits for CUPTI if need be.
void windows_trace_for_plans(unsigned what, bool exactly);

// The same for the program's own windows, and whether one of them is open from this time on.
void windows_trace_for_program(unsigned what);
void windows_set_in_program_window(bool inside, uint64_t edge_ns);

// What tracing made of a stretch of time that is past.
struct coverage {
    uint8_t flags;  // WINDOW_NO_GPU, WINDOW_LATE and WINDOW_YIELDED, as a window over it would have
    bool in_window; // all of it is in windows that are kept here
    bool slowed;    // some of it bore a cost of tracing
};
struct coverage windows_coverage(uint64_t start_ns, uint64_t end_ns);

// Whether tracing is on, with CUPTI and PyTorch's adapter if they are to be had; and whether a
// window of ours is open.
bool windows_are_ready(void);
bool windows_has_open(void);
// Whether the job has called cudaProfilerStart or Stop, and so taken over from `auto`.
bool windows_are_paused(void);

// Closes the open window, for as long as its cause lasts. False if there is none.
bool windows_stop(void);

// The control thread. Applies the clock; returns when it next needs to.
uint64_t windows_tick(void);

// The last time at which CUPTI was wanted; 0 for never, NEVER for now.
uint64_t windows_last_wanted_ns(void);

enum cover {
    COVER_NOT_YET, // CUPTI is off, and can be had
    COVER_ON,
    COVER_LENT, // another profiler has it
    COVER_NEVER,
};
enum cover windows_cover(void); // any thread
void windows_set_cover(enum cover cover);
// Sets COVER_NOT_YET, unless CUPTI has been wanted after `time_ns`.
bool windows_release_cupti(uint64_t time_ns);
// Attaching, being attached or detaching is slowing the job.
void windows_set_costly(bool costly);

// Closes any open window, and opens no more.
void windows_finish(void);
// Marks the last window as having lost GPU work that had not finished.
void windows_mark_undrained(void);

#endif
