// Hooks on PyTorch's allocators, which call these functions of libc10 through the loader.
// Any thread.
#ifndef GPUSHIM_PRELOAD_TORCH_HOOKS_H
#define GPUSHIM_PRELOAD_TORCH_HOOKS_H

#include <stdbool.h>

// What all of their names start with.
#define TORCH_HOOKS_PREFIX "_ZN3c10"

bool torch_hooks_has(const char *symbol);

// Where the shim was not preloaded: makes the GPU allocator call its two hooks, or no longer. One
// thread at a time. False if it is not loaded, or cannot be made to.
bool torch_hooks_rebind(bool hooked);

// Forgets the real functions, once a library has been unloaded.
void torch_hooks_unlink(void);

#endif
