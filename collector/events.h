// What the job's threads tell the step thread, traced or not: each has a ring of these, apart from
// its ring of records.
#ifndef GPUSHIM_COLLECTOR_EVENTS_H
#define GPUSHIM_COLLECTOR_EVENTS_H

#include "collector/threads.h"

struct event {
    // A launch's identity and traits are left for the step thread to work out from its name. An
    // edge's span_ns and amount are its step's time blocked and launches, counted at the source.
    // The time may be from ticks_now until it is merged.
    struct step_event step;
    uint32_t name, api; // in the name table; `api` is 0 unless it is a call that went unrecorded
};

// The job's threads. Room for one, or NULL, which is counted; then events_commit.
struct event *events_reserve(struct thread *thread, enum step_event_kind kind);
void events_commit(struct thread *thread);

// An event that is no call. It happens now, unless it has a time.
void events_note(struct thread *thread, struct step_event event);

// The step thread. Visits the events up to a time, in order of time, and keeps the later ones for
// the next call. Returns how many it visited.
bool events_init(void);
typedef void event_visitor(struct event *event);
size_t events_merge(uint64_t until_ns, event_visitor *visit);

uint64_t events_edges_dropped(void);

#endif
