// The CUPTI calls that switch recording on and off. attachment.c says when each is safe.
// The control thread only. Each warns and returns false on failure.
#ifndef GPUSHIM_COLLECTOR_CUPTI_SESSION_H
#define GPUSHIM_COLLECTOR_CUPTI_SESSION_H

#include <cupti_callbacks.h>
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

// The first is for when finalizing follows behind the same gate, the second for when it does not.
bool cupti_session_disable(void);
bool cupti_session_rest(void);

// A plain flush delivers the buffers whose work has finished, and closes the others to new
// records. A forced one delivers everything, with no times for unfinished work.
bool cupti_session_flush(bool forced);
uint64_t cupti_session_flush_count(void);

// Not where graphs could fault, nor when we are embedded and cannot know. Ask again behind the
// gate.
bool cupti_session_may_finalize(void);
bool cupti_session_finalize(void);

// Any thread. Whether we have used CUPTI since it was last finalized, by us or by another.
bool cupti_session_is_attached(void);
void cupti_session_note_finalized(void);

// Any thread. Whether it is attached for us, or ever has been while there were graphs.
bool cupti_session_may_have_altered_graphs(void);

#endif
