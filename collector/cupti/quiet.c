// The search has two parts. First, with the job running freely, an event marks the work that each
// context has queued, and we see how long that takes to finish. Only if it does finish, and soon
// enough, is the job held back until a second mark has too. A kernel that never ends thus costs
// the job nothing.
#include "collector/cupti/quiet.h"

#include "collector/cuda/driver.h"
#include "collector/cuda/marks.h"
#include "collector/log.h"

#define SLACK_NS (10 * MILLISECOND)
#define WATCH_PERIOD_NS (20 * MILLISECOND)
#define LEAST_BACKOFF_NS (5 * MILLISECOND)
#define MOST_BACKOFF_NS (5 * SECOND)

enum progress { FINISHED, UNFINISHED, UNKNOWN };

static struct marks marks;
static uint64_t backoff_ns, resume_ns;

bool quiet_is_provable(void) {
    return driver.cuCtxRecordEvent != NULL;
}

static bool set_marks(void) {
    return marks_set(&marks) == CUDA_SUCCESS;
}

static enum progress check_marks(void) {
    CUresult result = marks_check(&marks);
    return result == CUDA_SUCCESS           ? FINISHED
           : result == CUDA_ERROR_NOT_READY ? UNFINISHED
                                            : UNKNOWN;
}

static bool drain_behind_gate(uint64_t hold_ns) {
    uint64_t deadline_ns = clock_now_ns() + hold_ns;
    if (!gate_close(PASSAGE_ALL, deadline_ns) || !set_marks())
        return false;
    enum progress progress;
    while ((progress = check_marks()) == UNFINISHED && clock_now_ns() < deadline_ns)
        bell_sleep(20 * MICROSECOND);
    return progress == FINISHED && gate_is_tight();
}

static void back_off(void) {
    backoff_ns = backoff_ns ? clock_earlier(backoff_ns * 3 / 2, MOST_BACKOFF_NS) : LEAST_BACKOFF_NS;
    resume_ns = clock_now_ns() + backoff_ns;
}

// Called with PASSAGE_STRUCTURE closed.
static bool advance(uint64_t hold_ns) {
    enum progress progress = marks.set_ns || set_marks() ? check_marks() : UNKNOWN;
    uint64_t lag_ns = clock_now_ns() - marks.set_ns;
    if (progress == FINISHED || lag_ns > GATE_WAIT_NS)
        gate_set_holds_futile(progress != FINISHED);
    if (progress == UNFINISHED) {
        resume_ns = clock_now_ns() + clock_earlier(lag_ns / 8 + 100 * MICROSECOND, WATCH_PERIOD_NS);
        return false;
    }
    bool worth_holding = progress == FINISHED && (lag_ns <= hold_ns || gate_is_held_for_window());
    bool quiet = worth_holding && drain_behind_gate(clock_earlier(2 * lag_ns + SLACK_NS, hold_ns));
    marks_clear(&marks);
    if (quiet)
        backoff_ns = 0;
    else
        back_off();
    return quiet;
}

bool quiet_hold_structure(void) {
    return !contexts_capturing() && gate_close(PASSAGE_STRUCTURE, 0) && !contexts_capturing();
}

bool quiet_try(uint64_t hold_ns, uint64_t *retry_ns) {
    // A window that holds the job back cuts short the rest after an earlier try.
    static bool was_held;
    bool held = gate_is_held_for_window();
    if (held && !was_held)
        backoff_ns = resume_ns = 0;
    was_held = held;
    if (clock_now_ns() >= resume_ns) {
        if (!quiet_hold_structure())
            resume_ns = clock_now_ns() + MILLISECOND;
        else if (advance(hold_ns))
            return true;
        gate_open();
    }
    *retry_ns = resume_ns;
    return false;
}

void quiet_abandon(void) {
    backoff_ns = resume_ns = 0;
    if (!marks.set_ns)
        return;
    // Otherwise the marks stay for the next search, which will only think the GPU slow at first.
    if (quiet_hold_structure())
        marks_clear(&marks);
    gate_open();
}

uint64_t quiet_rest(void) {
    if (gate_holds_are_futile() && quiet_is_provable() && !state.embedded) {
        if (quiet_hold_structure() && (marks.set_ns || set_marks()) && check_marks() == FINISHED)
            gate_set_holds_futile(false);
        gate_open();
        if (gate_holds_are_futile())
            return clock_now_ns() + WATCH_PERIOD_NS;
        log_print(LOG_DEBUG, "the GPU has caught up");
    }
    quiet_abandon();
    return NEVER;
}
