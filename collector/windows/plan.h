// One plan: some steps, some steps of one stage, or some times. It says when it needs tracing, and
// writes its windows. Under the plans' lock.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_PLAN_H
#define GPUSHIM_COLLECTOR_WINDOWS_PLAN_H

#include "collector/windows/pace.h"
#include "collector/windows/window_log.h"

enum plan_kind { PLAN_NONE, PLAN_STEPS, PLAN_STAGE, PLAN_TIME };

struct plan {
    enum plan_kind kind;
    enum window_cause cause;
    unsigned record;
    uint64_t request;
    char label[SETTING_WORD_BYTES];
    // Step numbers, or times since CUDA started. For a stage, numbers among the steps of that
    // stage.
    struct spans spans;
    enum stage stage;

    // The rest starts as zero, but for `waiting_since_ns`.
    uint64_t waiting_since_ns; // when it was made, or last saw a step that it had use for
    uint64_t ready_ns;         // when tracing was first ready for it
    uint64_t stage_steps, other_steps_ns; // the second counts from its stage's last step
    uint64_t patience_ns;                 // for a stage that has proved rare
    uint64_t done_below;                  // no step or time before this one is wanted any more
    struct record_window window;
    bool is_open, piece_is_open;
};

// Whether the plan will take the step into a window.
bool plan_takes(const struct plan *plan, const struct record_step *step);
void plan_add_step(struct plan *plan, const struct record_step *step);

// Opens and closes what the clock says.
void plan_tick(struct plan *plan, const struct pace *pace, uint64_t now_ns);

bool plan_needs_tracing(const struct plan *plan, const struct pace *pace, uint64_t now_ns);

// The next step that it wants by number, or SPAN_FOREVER.
uint64_t plan_next_step(const struct plan *plan, uint64_t from);

// Closes its open window with these flags. A request's plan ends there; one from the settings goes
// on with its later windows. Returns whether it had anything to close or end.
bool plan_stop(struct plan *plan, uint8_t flags);

// Gives up the next window of steps, which has not opened.
void plan_skip_window(struct plan *plan, const struct pace *pace);

// For WINDOW_LAST: whether another plan of the same request is still alive. In plans.c.
bool plans_has_sibling(const struct plan *plan);

#endif
