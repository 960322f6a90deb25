// GPUSHIM_THEN and GPUSHIM_EXPORT: queues what is to be done with a saved window, and has it done
// outside the job. With neither setting it starts nothing.
#ifndef GPUSHIM_COLLECTOR_OUTSIDE_AFTER_H
#define GPUSHIM_COLLECTOR_OUTSIDE_AFTER_H

#include "trace/format/schema.h"

// Once, on a thread of the job, after the settings are read. It copies the environment.
void after_prepare(char *const *environment);

// The disk thread, once for each window, when it is safely in the file. Returns at once.
void after_window(const struct record_window *window, const char *trace_path);

// The disk thread, after the trace's end. Waits until what is left has been started, which takes
// about a millisecond and is given up after half a second, but never for it to finish.
void after_exit(const char *trace_path);

// The flush thread, before an exec, which may fail. The same, but with no export of the whole.
void after_exec(void);

#endif
