// The types and shapes of an operator's inputs, as a range's `detail`. The job's threads.
#ifndef GPUSHIM_COLLECTOR_TORCH_INPUTS_H
#define GPUSHIM_COLLECTOR_TORCH_INPUTS_H

#include "collector/torch/work.h"

// An id in the name table. 0 for no inputs, and for new ones once a job has had too many, which is
// counted.
uint32_t inputs_describe(struct work *work, struct torch_values inputs);

#endif
