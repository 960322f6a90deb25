// The CUPTI calls that switch recording on and off. attachment.c says when each is safe.
// The control thread only. Each warns and returns false on failure.
#ifndef GPUSHIM_COLLECTOR_CUPTI_SESSION_H
#define GPUSHIM_COLLECTOR_CUPTI_SESSION_H

#include <cupti_callbacks.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct cupti_listener {
    CUpti_CallbackFunc callback;
    const CUpti_CallbackId *ids; // of the driver's functions
    size_t count;
};

// Before the collector starts: in place of the one that only lends correlation ids to the hooks.
void cupti_session_listen_with(struct cupti_listener other);

// `fresh` for the first time since CUPTI was loaded, finalized or lent.
bool cupti_session_enable(bool fresh);
bool cupti_session_disable(void);

// A plain flush delivers the buffers whose work has finished, and closes the others to new
// records. A forced one delivers everything, with no times for unfinished work.
bool cupti_session_flush(bool forced);
uint64_t cupti_session_flush_count(void);

// A graph that has run under a disabled CUPTI faults, and so ends the job, when it is launched
// after cuptiFinalize. So in a job with graphs CUPTI is only ever disabled, as it is when we are
// embedded and cannot know. Ask again behind the gate.
bool cupti_session_may_finalize(void);
bool cupti_session_finalize(void);

// Any thread. Whether we have used CUPTI since it was last finalized, by us or by another.
extern atomic_bool cupti_session_was_used;

#endif
