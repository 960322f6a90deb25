// The flush thread: it empties the rings into the trace, on time and as they fill, and samples
// memory. The requests are safe in a signal handler.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_FLUSH_H
#define GPUSHIM_COLLECTOR_OUTPUT_FLUSH_H

#include "trace/format/schema.h"

bool flush_start(void);

// Samples memory now, so that no later sample has a peak from before.
void flush_sample(uint64_t deadline_ns);

// Returns once the rings are in the file. False at the deadline.
bool flush_save(uint64_t deadline_ns);
// The trace's first file as of then, or NULL.
const char *flush_saved_path(void);

// Writes what is left and the end of the trace, then nothing more. False at the deadline.
bool flush_end(enum end_reason reason, uint64_t deadline_ns);

// Undoes one flush_end: the process goes on after all.
void flush_resume(void);

#endif
