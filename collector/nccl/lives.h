// How communicators come and go. Each function follows a call that NCCL has accepted, and
// `function` is the real one that was called. The job's threads.
#ifndef GPUSHIM_COLLECTOR_NCCL_LIVES_H
#define GPUSHIM_COLLECTOR_NCCL_LIVES_H

#include "collector/nccl/communicators.h"
#include "collector/nccl/library.h"

void lives_joined(const void *handle, int size, int rank, const struct nccl_id *id,
                  const void *config);
// One for each of `devices`, which is NULL for the first `size` of them.
void lives_joined_all(void *const *handles, int size, const int *devices);

// `handle` is NULL if the child is not ready yet: in a group, or if it does not block, NCCL makes
// it later.
void lives_split(const void *function, struct communicator *parent, int colour, const void *handle,
                 const void *config);
void lives_shrunk(const void *function, struct communicator *parent, const int *excluded, int count,
                  const void *handle, const void *config);

// For a handle that the job is about to use, and that no live entry has. NULL if it cannot be had.
struct communicator *lives_adopt(const void *function, const void *handle);

static inline struct communicator *lives_find(const void *function, const void *handle) {
    struct communicator *found = communicators_find(handle);
    return found && !atomic_load_explicit(&found->ended, memory_order_relaxed)
               ? found
               : lives_adopt(function, handle);
}

// Before it is destroyed or aborted, as another may then get its handle at once.
void lives_end(const void *handle);

#endif
