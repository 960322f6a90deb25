// The Python stacks of the job's threads, read from outside while they may be running. It takes no
// lock and sends no signal, and every read goes through a pipe, so that a stale address gives an
// error in place of a fault. One thread of ours at a time, with private descriptors.
#ifndef GPUSHIM_COLLECTOR_PYTHON_OTHERS_H
#define GPUSHIM_COLLECTOR_PYTHON_OTHERS_H

#include <stdbool.h>
#include <stdint.h>

// `moving` says that two readings differed, and that the stack is only what they share.
typedef void python_stack_visitor(void *context, uint32_t thread, uint32_t stack, bool moving);

// Visits nothing where there is no Python that can be read, or no safe way to read it.
void python_others_each(python_stack_visitor *visit, void *context);

#endif
