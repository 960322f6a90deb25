// Compares the size of each step with that of the one before, kernel by kernel: grids of different
// kernels can't be compared. It belongs to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_GROWTH_H
#define GPUSHIM_COMMON_DETECTOR_GROWTH_H

#include "trace/common/detector_history.h"

enum { GROWTH_SLOTS = 1024 };

enum growth {
    GROWTH_UNKNOWN, // no step came before
    GROWTH_NONE,
    GROWTH_UP,
    GROWTH_DOWN,
    GROWTH_FAR_DOWN,
    GROWTH_TO_GRAPH, // it replays what the one before launched one by one
};

struct grid_sizes {
    uint32_t symbol, launches;
    uint64_t step;                  // the last one that launched it, from 1
    uint64_t blocks, blocks_before; // the step's sum, and the mean of the one before or 0
};

struct growth_meter {
    uint64_t steps;
    uint64_t launches, graphs, launches_before, graphs_before;
    uint32_t used_count;
    uint16_t used[GROWTH_SLOTS];
    struct grid_sizes slots[GROWTH_SLOTS];
};

void growth_add(struct growth_meter *meter, const struct entry *launch);

// What was added since the last step ended is in no step.
void growth_forget_step(struct growth_meter *meter);
enum growth growth_end_step(struct growth_meter *meter);

#endif
