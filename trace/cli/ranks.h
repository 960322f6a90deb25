// What `ranks` shares with the commands that name a straggler or need one clock. Main thread.
#ifndef GPUSHIM_CLI_RANKS_H
#define GPUSHIM_CLI_RANKS_H

#include "trace/analysis/ranks.h"
#include "trace/cli/reading.h"

// Reads all processes afresh, and leaves the reading's notes as they were.
void ranks_survey(struct ranks *ranks, const struct reading *reading);

// From then on, the run's traces give wall times on one clock. It notes the error.
void ranks_align(struct reading *reading);

#endif
