// Each used device's memory in use, by all processes, from NVML, which needs no CUDA context. Its
// calls can block for long, so a thread of its own makes them. Without NVML nothing is known.
#ifndef GPUSHIM_COLLECTOR_NVML_H
#define GPUSHIM_COLLECTOR_NVML_H

#include <stdint.h>

// The control thread.
void nvml_start(void);
void nvml_stop(uint64_t deadline_ns);

// The latest reading, or 0. Any thread.
uint64_t nvml_used_bytes(int ordinal);

#endif
