// What `ranks` lends to the commands that need one clock. Main thread.
#ifndef GPUSHIM_CLI_RANKS_H
#define GPUSHIM_CLI_RANKS_H

#include "trace/cli/reading.h"

// From then on, the run's traces give wall times on one clock. It notes the error.
void ranks_align(struct reading *reading);

#endif
