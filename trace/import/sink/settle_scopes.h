// Follows what is open on each thread of an import, in order of time, for the depths of ranges and
// the stacks and modules of calls and tensors. An autograd node takes those of the operator that
// made it, and runs of nodes become the backward ranges of modules. Main thread.
#ifndef GPUSHIM_IMPORT_SINK_SETTLE_SCOPES_H
#define GPUSHIM_IMPORT_SINK_SETTLE_SCOPES_H

#include "trace/import/sink/chunks.h"
#include "trace/import/sink/sink.h"

struct settled_scopes;

struct settled_place {
    uint32_t stack, module;
};

// A range that outlasts its parent by no more than `rounding_ns` ends with it.
struct settled_scopes *settle_scopes_start(struct sink *sink, struct chunks *chunks,
                                           uint64_t rounding_ns);
void settle_scopes_finish(struct settled_scopes *scopes);

// It writes the range. Of those that start together, the outer must come first.
void settle_scopes_enter(struct settled_scopes *scopes, struct record_range range);
struct settled_place settle_scopes_place(struct settled_scopes *scopes, uint32_t thread,
                                         uint64_t time_ns);

#endif
