// A trace's stacks, in words. Native frames get files, lines and inlined callers from the objects'
// debugging information where this machine has it, and else the names that the job stored. It
// belongs to its trace's thread, and its texts last as long as the trace.
#ifndef GPUSHIM_MODEL_FRAMES_H
#define GPUSHIM_MODEL_FRAMES_H

#include "trace/model/trace.h"

struct stack {
    const struct frame *frames; // outermost first; they last until the next call
    size_t count;
};

// Callers that the trace lacks, or that form a loop, give way to a FRAME_CUT.
struct stack frames_of_stack(struct trace *trace, uint64_t stack);

// The line that its author would look at: the innermost frame of the job's own code, rather than of
// CUDA, a framework or another installed package. All zero for an empty stack.
struct frame frames_site(struct trace *trace, uint64_t stack);

// A new string, such as "train.py:12 in step", "solver.cu:40 in grow" or "libfoo.so+0x1a2b".
char *frames_describe(const struct frame *frame);

#endif
