// Learns the process's rank and its place while it runs: from the title that a server gives its
// workers, or else from NCCL's communicators. The flush thread only.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_LATE_RANK_H
#define GPUSHIM_COLLECTOR_OUTPUT_LATE_RANK_H

#include <stdbool.h>

// Brings `identity` up to date, and returns whether it has changed. Unless `thoroughly`, it does
// nothing while there is no new communicator.
bool late_rank_learn(bool thoroughly);

#endif
