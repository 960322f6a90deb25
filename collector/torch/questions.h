// Asks PyTorch about what happened before the shim was loaded. It changes nothing there, and is
// asked nothing until it has started CUDA. For a thread of the job that may take the GIL.
#ifndef GPUSHIM_COLLECTOR_TORCH_QUESTIONS_H
#define GPUSHIM_COLLECTOR_TORCH_QUESTIONS_H

#include "collector/memory/tensor_totals.h"

// Whether the calling thread's stream is being captured. The thread must have a context.
bool questions_is_capturing(void);

// False if there is no answer, or the allocator is not the one that reports its blocks.
bool questions_totals(unsigned device, struct tensor_totals *totals);

#endif
