// The latest events, kept so that steps can be cut out of them afterwards. An entry's place is its
// number in the whole stream. It belongs to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_HISTORY_H
#define GPUSHIM_COMMON_DETECTOR_HISTORY_H

#include "trace/common/detector_traits.h"
#include "trace/common/step_event.h"

#include <stdbool.h>
#include <stddef.h>

enum { HISTORY_ENTRIES = 1 << 18, HISTORY_THREADS = 256 };

#define MILLISECONDS(count) (UINT64_C(1000000) * (count))

struct entry {
    uint64_t time_ns;
    uint64_t amount;  // as the event's, but the whole span of a synchronisation or a range
    uint32_t symbol;  // what was done, whatever its size; never 0
    uint32_t pair;    // that and what its thread did before, or 0 if it can't mark a cycle
    uint32_t span_ns; // capped
    uint16_t traits;
    uint8_t kind;
    uint8_t thread; // its slot in the history
};

struct history {
    uint64_t end;
    uint32_t flush_pair, flushes; // a kernel that follows a large fill, and how often in a row
    uint64_t timed_blocks;
    uint32_t launched; // the latest launch's symbol, on any thread
    bool flushed;
    struct history_thread {
        uint64_t end; // past its latest entry
        uint32_t id, symbol;
        bool uploading;
    } threads[HISTORY_THREADS];
    struct entry entries[HISTORY_ENTRIES];
};

// The entries from `from` up to, but not with, `to`.
struct stretch {
    uint64_t from, to;
};

const struct entry *history_add(struct history *history, const struct step_event *event);

static inline const struct entry *history_at(const struct history *history, uint64_t place) {
    return &history->entries[place % HISTORY_ENTRIES];
}

// The first place from `place` on that is still kept.
static inline uint64_t history_kept(const struct history *history, uint64_t place) {
    return history->end - place > HISTORY_ENTRIES ? history->end - HISTORY_ENTRIES : place;
}

static inline bool entry_is_launch(const struct entry *entry) {
    return entry->kind == EVENT_LAUNCH || entry->kind == EVENT_GRAPH;
}

// It gives the GPU something to do.
static inline bool entry_is_work(const struct entry *entry) {
    return entry->kind <= EVENT_MEMSET;
}

// A step must do something of substance: have one of the traits in `substance`, or if that is 0,
// launch anything but a filling kernel.
static inline bool entry_has_substance(const struct entry *entry, unsigned substance) {
    return substance ? entry->traits & substance
                     : entry_is_launch(entry) && !(entry->traits & TRAIT_FILLING);
}

// All the traits that the entries have between them.
unsigned history_traits(const struct history *history, struct stretch stretch);
uint64_t history_launches(const struct history *history, struct stretch stretch);

#endif
