// Gets what has been recorded so far into the file, for a thread of the job that waits for that.
// Only while the collector runs. Each is false at its deadline.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_SAVING_H
#define GPUSHIM_COLLECTOR_OUTPUT_SAVING_H

#include <stdbool.h>

// Parts the peaks of memory before this moment from those after it.
void saving_sample(void);

// Does that, and brings the steps and the GPU work that has been launched into the rings.
bool saving_gather(void);

// Writes the rings out. Also false if the trace can no longer be written.
bool saving_write(void);

#endif
