// The watch thread. It notices when the job stops making progress and when it goes on, and makes
// the dumps. It calls no CUDA function, and takes no lock that the job may hold. The requests are
// for any thread, and safe in a signal handler.
#ifndef GPUSHIM_COLLECTOR_HANG_WATCH_H
#define GPUSHIM_COLLECTOR_HANG_WATCH_H

#include <stdbool.h>
#include <stdint.h>

bool watch_start(void);

// These return once the dump is in the file, or false at the deadline.
bool watch_save_dump(uint64_t deadline_ns);
bool watch_save_error(uint64_t deadline_ns);

// How long there has been no progress, if that is past GPUSHIM_HANG with work outstanding; else 0.
uint64_t watch_stalled_ns(void);

// The process is ending, and the step thread has. A stall is over if the job ends well, with
// nothing outstanding; a job that fails has given up on it.
void watch_note_exit(int status);
void watch_finish(void);

#endif
