// The backward pass: gives each running node its origin, and makes ranges of the runs of nodes that
// belong to one module call. A run is over only when a node outside it starts, or the pass ends.
// The job's threads.
#ifndef GPUSHIM_COLLECTOR_TORCH_BACKWARD_H
#define GPUSHIM_COLLECTOR_TORCH_BACKWARD_H

#include "collector/torch/work.h"

// A node with no sequence accumulates a gradient, and goes with the node before it.
void backward_enter_node(struct work *work, struct open_scope *node);
void backward_leave_node(struct work *work, const struct open_scope *node, uint64_t end_ns);

// On the thread that asks the engine for a pass. `origin` is that thread's, from before the pass.
void backward_enter_pass(struct work *work);
void backward_leave_pass(struct work *work, struct origin origin);

#endif
