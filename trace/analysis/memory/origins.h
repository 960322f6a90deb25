// What the stacks of blocks say, worked out once for each stack. It belongs to its trace's thread.
#ifndef GPUSHIM_ANALYSIS_MEMORY_ORIGINS_H
#define GPUSHIM_ANALYSIS_MEMORY_ORIGINS_H

#include "trace/model/trace.h"

enum site_hint { HINT_NONE, HINT_MODEL, HINT_OPTIMIZER, HINT_NO_OPTIMIZER, HINT_BACKWARD };

// Texts that are not known have no data.
struct origin {
    struct text line;
    struct text stack; // outermost first, with " > " between; only Python's frames if it has any
    struct text owner; // the library or program that called CUDA
    enum site_hint hint;
    bool has_lines; // it is a whole stack, or its one frame has a line
};

struct origins {
    struct trace *trace;
    struct dictionary *strings; // gets the texts, so that they outlast the trace
    struct idmap stacks;
    LIST(struct origin) list;
};

struct origin origins_of(struct origins *origins, uint32_t stack);

// It has no data for 0.
struct text origins_name(struct origins *origins, uint32_t name);
void origins_free(struct origins *origins);

#endif
