// The step thread. It merges the job's events, runs the detector on them, writes a record of each
// step, and drives the plans. It waits for neither CUDA nor a disk.
#ifndef GPUSHIM_COLLECTOR_STEPS_STEP_THREAD_H
#define GPUSHIM_COLLECTOR_STEPS_STEP_THREAD_H

#include "trace/format/schema.h"

// `start_ns` is when step 0 began, if the job gives the edges.
bool step_thread_start(uint64_t start_ns);

// Our other threads. Both deal with every event so far; the second then ends all plans, and the
// thread.
void step_thread_catch_up(uint64_t deadline_ns);
void step_thread_finish(uint64_t deadline_ns);

// The job's threads. Deals with every event so far, and writes the steps and peaks that are known.
void step_thread_hand_in(uint64_t deadline_ns);

// The watch thread. Gives the last calls, which stay until it asks again; none at the deadline.
size_t step_thread_last_calls(const struct record_recent **calls, uint64_t deadline_ns);

#endif
