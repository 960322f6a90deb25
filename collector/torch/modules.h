// Sees each call of an nn.Module, and each backward pass, from below Python: the C pointers through
// which the interpreter enters Module._call_impl and the engine's run_backward are exchanged. No
// Python object is replaced and no frame added, so that tracers and compilers find nothing new.
// With the GIL held.
#ifndef GPUSHIM_COLLECTOR_TORCH_MODULES_H
#define GPUSHIM_COLLECTOR_TORCH_MODULES_H

#include <stdbool.h>

// Once. False if PyTorch is not as expected.
bool modules_find(void);

void modules_follow(bool on);

#endif
