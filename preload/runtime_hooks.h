// Hooks on the runtime's functions, for jobs that link to libcudart.so. Any thread.
#ifndef GPUSHIM_PRELOAD_RUNTIME_HOOKS_H
#define GPUSHIM_PRELOAD_RUNTIME_HOOKS_H

#include <stdbool.h>

#define RUNTIME_LIBRARY "libcudart"

// CUPTI's hooks and NCCL's are linked in the same way, and have the indexes after the runtime's.
enum { RUNTIME_HOOKS_LIMIT = 80, NCCL_HOOKS_FIRST = 96, LINKED_HOOKS_LIMIT = 128 };

bool runtime_hooks_has(const char *symbol);

struct runtime_target {
    void *function;  // NULL if there is none
    bool is_runtime; // false for another preload's stand-in, which may do anything
};

// What a call from `caller` would have reached without us. That depends on the caller, because
// two versions of the runtime can share a process.
struct runtime_target runtime_hooks_target(unsigned index, const char *symbol, const char *library,
                                           const void *caller);

// Forgets all targets and callers, once a library has been unloaded: another may take its place.
void runtime_hooks_unlink(void);

#endif
