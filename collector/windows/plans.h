// Windows of steps, of stages and on request. Steps are told only after they have ended, so a plan
// has tracing switched on ahead of time, and then cuts its windows out of what was recorded.
// The step thread drives them; any of our threads may call the functions here.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_PLANS_H
#define GPUSHIM_COLLECTOR_WINDOWS_PLANS_H

#include "trace/common/settings.h"
#include "trace/format/schema.h"

// With no steps, stages or times, it traces from now until it is stopped. Relative spans count
// from the first step or moment that can still be traced whole.
struct plan_request {
    uint64_t id;
    struct spans steps, time;
    struct stage_window stages[STAGE_LIMIT];
    unsigned record; // RECORDS_*, on top of which nothing else is recorded while it alone traces
    char label[SETTING_WORD_BYTES];
};

// NULL if it is taken on, else why not, as a constant string. Each window that it leads to carries
// its id, and the last has WINDOW_LAST, even if it is empty.
const char *plans_submit(const struct plan_request *request);

// Closes every open window, and drops the requests and the windows that tracing is already on for.
// Returns how many windows and requests that was.
unsigned plans_stop(void);

struct plans_status {
    uint64_t steps;        // told so far
    uint64_t last_step_ns; // when the latest of them ended
    uint64_t typical_ns;   // the median length of the recent ones, or 0
    enum step_source source;
    enum stage stage;
    bool tracing, waiting; // a window is open; one is still to come
};
struct plans_status plans_status(void);

// As CUDA starts: makes the plans that the settings ask for, if this rank is `chosen`. Returns what
// they need traced from the start, as for windows_trace_for_plans.
unsigned plans_start(bool chosen);
// Our threads: the rank has turned out to be another. Requests go on either way.
void plans_choose(bool chosen);

// The step thread. A step first gets its flags, and is added once its record has been written.
void plans_judge_step(struct record_step *step);
void plans_add_step(const struct record_step *step);
// Returns when it next needs to be called. `busy` if the job has launched since the last call.
uint64_t plans_tick(bool busy);
void plans_finish(void);

#endif
