// The control thread. It owns CUPTI and the clock's part in windows, prints our messages, and
// never waits for a disk. The requests are safe in a signal handler; each is false at its deadline.
#ifndef GPUSHIM_COLLECTOR_CONTROL_H
#define GPUSHIM_COLLECTOR_CONTROL_H

#include <stdbool.h>
#include <stdint.h>

// `exit_handler` is registered with atexit once CUPTI has first attached, to run before CUPTI's
// own.
bool control_start(void (*exit_handler)(void));

// Its first round attaches CUPTI if a window is open from the start. The wait is short.
void control_wait_for_first_round(void);

// Gets the records of the GPU work so far into the rings.
bool control_collect(uint64_t deadline_ns);

// Has CUPTI deliver the work that has ended. False only if it has nothing more to deliver.
bool control_flush_cupti(uint64_t deadline_ns);

// Lets go of CUPTI if another profiler wants it, or notes that it is free again.
void control_meet_rival(uint64_t deadline_ns);

// Closes the window, collects, and ends all our calls to CUDA, CUPTI and NVML.
bool control_finish(uint64_t deadline_ns);

// From the flush thread: the job has no thread left, so ours must end the process as libc would.
void control_end_process(void);
bool control_is_ending_process(void);

#endif
