// Decides when the process is tracing. The job's threads report the edges that they cause, at the
// instant that they cause them; the control thread adds the clock, and keeps CUPTI in step.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_H
#define GPUSHIM_COLLECTOR_WINDOWS_H

#include "collector/state.h"

struct window_flags {
    atomic_bool open;
    atomic_bool uncovered;        // open, and still waiting for CUPTI
    _Atomic uint64_t last_end_ns; // of the latest window that has closed
};
extern struct window_flags window_flags __attribute__((visibility("hidden")));

static inline bool windows_is_open(void) {
    return atomic_load_explicit(&window_flags.open, memory_order_relaxed);
}

// Whether a window has been open at any time since then.
static inline bool windows_open_since(uint64_t time_ns) {
    return atomic_load(&window_flags.open) || atomic_load(&window_flags.last_end_ns) > time_ns;
}

// Once, as CUDA starts. A rank that is not `chosen` only watches.
void windows_start(bool chosen);
// Whether the settings name any window, apart from what the job may ask for by itself.
bool windows_are_planned(void);

// The job's threads. A range may begin before CUDA starts.
void windows_profiler(bool started);
void windows_range(bool entered);
// GPU work went by while the window was uncovered.
void windows_missed_work(void);

// Ends the current step, and fills in the record's number, times and flags. False if it could not.
bool windows_end_step(struct record_step *step);

// The control thread. Applies the clock; returns when it next needs to.
uint64_t windows_tick(void);

// The last time at which a window was open or about to be; 0 for never, NEVER for now.
uint64_t windows_last_wanted_ns(void);

// CUPTI is recording, or never will.
void windows_cupti_on(void);
void windows_cupti_failed(void);
// True if CUPTI may stop: no window has wanted it after `time_ns`.
bool windows_cupti_off(uint64_t time_ns);

// Closes any open window, and opens no more.
void windows_finish(void);
// Marks the last window as having lost GPU work that had not finished.
void windows_mark_undrained(void);

#endif
