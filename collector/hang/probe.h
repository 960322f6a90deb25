// Whether the GPU still has work of the job's. A stuck job may hold the driver's locks, so the
// calls are made by a thread that does nothing else, and that nobody waits long for.
#ifndef GPUSHIM_COLLECTOR_HANG_PROBE_H
#define GPUSHIM_COLLECTOR_HANG_PROBE_H

#include <stdint.h>

// The watch thread. Gives DUMP_GPU_BUSY, DUMP_GPU_IDLE or DUMP_DRIVER_BLOCKED, or 0 if it cannot be
// told, as during a capture. Calls with one `since_ns` ask about the same work.
unsigned probe_look(uint64_t since_ns);

// Any thread, before CUDA takes itself apart. Later looks give the last answer.
void probe_stop(void);

#endif
