// Writes the traced operations, each with the correlation id of the launch that carries it out.
// NCCL launches inside the call, or for a group inside ncclGroupEnd. A thread's own.
#ifndef GPUSHIM_COLLECTOR_NCCL_TIES_H
#define GPUSHIM_COLLECTOR_NCCL_TIES_H

#include "collector/calls/calls.h"
#include "collector/nccl/communicators.h"

// Before a call that may launch, while tracing.
void ties_begin(struct thread *thread);
// A CUDA call that was made inside one of NCCL's.
void ties_note(const struct call *call);

// After the operation's call. If it is in a group, it is kept until that ends.
void ties_add(struct thread *thread, const struct communicator *communicator,
              const struct operation_note *note, void *stream, uint64_t start_ns);
// Around the call that ends the outermost group.
void ties_before_group_end(struct thread *thread);
void ties_after_group_end(struct thread *thread, bool failed);

#endif
