// Theoretical occupancy: how many of a multiprocessor's threads a launch could keep resident, given
// its block's size, registers and shared memory. It takes the grid to be large enough, and all of
// the shared memory to be on offer. Any thread.
#ifndef GPUSHIM_ANALYSIS_OCCUPANCY_H
#define GPUSHIM_ANALYSIS_OCCUPANCY_H

#include "trace/model/catalog.h"

// In thousandths of a percent. Unknown if the trace lacks the device's limits or the launch's
// needs, or if by those it could not have run.
struct maybe occupancy_of(const struct catalog *catalog, const struct record_kernel *kernel);

#endif
