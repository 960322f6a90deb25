// Switches the PyTorch adapter on and off, as far as the settings and the open windows ask for it.
// Changes are made with the GIL held, between two bytecodes, and run no Python code or operator.
#ifndef GPUSHIM_COLLECTOR_TORCH_ADAPTER_H
#define GPUSHIM_COLLECTOR_TORCH_ADAPTER_H

#include <stdbool.h>
#include <stdint.h>

// Once, as CUDA starts.
void adapter_prepare(void);

// Any thread, one at a time: these RECORDS_* are traced from now on.
void adapter_follow(unsigned tracing);

// Any thread. Whether it has followed, or has had time enough to.
bool adapter_is_ready(void);

// A thread of the job that may take the GIL, and is in no operator: follows here and now.
void adapter_catch_up(void);

// The control thread. Returns when it next needs to be called.
uint64_t adapter_tick(void);

#endif
