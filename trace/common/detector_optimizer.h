// Steps by optimizer kernels: each burst of them that follows a backward pass ends one, or where
// several optimizers take turns, the last one's does. It belongs
// to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_OPTIMIZER_H
#define GPUSHIM_COMMON_DETECTOR_OPTIMIZER_H

#include "trace/common/detector_outline.h"
#include "trace/common/detector_steps.h"

enum { OPTIMIZER_BURSTS = 64, OPTIMIZERS = 4 };

struct burst {
    uint64_t anchor; // its last kernel
    uint64_t blocks; // its largest grid, which follows from the parameters, and so tells optimizers
                     // apart
};

struct optimizer {
    struct burst bursts[OPTIMIZER_BURSTS]; // those that are in no step yet
    uint64_t inner_blocks[OPTIMIZERS]; // of the optimizers that another follows in the same step
    uint32_t inner_count;
    uint32_t count;
    uint32_t patience;                // so many bursts may pass before a better source is given up
    uint64_t kernels, kernels_before; // in the last burst, and in the one before
    uint64_t last_place, last_ns;     // of the last update
    uint64_t backward_ns;
    uint8_t thread;
    bool names_backward, worked, learnt;
    struct outline outline;
};

// Takes the newest entry, a launch. True if it begins a burst.
bool optimizer_feed(struct optimizer *optimizer, const struct history *history);

// Ends the steps that can be told. `quiet_ns` is how long nothing has come.
void optimizer_settle(struct optimizer *optimizer, struct steps *steps, struct survey *scratch,
                      uint64_t quiet_ns);

// A better source has made a step of the bursts so far.
void optimizer_yield(struct optimizer *optimizer);

#endif
