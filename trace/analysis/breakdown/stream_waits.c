#include "trace/analysis/breakdown/stream_waits.h"

enum { EVENT_BITS = 16, PER_THREAD_HANDLE = 2 };

// Events share a table of fixed size. The waits for one that has lost its place are not recorded.
struct recorded_event {
    uint64_t handle;
    struct stream_wait wait;
};

void stream_waits_open(struct stream_waits *waits, struct trace *trace,
                       const struct selection *selection) {
    *waits = (struct stream_waits){.records = timeline_open(trace, KIND(WAIT), selection)};
    waits->next = timeline_next(waits->records);
}

static struct waiting_stream *stream_at(struct stream_waits *waits, uint64_t key) {
    size_t index = idmap_add(&waits->keys, key);
    LIST_RESERVE(waits->streams, index + 1);
    return &waits->streams.items[index];
}

// A key that no stream's own number is. One handle stands for each thread's own stream.
static uint64_t handle_of(const struct record_call *call) {
    return call->stream == PER_THREAD_HANDLE ? UINT64_C(2) << 32 | call->thread
                                             : UINT64_C(1) << 32 | call->stream;
}

static struct recorded_event *event_of(struct stream_waits *waits, uint64_t handle) {
    if (!waits->events)
        waits->events = heap_zeroed(1 << EVENT_BITS, sizeof *waits->events);
    return &waits->events[handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - EVENT_BITS)];
}

// A wait for a stream that has nothing left to do would only crowd out others.
static void add_wait(struct stream_waits *waits, uint64_t key, struct stream_wait wait) {
    if (stream_at(waits, wait.stream)->end_ns <= wait.by_ns)
        return;
    struct wait_set *set = &stream_at(waits, key)->waits;
    size_t at = 0;
    while (at < WAITS_KEPT - 1 && set->of[at].by_ns && set->of[at].stream != wait.stream)
        at++;
    if (set->of[at].stream == wait.stream)
        wait.by_ns = greater(wait.by_ns, set->of[at].by_ns);
    for (; at; at--)
        set->of[at] = set->of[at - 1];
    set->of[0] = wait;
}

void stream_waits_call(struct stream_waits *waits, const struct record_call *call) {
    if (call->flags & CALL_RECORDS_EVENT) {
        struct maybe number = stream_at(waits, handle_of(call))->number;
        *event_of(waits, call->amount) = (struct recorded_event){
            call->amount, {number.known ? call->start_ns : 0, (uint32_t)number.value}};
    } else if (call->flags & CALL_AWAITS_EVENT) {
        const struct recorded_event *event = event_of(waits, call->amount);
        if (event->handle == call->amount && event->wait.by_ns)
            add_wait(waits, handle_of(call), event->wait);
    } else if (call->correlation) {
        waits->correlation = call->correlation;
        waits->handle = handle_of(call);
    }
}

struct wait_set stream_waits_take(struct stream_waits *waits, uint32_t stream, uint64_t correlation,
                                  const struct stint *stint) {
    for (; waits->next && waits->next->record.wait.time_ns <= stint_anchor_ns(stint);
         waits->next = timeline_next(waits->records)) {
        const struct record_wait *wait = &waits->next->record.wait;
        add_wait(waits, wait->stream, (struct stream_wait){wait->time_ns, wait->on_stream});
    }
    struct waiting_stream *own = stream_at(waits, stream);
    struct wait_set set = own->waits;
    *own = (struct waiting_stream){.end_ns = greater(own->end_ns, stint->end_ns)};
    if (!correlation || correlation != waits->correlation)
        return set;
    struct waiting_stream *handle = stream_at(waits, waits->handle);
    if (handle->waits.of[0].by_ns)
        set = handle->waits;
    *handle = (struct waiting_stream){.number = known(stream)};
    return set;
}

void stream_waits_close(struct stream_waits *waits) {
    timeline_close(waits->records);
    idmap_free(&waits->keys);
    free(waits->streams.items);
    free(waits->events);
}
