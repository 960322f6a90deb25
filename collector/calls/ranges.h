// NVTX ranges and marks. A range is kept while it is open, before CUDA starts and outside windows
// too, and written as it ends if a window saw any part of it. The job's threads.
#ifndef GPUSHIM_COLLECTOR_CALLS_RANGES_H
#define GPUSHIM_COLLECTOR_CALLS_RANGES_H

#include "collector/calls/threads.h"

// Domains and registered strings are ids in the name table. `text` counts only if `name` is 0.
struct label {
    uint32_t domain, name;
    const char *text;
    bool by_api; // from gpushim_push
};

// These two return the range's depth in its domain, from 0, or -1.
int ranges_push(struct label label);
int ranges_pop(uint32_t domain);
// Scopes nest with the default domain's ranges, but neither kind of pop ends the other kind.
void ranges_pop_by_api(void);

// A range that any thread may end. 0 if it could not be kept.
uint64_t ranges_start(struct label label);
void ranges_end(uint64_t id);

void ranges_mark(struct label label);

// A step is about to end inside the thread's open ranges, which may say what stage it was of.
void ranges_tell_open(struct thread *thread);

// Writes what the calling thread still has pushed, as it or the process ends.
void ranges_abandon(struct thread *thread);
// The same for the ranges that any thread has started, as the process ends.
void ranges_abandon_started(struct thread *thread);

#endif
