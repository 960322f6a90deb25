// The CUPTI calls that switch recording on and off. attachment.c says when each is safe.
// The control thread only. Each warns and returns false on failure.
#ifndef GPUSHIM_COLLECTOR_CUPTI_SESSION_H
#define GPUSHIM_COLLECTOR_CUPTI_SESSION_H

#include <stdbool.h>

// `fresh` for the first time since CUPTI was loaded, finalized or lent.
bool cupti_session_enable(bool fresh);
bool cupti_session_disable(void);

// A plain flush delivers the buffers whose work has finished, and closes the others to new
// records. A forced one delivers everything, with no times for unfinished work.
bool cupti_session_flush(bool forced);

// A graph that has run under CUPTI can fault, and so end the job, when it is launched after
// cuptiFinalize. So in a job with graphs CUPTI is only ever disabled. Ask again behind the gate.
bool cupti_session_may_finalize(void);
bool cupti_session_finalize(void);

#endif
