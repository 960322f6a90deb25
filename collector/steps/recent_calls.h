// The last few thousand calls, to be written if they turn out to matter.
// The step thread only, except where it says otherwise.
#ifndef GPUSHIM_COLLECTOR_STEPS_RECENT_CALLS_H
#define GPUSHIM_COLLECTOR_STEPS_RECENT_CALLS_H

#include "collector/steps/events.h"

void recent_calls_keep(const struct event *event);

// Writes the unrecorded ones up to a time, once each. Returns when the first of them began, or 0.
uint64_t recent_calls_write(uint64_t until_ns);

// Gives the last ones up to a time, recorded or not, and returns how many.
size_t recent_calls_copy(uint64_t until_ns, struct record_recent *rows, size_t most);

// Any thread. When the last call returned that was progress: any but an allocation or a free. And
// the first such since recent_calls_mark, or 0.
uint64_t recent_calls_last_ns(void);
uint64_t recent_calls_first_since_mark_ns(void);
void recent_calls_mark(void);

#endif
