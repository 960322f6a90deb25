// What the job's threads tell the step thread, traced or not: each has a ring of these, apart from
// its ring of records.
#ifndef GPUSHIM_COLLECTOR_STEPS_EVENTS_H
#define GPUSHIM_COLLECTOR_STEPS_EVENTS_H

#include "collector/calls/threads.h"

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

// The commonest two are shorter in the ring, which the job must win back from the step thread's
// cache line by line. A ring header's kind holds the shape, the kind of event and the thread's id.
enum event_shape { SHAPE_FULL, SHAPE_LEVEL, SHAPE_LAUNCH };
enum { EVENT_SHAPE_BITS = 2, EVENT_KIND_BITS = 5 };
struct level_event {
    uint64_t time_ns, amount, span_ns;
};
struct launch_event {
    uint64_t time_ns;
    uint32_t blocks, stream, name, api;
};

bool events_make_room(struct thread *thread, enum step_event_kind kind);
void events_drop(enum step_event_kind kind);

// The job's threads. Room for one, or NULL, which is counted; then events_commit.
__attribute__((always_inline)) static inline void *events_reserve_as(struct thread *thread,
                                                                     enum step_event_kind kind,
                                                                     enum event_shape shape,
                                                                     size_t size_bytes) {
    if (UNLIKELY(thread->writing)) {
        events_drop(kind);
        return NULL;
    }
    threads_set_writing(thread, true);
    unsigned label = (thread->id << EVENT_KIND_BITS | kind) << EVENT_SHAPE_BITS | shape;
    if (LIKELY(ring_fits(&thread->events, size_bytes)) || events_make_room(thread, kind))
        return ring_begin(&thread->events, label, size_bytes);
    threads_set_writing(thread, false);
    return NULL;
}

static inline struct event *events_reserve(struct thread *thread, enum step_event_kind kind) {
    return events_reserve_as(thread, kind, SHAPE_FULL, sizeof(struct event));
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
