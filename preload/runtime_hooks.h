// Hooks on the runtime's functions, for jobs that link to libcudart.so. Any thread.
#ifndef GPUSHIM_PRELOAD_RUNTIME_HOOKS_H
#define GPUSHIM_PRELOAD_RUNTIME_HOOKS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

// The first hooks are the launches. Each has its target at hand for the first library to call it.
enum { RUNTIME_SHORTCUTS = 8 };
extern struct runtime_shortcut {
    _Alignas(32) _Atomic uintptr_t start; // set once
    _Atomic uintptr_t end;
    _Atomic(void *) function;
} runtime_shortcuts[RUNTIME_SHORTCUTS] __attribute__((visibility("hidden")));

// NULL if runtime_hooks_target must be asked.
static inline void *runtime_hooks_shortcut(unsigned index, const void *caller) {
    struct runtime_shortcut *shortcut = &runtime_shortcuts[index % RUNTIME_SHORTCUTS];
    bool applies = index < RUNTIME_SHORTCUTS && (uintptr_t)caller < shortcut->end &&
                   (uintptr_t)caller >= shortcut->start;
    return applies ? shortcut->function : NULL;
}

// Forgets all targets and callers, once a library has been unloaded: another may take its place.
void runtime_hooks_unlink(void);

#endif
