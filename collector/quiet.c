// The search has two parts. First, with the job running freely, an event marks the work that each
// context has queued, and we see how long that takes to finish. Only if it does finish, and soon
// enough, is the job held back until a second mark has too. A kernel that never ends thus costs
// the job nothing.
#include "collector/quiet.h"

#include "collector/contexts.h"
#include "collector/driver.h"
#include "collector/log.h"

#define SLACK_NS (10 * MILLISECOND)
#define WATCH_PERIOD_NS (20 * MILLISECOND)
#define LEAST_BACKOFF_NS (5 * MILLISECOND)
#define MOST_BACKOFF_NS (5 * SECOND)

enum progress { FINISHED, UNFINISHED, UNKNOWN };

static struct mark {
    CUevent event;
    uint32_t life;
} marks[CONTEXTS_LIMIT];
static uint64_t marked_ns; // 0 while there are no marks
static uint64_t backoff_ns, resume_ns;

bool quiet_is_provable(void) {
    return driver.cuCtxRecordEvent != NULL;
}

// The event went with its context if that has been destroyed.
static bool mark_exists(int slot) {
    uint32_t life;
    return marks[slot].event && contexts_at(slot, &life) && life == marks[slot].life;
}

static void clear_marks(void) {
    for (int i = 0; i < CONTEXTS_LIMIT; i++) {
        if (mark_exists(i))
            driver.cuEventDestroy(marks[i].event);
        marks[i].event = NULL;
    }
    marked_ns = 0;
}

static bool mark_context(CUcontext context, struct mark *mark) {
    if (!quiet_is_provable() || driver.cuCtxSetCurrent(context) != CUDA_SUCCESS)
        return false;
    bool marked = driver.cuEventCreate(&mark->event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
                  driver.cuCtxRecordEvent(context, mark->event) == CUDA_SUCCESS;
    driver.cuCtxSetCurrent(NULL);
    return marked;
}

static bool set_marks(void) {
    clear_marks();
    marked_ns = clock_now_ns();
    for (int i = 0; i < CONTEXTS_LIMIT; i++) {
        CUcontext context = contexts_at(i, &marks[i].life);
        if (context && !mark_context(context, &marks[i]))
            return false;
    }
    return contexts_all_known();
}

static enum progress check_marks(void) {
    for (int i = 0; i < CONTEXTS_LIMIT; i++) {
        CUresult result = mark_exists(i) ? driver.cuEventQuery(marks[i].event) : CUDA_SUCCESS;
        if (result != CUDA_SUCCESS)
            return result == CUDA_ERROR_NOT_READY ? UNFINISHED : UNKNOWN;
    }
    return FINISHED;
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
    enum progress progress = marked_ns || set_marks() ? check_marks() : UNKNOWN;
    uint64_t lag_ns = clock_now_ns() - marked_ns;
    if (progress == FINISHED || lag_ns > GATE_WAIT_NS)
        gate_set_holds_futile(progress != FINISHED);
    if (progress == UNFINISHED) {
        resume_ns = clock_now_ns() + clock_earlier(lag_ns / 8 + 100 * MICROSECOND, WATCH_PERIOD_NS);
        return false;
    }
    bool worth_holding = progress == FINISHED && (lag_ns <= hold_ns || gate_is_held_for_window());
    bool quiet = worth_holding && drain_behind_gate(clock_earlier(2 * lag_ns + SLACK_NS, hold_ns));
    clear_marks();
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
    if (!marked_ns)
        return;
    // Otherwise the marks stay for the next search, which will only think the GPU slow at first.
    if (quiet_hold_structure())
        clear_marks();
    gate_open();
}

uint64_t quiet_rest(void) {
    if (gate_holds_are_futile() && quiet_is_provable()) {
        if (quiet_hold_structure() && (marked_ns || set_marks()) && check_marks() == FINISHED)
            gate_set_holds_futile(false);
        gate_open();
        if (gate_holds_are_futile())
            return clock_now_ns() + WATCH_PERIOD_NS;
        log_print(LOG_DEBUG, "the GPU has caught up");
    }
    quiet_abandon();
    return NEVER;
}
