#include "collector/steps/events.h"

#include <string.h>

#include "collector/calls/ticks.h"

_Static_assert(EVENT_WINDOW < 1 << EVENT_KIND_BITS, "a label holds the last kind");
_Static_assert(sizeof(struct level_event) <= sizeof(struct launch_event), "levels are shortest");

static _Atomic uint64_t edges_dropped;
static atomic_uint kinds_dropped;

static bool is_level(enum step_event_kind kind) {
    return kind == EVENT_TENSORS || kind == EVENT_HOST_TENSORS;
}

// The last part of the pool is kept for what cannot be done without, and half for finding steps.
static size_t eighths_allowed(enum step_event_kind kind) {
    return is_level(kind) ? 4 : kind < EVENT_RANGE || kind == EVENT_PHASE ? 7 : 8;
}

HOT bool events_make_room(struct thread *thread, enum step_event_kind kind) {
    size_t used = atomic_load_explicit(&state.event_pool.pages_used, memory_order_relaxed);
    bool allowed = used * 8 < state.event_pool.page_count * eighths_allowed(kind);
    if (allowed && ring_turn_page(&thread->events, &state.event_pool))
        return true;
    events_drop(kind);
    return false;
}

void events_drop(enum step_event_kind kind) {
    state_lose(kind == EVENT_EDGE ? LOSS_HOST_RING
               : is_level(kind)   ? LOSS_LEVELS
                                  : LOSS_STEP_EVENTS,
               1);
    atomic_fetch_or(&kinds_dropped, 1U << kind);
    atomic_fetch_add(&edges_dropped, kind == EVENT_EDGE);
}

void events_note(struct thread *thread, struct step_event note) {
    struct event *event = events_reserve(thread, note.kind);
    if (!event)
        return;
    if (!note.time_ns)
        note.time_ns = clock_now_ns();
    note.thread = thread->id;
    *event = (struct event){.step = note};
    events_commit(thread);
}

uint64_t events_edges_dropped(void) {
    return atomic_load(&edges_dropped);
}

unsigned events_take_dropped(void) {
    return atomic_exchange(&kinds_dropped, 0);
}

// Each thread's events wait here as one run, in their own order, until their time has come.
static struct run { size_t next, end; } runs[THREADS_LIMIT + 1];
static struct event *waiting, *spare;
static size_t waiting_count, capacity;
static const struct thread *draining;
static uint64_t *previous_ns; // of its latest event

// Between two merges no more can arrive than the pool holds, and no more can be left over.
bool events_init(void) {
    capacity = 2 * state.event_pool.page_count * state.event_pool.page_bytes /
               ring_whole_bytes(sizeof(struct level_event));
    waiting = slots_map(capacity * sizeof *waiting);
    spare = slots_map(capacity * sizeof *spare);
    return waiting && spare;
}

static struct event expand(unsigned label, const void *record) {
    enum event_shape shape = label % (1 << EVENT_SHAPE_BITS);
    if (shape == SHAPE_FULL)
        return *(const struct event *)record;
    label >>= EVENT_SHAPE_BITS;
    struct event event = {.step = {.thread = label >> EVENT_KIND_BITS,
                                   .kind = (uint8_t)(label % (1 << EVENT_KIND_BITS))}};
    if (shape == SHAPE_LEVEL) {
        const struct level_event *level = record;
        event.step.time_ns = level->time_ns;
        event.step.amount = level->amount;
        event.step.span_ns = level->span_ns;
    } else {
        const struct launch_event *launch = record;
        event.step.time_ns = launch->time_ns;
        event.step.amount = launch->blocks;
        event.step.stream = launch->stream;
        event.name = launch->name;
        event.api = launch->api;
    }
    return event;
}

static void collect(unsigned label, const void *record) {
    if (waiting_count == capacity) {
        events_drop(expand(label, record).step.kind);
        return;
    }
    struct event *copy = &waiting[waiting_count++];
    *copy = expand(label, record);
    *previous_ns = copy->step.time_ns ? ticks_to_ns(copy->step.time_ns) : *previous_ns + 1;
    copy->step.time_ns = *previous_ns;
    // The ring may still hold events of the thread that had it before.
    uint32_t autograd_id = atomic_load_explicit(&draining->autograd_id, memory_order_relaxed);
    copy->step.by_autograd = autograd_id && copy->step.thread == autograd_id;
}

static size_t gather_runs(void) {
    static uint64_t latest_ns[THREADS_LIMIT];
    size_t run_count = 0;
    for (size_t i = 0, count = threads_count(), start = 0; i <= count; i++) {
        if (waiting_count > start)
            runs[run_count++] = (struct run){start, waiting_count};
        start = waiting_count;
        previous_ns = &latest_ns[i];
        if (i < count && (draining = threads_at(i)))
            threads_drain(i, RING_OF_EVENTS, collect);
    }
    return run_count;
}

// Of equal times the earlier run's goes first, so that one thread's events keep their order.
static bool is_before(struct run a, struct run b) {
    uint64_t a_ns = waiting[a.next].step.time_ns, b_ns = waiting[b.next].step.time_ns;
    return a_ns < b_ns || (a_ns == b_ns && a.next < b.next);
}

// The runs are a heap, by their first events.
static void sift_down(size_t place, size_t run_count) {
    for (size_t child; (child = 2 * place + 1) < run_count; place = child) {
        child += child + 1 < run_count && is_before(runs[child + 1], runs[child]);
        if (!is_before(runs[child], runs[place]))
            return;
        struct run parent = runs[place];
        runs[place] = runs[child];
        runs[child] = parent;
    }
}

void events_merge(uint64_t until_ns, event_visitor *visit) {
    ticks_calibrate();
    size_t run_count = gather_runs(), kept = 0;
    for (size_t place = run_count; place--;)
        sift_down(place, run_count);
    while (run_count) {
        struct event *event = &waiting[runs[0].next++];
        if (runs[0].next == runs[0].end)
            runs[0] = runs[--run_count];
        sift_down(0, run_count);
        if (event->step.time_ns > until_ns)
            spare[kept++] = *event;
        else
            visit(event);
    }
    memcpy(waiting, spare, kept * sizeof *waiting);
    waiting_count = kept;
}
