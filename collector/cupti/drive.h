// GPUSHIM_DRIVE: starts and stops an outside profiler with our windows, in place of CUPTI.
// The control thread only.
#ifndef GPUSHIM_COLLECTOR_CUPTI_DRIVE_H
#define GPUSHIM_COLLECTOR_CUPTI_DRIVE_H

#include <stdint.h>

// Does what is due, and returns when it next needs to be called.
uint64_t drive_tick(void);
void drive_finish(void);

#endif
