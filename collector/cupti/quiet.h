// Finds a moment when the gate is closed, no capture is under way and the GPU is idle, without
// ever synchronising: a running kernel may be waiting for the host or for another rank.
// The control thread only.
#ifndef GPUSHIM_COLLECTOR_CUPTI_QUIET_H
#define GPUSHIM_COLLECTOR_CUPTI_QUIET_H

#include "collector/calls/gate.h"

// While a window waits, the job may be held for as long as the GPU is still busy with its queue.
#define QUIET_LONGEST_HOLD_NS (GATE_WAIT_NS * 3 / 4)

// False under a driver that cannot say whether a context is idle. The moment then exists only
// before the job has a context.
bool quiet_is_provable(void);

// Closes PASSAGE_STRUCTURE without waiting. True if no such call and no capture is under way. The
// caller calls gate_open either way.
bool quiet_hold_structure(void);

// One step of the search, which holds the job back for at most `hold_ns`. On true the caller acts
// and then calls gate_open; on false it tries again at *retry_ns.
bool quiet_try(uint64_t hold_ns, uint64_t *retry_ns);

// Gives up a search that is under way.
void quiet_abandon(void);

// For when no moment is needed: gives up too, unless a kernel that ran on and on has yet to be
// seen to end. Returns when to call again.
uint64_t quiet_rest(void);

#endif
