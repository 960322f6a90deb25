#include "trace/model/timeline.h"

enum { HELD_LIMIT = 1 << 20 };

struct timeline {
    struct cursor cursor;
    LIST(struct event) events;
    LIST(uint64_t) vacant;   // places in `events`
    pair_list held, scratch; // each event's start and place
    size_t next, ready;      // held[next, ready) are sorted, and can go
    bool drained;
    struct maybe last_step;
};

struct timeline *timeline_open(struct trace *trace, uint64_t kinds,
                               const struct selection *selection) {
    struct timeline *timeline = heap_zeroed(1, sizeof *timeline);
    kinds &= KIND(STEP) | KINDS_GPU | KIND(MEMORY) | KIND(LIVE) | KIND(ALLOCATION) | KIND(TENSOR) |
             KIND(WAIT) | KIND(COLLECTIVE);
    cursor_open(&timeline->cursor, trace, kinds, selection);
    return timeline;
}

void timeline_close(struct timeline *timeline) {
    cursor_close(&timeline->cursor);
    free(timeline->events.items);
    free(timeline->vacant.items);
    free(timeline->held.items);
    free(timeline->scratch.items);
    free(timeline);
}

static size_t vacant_place(struct timeline *timeline) {
    if (timeline->vacant.count)
        return timeline->vacant.items[--timeline->vacant.count];
    LIST_RESERVE(timeline->events, timeline->events.count + 1);
    return timeline->events.count++;
}

static void hold_batch(struct timeline *timeline) {
    const struct batch *batch = &timeline->cursor.batch;
    for (size_t i = 0; i < timeline->cursor.picks.count; i++) {
        struct pick pick = timeline->cursor.picks.items[i];
        size_t place = vacant_place(timeline);
        struct event *event = &timeline->events.items[place];
        event->kind = batch->kind;
        event->timing = pick.timing;
        event->call_ns = batch->call_ns ? batch->call_ns[pick.row] : 0;
        batch_record(batch, pick.row, &event->record);
        *LIST_ADD(timeline->held) = (struct pair){batch->columns[0][pick.row], place};
    }
}

static void release_given(struct timeline *timeline) {
    pair_list *held = &timeline->held;
    for (size_t i = 0; i < timeline->ready; i++)
        *LIST_ADD(timeline->vacant) = held->items[i].value;
    for (size_t i = timeline->ready; i < held->count; i++)
        held->items[i - timeline->ready] = held->items[i];
    held->count -= timeline->ready;
    timeline->next = timeline->ready = 0;
}

// Reads at least as much again as is held, so that sorting costs a constant factor.
static void refill(struct timeline *timeline) {
    release_given(timeline);
    pair_list *held = &timeline->held;
    size_t wanted = lesser(2 * held->count, HELD_LIMIT);
    while (!timeline->drained && held->count <= wanted) {
        timeline->drained = !cursor_next(&timeline->cursor);
        if (!timeline->drained)
            hold_batch(timeline);
    }
    pairs_sort(held, &timeline->scratch);
    timeline->ready =
        timeline->drained ? held->count : pairs_search(held, timeline->cursor.batch.settled_ns);
    if (held->count > HELD_LIMIT)
        timeline->ready = greater(timeline->ready, held->count - HELD_LIMIT / 2);
}

static const struct event *next_held(struct timeline *timeline) {
    while (timeline->next == timeline->ready) {
        if (timeline->drained)
            return NULL;
        refill(timeline);
    }
    return &timeline->events.items[timeline->held.items[timeline->next++].value];
}

// A segment may repeat the steps of an earlier one, so that they outlast it.
static bool is_repeated(struct timeline *timeline, const struct event *event) {
    if (event->kind != RECORD_STEP)
        return false;
    struct maybe last = timeline->last_step;
    timeline->last_step = known(event->record.step.number);
    return last.known && last.value == event->record.step.number;
}

const struct event *timeline_next(struct timeline *timeline) {
    const struct event *event;
    do
        event = next_held(timeline);
    while (event && is_repeated(timeline, event));
    return event;
}
