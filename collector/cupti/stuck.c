#include "collector/cupti/stuck.h"

#include "collector/cupti/buffers.h"
#include "collector/cupti/quiet.h"
#include "collector/cupti/session.h"
#include "collector/log.h"
#include "collector/state.h"

#define PATIENCE_NS SECOND
#define HOLD_NS (10 * MILLISECOND)
enum { PATIENCE_FLUSHES = 4 };

static struct {
    uint64_t number, due_ns, due_flushes;
    bool is_searching;
} oldest;

void stuck_end_search(void) {
    if (!oldest.is_searching)
        return;
    oldest.is_searching = false;
    quiet_abandon();
    gate_set_holds_futile(false);
}

static void follow_oldest(void) {
    uint64_t number = cupti_buffers_oldest();
    if (number == oldest.number)
        return;
    // It was only waiting for a long kernel.
    stuck_end_search();
    oldest.number = number;
    oldest.due_ns = clock_now_ns() + PATIENCE_NS;
    oldest.due_flushes = cupti_session_flush_count() + PATIENCE_FLUSHES;
}

// Embedded, no call stops at the gate, so there is no such moment.
uint64_t stuck_free_buffers(void) {
    follow_oldest();
    if (!oldest.number || state.embedded || !quiet_is_provable() ||
        cupti_session_flush_count() < oldest.due_flushes)
        return NEVER;
    uint64_t retry_ns = oldest.due_ns;
    if (clock_now_ns() < oldest.due_ns)
        return retry_ns;
    oldest.is_searching = !quiet_try(HOLD_NS, &retry_ns);
    if (oldest.is_searching)
        return retry_ns;
    cupti_session_flush(false);
    cupti_session_flush(false);
    bool is_stuck = cupti_buffers_oldest() == oldest.number;
    if (is_stuck)
        cupti_session_flush(true);
    gate_open();
    if (is_stuck)
        log_print(LOG_DEBUG, "CUPTI kept a buffer on an idle GPU, and was made to give it up");
    oldest.due_ns = NEVER;
    return 0;
}
