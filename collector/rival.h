// Another profiler in the process, as its calls to CUPTI show it. CUPTI serves one client at a
// time, and the job's own comes first: we let go before its call goes through, and take CUPTI back
// once it is done.
#ifndef GPUSHIM_COLLECTOR_RIVAL_H
#define GPUSHIM_COLLECTOR_RIVAL_H

#include <stdbool.h>
#include <stdint.h>

// The job's threads: rival_enter, the real function, what that did if it succeeded, rival_leave.
// `claims` is false for a call that can do us no harm. False for our own calls, and nested ones.
bool rival_enter(bool claims);
void rival_subscribed(bool subscribed);
void rival_enabled(unsigned activity_kind, bool enabled);
void rival_set_clock(void *callback);
void rival_set_buffers(void *lend, void *take_back);
void rival_flushed(void);
void rival_finalized(void);
void rival_leave(void);

// The rest is for the control thread.

// Whether it is using CUPTI, or may be about to; and when it last called.
bool rival_is_active(void);
uint64_t rival_last_call_ns(void);

// Announces that we use CUPTI, so that its calls wait for us. False if it is active.
bool rival_keep_out(void);
void rival_let_in(void);

// What it has left set up in CUPTI, and counts on if it comes back. `attached` is forgotten when
// taken: whoever takes it finalizes.
bool rival_take_attached(void);
struct rival_callbacks {
    void *clock, *lend, *take_back;
};
struct rival_callbacks rival_callbacks(void);

#endif
