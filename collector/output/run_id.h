// Makes the id that the processes of one launch share, and no two launches do, without any of
// them talking to another.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_RUN_ID_H
#define GPUSHIM_COLLECTOR_OUTPUT_RUN_ID_H

#include <stdbool.h>
#include <stddef.h>

// On a thread of the job, once the rank is known.
void run_id_read(char *const *environment, bool on_one_host);

// On a thread with private descriptors that may wait for the disk.
void run_id_make(char *out, size_t size);

#endif
