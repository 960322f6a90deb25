// Samples memory: CUDA's and the framework's totals, each device's use, and the process's resident
// size. The flush thread only.
#ifndef GPUSHIM_COLLECTOR_SAMPLER_H
#define GPUSHIM_COLLECTOR_SAMPLER_H

#include <stdbool.h>

// Unless `every_device`, only those are written on which something has changed.
void sampler_take(bool every_device);

#endif
