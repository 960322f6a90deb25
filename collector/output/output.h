// Gathers records into chunks and chunks into segments, and hands them to the disk thread.
// The flush thread only.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_OUTPUT_H
#define GPUSHIM_COLLECTOR_OUTPUT_OUTPUT_H

#include "trace/format/schema.h"

// Begins the first segment. False without memory.
bool output_start(void);

void output_add(unsigned kind, const void *record);

// Adds the listings that wait. If a job is waiting for one, it is then on disk.
void output_add_listings(void);
// The same for dumps, which are sent on at once.
void output_add_dumps(void);

// Tells the trace, and its files' names, that `identity` has changed.
void output_rank_changed(void);

// Sends on all that has been added.
void output_commit(void);
// Writes only what cannot wait for the next commit, such as GPU work from before the last one.
void output_commit_urgent(void);

// Commits, marks the trace as complete, and waits until that is on disk. If more is added, as
// after an exec that failed, the mark no longer counts.
void output_end(enum end_reason reason);

// Makes the next commit write something, so that a mark of the end stops being the last chunk.
void output_resume(void);

#endif
