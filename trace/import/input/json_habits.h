// A shortcut from one value to the next. A program writes the same commas, spaces and key after the
// same key, so those bytes are remembered and compared instead of read. One thread each.
#ifndef GPUSHIM_IMPORT_INPUT_JSON_HABITS_H
#define GPUSHIM_IMPORT_INPUT_JSON_HABITS_H

#include "trace/import/input/json_scan.h"

#include <emmintrin.h>

enum { HABITS_LIMIT = 256, HABIT_FOLLOWERS = 4, HABIT_BYTES = 3 * sizeof(__m128i) };

struct habit {
    char bytes[HABIT_BYTES];
    uint64_t places; // a bit for each of those that count
    uint8_t size_bytes, meaning;
    uint8_t followers[HABIT_FOLLOWERS], misses;
};

// For objects of one kind. Zeroed, it has none; number 0 stands for an object's start.
struct habits {
    struct habit list[HABITS_LIMIT];
    size_t count;
};

// What a key means to the caller, below 256. It must always give the same for the same key.
typedef unsigned key_reader(struct text key);

// The long way of the next function.
bool habits_learn(struct habits *habits, unsigned *last, struct scan *scan, key_reader *read,
                  unsigned *meaning);

static inline bool habit_is_at(const struct habit *habit, const char *at) {
    uint64_t same = 0;
    for (size_t i = 0; i < HABIT_BYTES; i += sizeof(__m128i)) {
        __m128i seen = _mm_loadu_si128((const void *)(at + i));
        __m128i known = _mm_loadu_si128((const void *)(habit->bytes + i));
        same |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(seen, known)) << i;
    }
    return !(habit->places & ~same);
}

// As scan_member. `last` is 0 at an object's start.
static inline bool habits_member(struct habits *habits, unsigned *last, struct scan *scan,
                                 key_reader *read, unsigned *meaning) {
    const uint8_t *followers = habits->list[*last].followers;
    bool has_room = scan->end - scan->at > HABIT_BYTES;
    for (size_t i = 0; has_room && i < HABIT_FOLLOWERS && followers[i]; i++) {
        const struct habit *habit = &habits->list[followers[i]];
        if (habit_is_at(habit, scan->at)) {
            scan->at += habit->size_bytes;
            *meaning = habit->meaning;
            *last = followers[i];
            return true;
        }
    }
    return habits_learn(habits, last, scan, read, meaning);
}

#endif
