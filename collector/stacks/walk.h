// Walks the calling thread's native frames. It reads only between the stack pointer and the top of
// that thread's stack, so a wrong rule can spoil a stack but cannot fault.
#ifndef GPUSHIM_COLLECTOR_WALK_H
#define GPUSHIM_COLLECTOR_WALK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "collector/base/libc_lookup.h"

// Far above the depth limit, because most of an interpreter's frames are then left out.
enum { WALK_LIMIT = 2048 };

struct walk_frame {
    uintptr_t top; // 0 if it is not known
    size_t site;
};

// Innermost first.
struct walk {
    uintptr_t stack_low, stack_high;
    size_t count;
    bool whole; // it reached the thread's first function
    struct walk_frame frames[WALK_LIMIT];
};

// Once on each thread, before its first walk.
void walk_find_stack(struct walk *walk);

// Gives a hash of the frames. `start` is the frame address of a function that has yet to return,
// and its caller comes first.
uint64_t walk_stack(struct walk *walk, uintptr_t start);

BEFORE_SANITIZERS static inline uintptr_t walk_word_at(uintptr_t address) {
    return *(const uintptr_t *)address;
}

#endif
