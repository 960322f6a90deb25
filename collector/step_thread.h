// The step thread. It merges the job's events, runs the detector on them, writes a record of each
// step, and drives the plans. It waits for neither CUDA nor a disk.
#ifndef GPUSHIM_COLLECTOR_STEP_THREAD_H
#define GPUSHIM_COLLECTOR_STEP_THREAD_H

#include <stdbool.h>
#include <stdint.h>

// `start_ns` is when step 0 began, if the job gives the edges.
bool step_thread_start(uint64_t start_ns);

// The control thread. Both deal with every event so far; the second then ends all plans, and the
// thread.
void step_thread_catch_up(uint64_t deadline_ns);
void step_thread_finish(uint64_t deadline_ns);

#endif
