// Each used device's memory in use, by all processes and by this one, from NVML, which needs no
// CUDA context. Its calls can block for long, so a thread of its own makes them. It also
// reads the sensors. Without NVML nothing is known.
#ifndef GPUSHIM_COLLECTOR_NVML_H
#define GPUSHIM_COLLECTOR_NVML_H

#include <stdint.h>

// The thread that starts the collector, before CUPTI can attach. It waits a while for NVML.
void nvml_start(void);
// The control thread.
void nvml_stop(uint64_t deadline_ns);

// 0 where unknown.
struct nvml_reading {
    uint64_t used_bytes, process_bytes;
};

// Any thread. The latest reading; the second only if the device's live CUDA allocations came to so
// much throughout it.
struct nvml_reading nvml_latest(uint16_t device);
struct nvml_reading nvml_reading_at(uint16_t device, uint64_t live_bytes);

// Any thread: `state.blind` has ended.
void nvml_wake(void);

#endif
