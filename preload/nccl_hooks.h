// Hooks on NCCL's functions. A job reaches one by linking to it, or is handed one when it looks the
// function up. Any thread.
#ifndef GPUSHIM_PRELOAD_NCCL_HOOKS_H
#define GPUSHIM_PRELOAD_NCCL_HOOKS_H

#include <stdbool.h>

#define NCCL_HOOKS_PREFIX "nccl"

bool nccl_hooks_has(const char *symbol);

// A wrapper that calls `real`, or `real` itself if the name has no hook or none is left to give.
void *nccl_hooks_wrap(const char *symbol, void *real);

#endif
