// Obeys `gpushim start`, `stop` and `status`, on a thread of its own that looks for their requests
// in the output folder. A folder that does not respond holds up nothing else.
#ifndef GPUSHIM_COLLECTOR_OUTSIDE_LISTENER_H
#define GPUSHIM_COLLECTOR_OUTSIDE_LISTENER_H

#include "trace/format/schema.h"

// Once, when the identity is complete and plans can be submitted. A failure gives a warning.
void listener_start(void);

// The disk thread, once for each window that is safely in the file. Returns at once.
void listener_window_saved(const struct record_window *window);

#endif
