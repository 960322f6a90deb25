// One pass over a trace in the host's time, which says of each call and each piece of GPU work in
// which step, phase and scopes it was made. nesting.h has the rules for scopes. Time is linear and
// memory bounded. A walk belongs to its trace's thread.
#ifndef GPUSHIM_MODEL_WALK_H
#define GPUSHIM_MODEL_WALK_H

#include "trace/model/merge.h"
#include "trace/model/nesting.h"

// GPU clocks are mapped to the host's, so work can seem to start before its call.
#define WALK_SKEW_NS (SECOND_NS / 10)

enum {
    WALK_SCOPES = 1, // else every path is the root
    WALK_CALLS = 2,
    WALK_BY_CLASS = 4, // modules go by their classes, not their paths
    // GPU work comes in order of its own start, not at its call: after the host's events up to a
    // little past that start. Its moment and path are still its call's, but it has no slot. Work
    // comes early or late only if half a million pieces wait, or if it starts 0.1 s before its
    // call.
    WALK_BY_START = 8,
    WALK_NO_PHASES = 16,
};

// Where the job is. Steps and phases hold for all threads.
struct moment {
    struct maybe step;
    uint64_t step_start_ns, step_end_ns;
    bool whole; // the step was traced, and is selected from its start to its end
    enum stage stage;
    enum step_phase phase;
};

enum visit_kind {
    VISIT_TURN, // the moment has changed
    VISIT_ENTER,
    VISIT_LEAVE, // inner scopes are left first
    VISIT_CALL,
    VISIT_WORK, // a kernel or a transfer; with no call, it has the moment of its start and no scope
};

struct visit {
    enum visit_kind kind;
    uint64_t time_ns; // the host's: for GPU work, that of its call
    struct moment moment;
    uint32_t path;
    uint32_t thread; // of the scope
    uint32_t inputs; // the innermost operator's, as a NAME
    // Small numbers, by which a user of the walk can keep things for each scope that is open.
    uint32_t slot, parent_slot;
    const struct merged *row; // of a call or of GPU work
};

struct walk;

struct walk *walk_open(struct trace *trace, const struct selection *selection, struct paths *paths,
                       unsigned options);

// NULL at the end, by when every scope has been left. It lasts until the next call.
const struct visit *walk_next(struct walk *walk);

// Returns how many scopes were left out, for lying too deep or being too many.
uint64_t walk_close(struct walk *walk);

#endif
