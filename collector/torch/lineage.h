// Where autograd nodes came from: the module call and the Python stack that made each. Only the
// latest calls and nodes are remembered, and older ones have no origin. The job's threads.
#ifndef GPUSHIM_COLLECTOR_TORCH_LINEAGE_H
#define GPUSHIM_COLLECTOR_TORCH_LINEAGE_H

#include "collector/torch/work.h"

struct node_origin {
    uint32_t call, stack;
};

bool lineage_init(void);

// With the GIL held. Gives the call its number.
void lineage_add_call(struct module_call *call);
// All 0 for call 0, and for one that is forgotten.
struct module_call lineage_call(uint32_t number);

// Puts the nodes that the thread has made since it last settled down to its present call.
void lineage_settle(struct work *work);

// Gives the thread's present stack to its settled nodes from PyTorch's `number` on that have none.
void lineage_add_stack(struct work *work, uint64_t number);

// The `sequence` of a range, if the thread has made the node with PyTorch's `number` and no other
// operator has claimed it; else 0.
uint64_t lineage_claim(struct work *work, uint64_t number);

struct node_origin lineage_origin(uint64_t sequence);

#endif
