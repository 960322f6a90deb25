// Hooks on PyTorch's allocators, which call these functions of libc10 through the loader.
// Any thread.
#ifndef GPUSHIM_PRELOAD_TORCH_HOOKS_H
#define GPUSHIM_PRELOAD_TORCH_HOOKS_H

#include <stdbool.h>

// What all of their names start with.
#define TORCH_HOOKS_PREFIX "_ZN3c10"

bool torch_hooks_has(const char *symbol);

// Forgets the real functions, once a library has been unloaded.
void torch_hooks_unlink(void);

#endif
