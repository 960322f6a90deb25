// A thread's earlier walks, each kept as the words of the stack that decided it. A walk waits for
// memory at every frame, but a trail's words lie together and are compared all at once. The trails
// to try are those that came after the previous stack before. Each thread has its own.
#ifndef GPUSHIM_COLLECTOR_TRAILS_H
#define GPUSHIM_COLLECTOR_TRAILS_H

#include "collector/stacks/walk.h"

enum { TRAIL_SEQUELS = 2048, TRAIL_WAYS = 4, TRAIL_BUCKETS = 4096, TRAIL_WORDS = 1 << 15 };

// A trail is known by its place in `words`; 0 is none. When they are full, all are forgotten.
struct trails {
    size_t used_words, previous;
    unsigned unloads;
    uint16_t sequels[TRAIL_SEQUELS][TRAIL_WAYS]; // the latest first
    uint16_t buckets[TRAIL_BUCKETS];
    uint64_t words[TRAIL_WORDS];
};

// Also before the first use on each thread.
void trails_forget(struct trails *trails);

// The hash that walk_stack would give from this frame, or 0 if no trail that was tried fits.
uint64_t trails_follow(struct trails *trails, uintptr_t start);

// After walk_stack, with its start and its result.
void trails_keep(struct trails *trails, const struct walk *walk, uintptr_t start, uint64_t hash);

// Tells of the stack that was just taken, by any hash of it, so as to expect the next.
void trails_move_on(struct trails *trails, uint64_t hash);

#endif
