// The last few thousand calls that were only watched, to be written if they turn out to matter.
// The step thread only.
#ifndef GPUSHIM_COLLECTOR_RECENT_CALLS_H
#define GPUSHIM_COLLECTOR_RECENT_CALLS_H

#include "collector/events.h"

void recent_calls_keep(const struct event *event);

// Writes those up to a time, once each. Returns when the first of them began, or 0 for none.
uint64_t recent_calls_write(uint64_t until_ns);

#endif
