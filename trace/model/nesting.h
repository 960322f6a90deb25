// Which scopes are open on each thread, as a walk moves on in time. The rules:
// - A scope lies in those that are open on its thread when it starts, pushed or started alike.
// - One that outlasts its parent ends with it, and begins again under those that are left.
// - A framework's label that was started is asynchronous: it holds nothing.
// - An autograd thread works for the thread that launches most other kernels, and lies in that
//   one's scopes.
// It belongs to its trace's thread.
#ifndef GPUSHIM_MODEL_NESTING_H
#define GPUSHIM_MODEL_NESTING_H

#include "trace/model/paths.h"
#include "trace/model/queue.h"
#include "trace/model/trace.h"

enum { NO_SLOT = 0, NESTING_DEPTH_LIMIT = 128 };

// A range, in the words of the table of paths.
struct scope {
    uint64_t end_ns;
    uint32_t thread, word, detail;
    uint32_t inputs; // an operator's, as a NAME
    enum path_kind kind;
    uint16_t depth; // as recorded
    bool backward;
};

// It keeps its slot while it is open. NO_SLOT stands for the root.
struct open_scope {
    struct scope scope;
    uint64_t until_ns;
    uint32_t path, parent_slot, lane, depth;
    uint32_t inputs; // the innermost operator's
    bool backward;   // it, or one that it lies in
};

struct thread_lane {
    uint32_t top;
    bool autograd; // by its name
};

struct nesting {
    const struct catalog *catalog;
    struct paths *paths;
    LIST(struct open_scope) slots;
    LIST(uint32_t) vacant;
    turn_queue ends;
    LIST(struct scope) cut; // those that begin again, outermost last
    struct idmap threads;
    LIST(struct thread_lane) lanes;
    uint32_t leader, votes;
    uint64_t left_out; // scopes that were left out
};

void nesting_init(struct nesting *nesting, const struct catalog *catalog, struct paths *paths);
void nesting_free(struct nesting *nesting);

// These return a slot; the first gives NO_SLOT for a scope that is left out. The second ends the
// scope that is first in `ends`, whose slot can be read until the next one is entered.
uint32_t nesting_enter(struct nesting *nesting, const struct scope *scope);
uint32_t nesting_leave(struct nesting *nesting);

// The innermost scope around what a thread does now.
uint32_t nesting_around(struct nesting *nesting, uint32_t thread, bool launches_kernel);

#endif
