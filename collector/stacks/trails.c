#include "collector/stacks/trails.h"

#include <string.h>

#include "collector/base/processor.h"
#include "collector/stacks/sites.h"

enum { PLACE_BITS = 17, PLACE_LIMIT = 1 << PLACE_BITS, PREFETCHED_LINES = 8 };

// A check is a word's value, above its place in words from the start.
struct trail {
    uint64_t hash, start, count;
    uint64_t checks[];
};

enum { HEAD_WORDS = sizeof(struct trail) / sizeof(uint64_t) };

static struct trail *trail_at(struct trails *trails, size_t place) {
    return (struct trail *)&trails->words[place];
}

void trails_forget(struct trails *trails) {
    memset(trails->sequels, 0, sizeof trails->sequels);
    memset(trails->buckets, 0, sizeof trails->buckets);
    trails->used_words = HEAD_WORDS; // the empty trail, which no start fits
    trails->unloads = sites_unloads();
}

// With the same start, every place lies in the part of the stack that the walk read.
static inline bool fits(const struct trail *trail, uintptr_t start) {
    if (trail->start != start)
        return false;
    uint64_t difference = 0;
    for (const uint64_t *check = trail->checks; check < trail->checks + trail->count; check++)
        difference |= walk_word_at(start + *check % PLACE_LIMIT * 8) ^ *check >> PLACE_BITS;
    return !difference;
}

static void put_first(uint16_t ways[TRAIL_WAYS], uint16_t place) {
    uint16_t moved = place;
    for (size_t way = 0; way < TRAIL_WAYS; way++) {
        uint16_t next = ways[way];
        ways[way] = moved;
        if ((moved = next) == place)
            return;
    }
}

uint64_t trails_follow(struct trails *trails, uintptr_t start) {
    if (trails->unloads != sites_unloads())
        trails_forget(trails);
    uint16_t *ways = trails->sequels[trails->previous];
    for (size_t way = 0; way < TRAIL_WAYS; way++) {
        const struct trail *trail = trail_at(trails, ways[way]);
        if (fits(trail, start)) {
            put_first(ways, ways[way]);
            return trail->hash;
        }
    }
    return 0;
}

static bool add_check(struct trail *trail, uintptr_t address) {
    uint64_t value = walk_word_at(address), place = (address - trail->start) / 8;
    trail->checks[trail->count++] = value << PLACE_BITS | place;
    return address % 8 == 0 && place < PLACE_LIMIT && !(value >> (64 - PLACE_BITS));
}

// A walk is decided by its return addresses, and by the saved frame pointers that it went by.
static bool add_checks(struct trail *trail, const struct walk *walk) {
    const struct sites *sites = sites_table();
    uintptr_t sp = trail->start + 16, saved_bp = trail->start;
    for (const struct walk_frame *frame = walk->frames; frame < walk->frames + walk->count;
         sp = frame++->top) {
        const struct site *site = &sites->by_number[frame->site];
        enum rule_kind kind = site->kind;
        if (kind == RULE_REALIGNED || !add_check(trail, sp - 8) ||
            (kind == RULE_FROM_BP && !add_check(trail, saved_bp)))
            return false;
        if (site->bp_offset)
            saved_bp = frame->top + (uintptr_t)site->bp_offset;
    }
    return true;
}

static uint16_t add(struct trails *trails, const struct walk *walk, uintptr_t start,
                    uint64_t hash) {
    if (trails->used_words + HEAD_WORDS + 2 * walk->count > TRAIL_WORDS)
        trails_forget(trails);
    size_t place = trails->used_words;
    struct trail *trail = trail_at(trails, place);
    *trail = (struct trail){hash, start, 0};
    if (!add_checks(trail, walk))
        return 0;
    trails->used_words += HEAD_WORDS + trail->count;
    return (uint16_t)place;
}

// A walk that broke off may get further another time.
void trails_keep(struct trails *trails, const struct walk *walk, uintptr_t start, uint64_t hash) {
    if (!walk->whole)
        return;
    uint16_t *bucket = &trails->buckets[mix(hash, start) % TRAIL_BUCKETS];
    if (!fits(trail_at(trails, *bucket), start))
        *bucket = add(trails, walk, start, hash);
    if (*bucket)
        put_first(trails->sequels[trails->previous], *bucket);
}

void trails_move_on(struct trails *trails, uint64_t hash) {
    trails->previous = hash % TRAIL_SEQUELS;
    uintptr_t likeliest = (uintptr_t)trail_at(trails, trails->sequels[trails->previous][0]);
    for (size_t line = 0; line < PREFETCHED_LINES; line++)
        __builtin_prefetch((const void *)(likeliest + line * CACHE_LINE_BYTES));
}
