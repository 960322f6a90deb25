// Call stacks, interned as a tree of frames: a stack is the id of its innermost frame, or 0 for
// none. The job's threads, from inside a hook. It keeps errno and never takes the GIL; only a
// return address that is new takes a lock, the loader's.
#ifndef GPUSHIM_COLLECTOR_STACKS_H
#define GPUSHIM_COLLECTOR_STACKS_H

#include "collector/calls/threads.h"

// The outer frames of a deeper stack give way to one FRAME_CUT.
enum { STACK_DEPTH_LIMIT = 256 };

// Native and Python frames in order, under the thread's `origin.forward_stack` if it has one.
uint32_t stacks_capture(struct thread *thread);

// Python frames alone, which is cheaper.
uint32_t stacks_capture_python(struct thread *thread);

// Just the one native frame, with no unwinding.
uint32_t stacks_of_caller(const void *return_address);

// After dlclose, since another library may come to the same addresses.
void stacks_after_unload(void);

#endif
