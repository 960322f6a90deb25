#include "trace/common/detector_history.h"

enum { FLUSH_BLOCKS = 4096, TIMED_RUNS = 8, THREAD_PROBES = 8 };

static uint32_t mix(uint32_t a, uint32_t b) {
    uint64_t product = (((uint64_t)a << 32 | b) + 1) * UINT64_C(0x9e3779b97f4a7c15);
    product = (product ^ product >> 32) * UINT64_C(0xd6e8feb86659fd93);
    uint32_t value = (uint32_t)(product >> 32);
    return value ? value : 1;
}

// A copy from pageable memory ends in a synchronisation, which waits for no result.
static unsigned traits_of(const struct step_event *event, bool uploading) {
    switch (event->kind) {
    case EVENT_LAUNCH:
    case EVENT_RANGE:
        return event->traits;
    case EVENT_GRAPH:
        return TRAIT_MODEL | TRAIT_REPLAY;
    case EVENT_COPY_TO_HOST:
        return TRAIT_WAIT;
    case EVENT_SYNC:
        return uploading ? 0 : TRAIT_WAIT;
    case EVENT_CAPTURE:
        return TRAIT_SETUP;
    default:
        return 0;
    }
}

// How autotuners time a kernel: they flush the cache with a large fill and run it, over and over.
static bool is_being_timed(struct history *history, const struct entry *launch) {
    bool flushed = history->flushed;
    history->flushed = launch->traits & TRAIT_FILLING && launch->amount >= FLUSH_BLOCKS;
    if (history->flushed)
        return false;
    history->flushes =
        flushed && launch->pair == history->flush_pair && launch->amount == history->timed_blocks
            ? history->flushes + 1
            : 0;
    history->flush_pair = launch->pair;
    history->timed_blocks = launch->amount;
    return history->flushes >= TIMED_RUNS && launch->kind == EVENT_LAUNCH;
}

// A new thread starts afresh, in the place of the neighbour that has been silent longest.
static struct history_thread *thread_of(struct history *history, uint32_t id) {
    struct history_thread *oldest = NULL;
    for (uint32_t i = 0; i < THREAD_PROBES; i++) {
        struct history_thread *thread = &history->threads[(id + i) % HISTORY_THREADS];
        if (thread->id == id)
            return thread;
        if (!oldest || thread->end < oldest->end)
            oldest = thread;
    }
    *oldest = (struct history_thread){.id = id};
    return oldest;
}

const struct entry *history_add(struct history *history, const struct step_event *event) {
    struct history_thread *thread = thread_of(history, event->thread);
    thread->end = history->end + 1;
    bool named = event->kind <= EVENT_GRAPH || event->kind == EVENT_RANGE;
    bool spans = event->kind == EVENT_SYNC || event->kind == EVENT_RANGE;
    struct entry *entry = &history->entries[history->end++ % HISTORY_ENTRIES];
    *entry = (struct entry){
        .time_ns = event->time_ns,
        .amount = spans ? event->span_ns : event->amount,
        .symbol = mix(event->kind, named ? event->identity : 0),
        .span_ns = event->span_ns < UINT32_MAX ? (uint32_t)event->span_ns : UINT32_MAX,
        .traits = (uint16_t)traits_of(event, thread->uploading),
        .kind = event->kind,
        .thread = (uint8_t)(thread - history->threads),
    };
    if (entry_is_launch(entry) || entry->traits & (TRAIT_WAIT | TRAIT_PROGRAM)) {
        // For a thread that only waits, or joins in launching one kernel, the first is like the
        // rest.
        if (!thread->symbol && (entry->traits & TRAIT_WAIT || entry->symbol == history->launched))
            thread->symbol = entry->symbol;
        entry->pair = mix(thread->symbol, entry->symbol);
        thread->symbol = entry->symbol;
    }
    if (entry_is_launch(entry))
        history->launched = entry->symbol;
    if (entry_is_launch(entry) && is_being_timed(history, entry))
        entry->traits |= TRAIT_SETUP;
    if (event->kind <= EVENT_SYNC)
        thread->uploading = event->kind == EVENT_COPY_TO_DEVICE;
    return entry;
}

unsigned history_traits(const struct history *history, struct stretch stretch) {
    unsigned traits = 0;
    for (uint64_t at = history_kept(history, stretch.from); at < stretch.to; at++)
        traits |= history_at(history, at)->traits;
    return traits;
}

uint64_t history_launches(const struct history *history, struct stretch stretch) {
    uint64_t launches = 0;
    for (uint64_t at = history_kept(history, stretch.from); at < stretch.to; at++)
        launches += entry_is_launch(history_at(history, at));
    return launches;
}
