#include "collector/steps/recent_calls.h"

enum { CALLS_KEPT = 8192 };

static struct event calls[CALLS_KEPT];
static uint64_t kept, written;
static _Atomic uint64_t last_ns, first_since_mark_ns;

static const struct {
    uint8_t category, flags;
} kinds[] = {
    [EVENT_LAUNCH] = {CALL_LAUNCH, 0},
    [EVENT_GRAPH] = {CALL_GRAPH_LAUNCH, 0},
    [EVENT_COPY] = {CALL_COPY, 0},
    [EVENT_COPY_TO_DEVICE] = {CALL_COPY, CALL_TO_DEVICE},
    [EVENT_COPY_TO_HOST] = {CALL_COPY, CALL_TO_HOST},
    [EVENT_MEMSET] = {CALL_MEMSET, 0},
    [EVENT_SYNC] = {CALL_SYNC, 0},
    [EVENT_CAPTURE] = {CALL_CAPTURE, 0},
};

void recent_calls_keep(const struct event *event) {
    calls[kept++ % CALLS_KEPT] = *event;
    if (event->step.kind == EVENT_MEMORY)
        return;
    if (!atomic_load_explicit(&first_since_mark_ns, memory_order_relaxed))
        first_since_mark_ns = event->step.time_ns;
    atomic_store_explicit(&last_ns, event->step.time_ns, memory_order_release);
}

uint64_t recent_calls_last_ns(void) {
    return last_ns;
}

uint64_t recent_calls_first_since_mark_ns(void) {
    return first_since_mark_ns;
}

void recent_calls_mark(void) {
    first_since_mark_ns = 0;
}

// Of a call that was not timed, only its end is known. It is placed just before that.
static uint64_t start_of(const struct step_event *call) {
    return call->time_ns - (call->span_ns ? call->span_ns : 1);
}

static uint64_t amount_of(const struct step_event *call) {
    return call->kind == EVENT_GRAPH ? call->identity : call->amount;
}

static void write_call(const struct event *event) {
    const struct step_event *call = &event->step;
    struct record_call *record =
        state_reserve(&state.step_ring, &state.host_pool, RECORD_CALL, sizeof *record);
    if (!record)
        return;
    *record = (struct record_call){
        .start_ns = start_of(call),
        .duration_ns = call->span_ns,
        .amount = amount_of(call),
        .thread = call->thread,
        .api = event->api,
        .name = event->name,
        .category = kinds[call->kind].category,
        .flags = (uint8_t)(kinds[call->kind].flags | (call->span_ns ? 0 : CALL_UNTIMED)),
        .stream = call->stream};
    ring_commit(&state.step_ring);
}

uint64_t recent_calls_write(uint64_t until_ns) {
    if (kept - written > CALLS_KEPT)
        written = kept - CALLS_KEPT;
    uint64_t first_ns = 0;
    for (; written < kept && calls[written % CALLS_KEPT].step.time_ns <= until_ns; written++) {
        const struct event *event = &calls[written % CALLS_KEPT];
        if (event->api & EVENT_RECORDED)
            continue;
        if (!first_ns || start_of(&event->step) < first_ns)
            first_ns = start_of(&event->step);
        write_call(event);
    }
    return first_ns;
}

static struct record_recent as_recent(const struct event *event) {
    const struct step_event *call = &event->step;
    bool allocates = call->kind == EVENT_MEMORY;
    return (struct record_recent){.time_ns = call->time_ns,
                                  .amount = allocates ? call->span_ns : amount_of(call),
                                  .thread = call->thread,
                                  .api = event->api & ~EVENT_RECORDED,
                                  .name = event->name,
                                  .category = allocates ? (uint8_t)call->identity
                                                        : kinds[call->kind].category};
}

size_t recent_calls_copy(uint64_t until_ns, struct record_recent *rows, size_t most) {
    uint64_t oldest = kept > CALLS_KEPT ? kept - CALLS_KEPT : 0, end = kept;
    while (end > oldest && calls[(end - 1) % CALLS_KEPT].step.time_ns > until_ns)
        end--;
    size_t count = end - oldest < most ? end - oldest : most;
    for (size_t i = 0; i < count; i++)
        rows[i] = as_recent(&calls[(end - count + i) % CALLS_KEPT]);
    return count;
}
