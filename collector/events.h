// What the job's threads tell the step thread, traced or not: each has a ring of these, apart from
// its ring of records.
#ifndef GPUSHIM_COLLECTOR_EVENTS_H
#define GPUSHIM_COLLECTOR_EVENTS_H

#include "collector/threads.h"

struct event {
    // A launch's identity and traits are left for the step thread to work out from its name. An
    // edge's span_ns and amount are its step's time blocked and launches, counted at the source.
    // Until it is merged the time may be from ticks_now, or 0 for just after the thread's last.
    struct step_event step;
    uint32_t name, api; // in the name table; `api` is 0 unless it is a call
};
// Set in `api` if a slow step's window has no need of the call. For an EVENT_MEMORY that is a call,
// span_ns is its bytes and `identity` its category.
#define EVENT_RECORDED (UINT32_C(1) << 31)

bool events_make_room(struct thread *thread, enum step_event_kind kind);
void events_drop(enum step_event_kind kind);

// The job's threads. Room for one, or NULL, which is counted; then events_commit.
static inline struct event *events_reserve(struct thread *thread, enum step_event_kind kind) {
    if (thread->writing) {
        events_drop(kind);
        return NULL;
    }
    threads_set_writing(thread, true);
    if (ring_fits(&thread->events, sizeof(struct event)) || events_make_room(thread, kind))
        return ring_reserve(&thread->events, &state.event_pool, 0, sizeof(struct event));
    threads_set_writing(thread, false);
    return NULL;
}

static inline void events_commit(struct thread *thread) {
    ring_commit(&thread->events);
    threads_set_writing(thread, false);
}

// An event that is no call. It happens now, unless it has a time.
void events_note(struct thread *thread, struct step_event event);

// The step thread. Visits the events up to a time, in order of time, and keeps the later ones for
// the next call.
bool events_init(void);
typedef void event_visitor(struct event *event);
void events_merge(uint64_t until_ns, event_visitor *visit);

uint64_t events_edges_dropped(void);

// The kinds, one bit each, of the events that were dropped since the last call.
unsigned events_take_dropped(void);

#endif
