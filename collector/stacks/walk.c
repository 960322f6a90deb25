#include "collector/stacks/walk.h"

#include <pthread.h>
#include <sys/resource.h>

#include "collector/stacks/sites.h"

enum {
    LARGEST_STACK_BYTES = 1 << 30,
    UNWINDER_STACK_BYTES = 16 << 10,
    SAVED_REGISTERS_MOST = 6,
};

extern void *first_stack_high __asm__("__libc_stack_end");

// pthread_getattr_np would read a file for the first thread, with one of the job's descriptors.
static bool find_first_stack(struct walk *walk) {
    struct rlimit limit;
    uintptr_t high = (uintptr_t)first_stack_high, here = (uintptr_t)__builtin_frame_address(0);
    if (getrlimit(RLIMIT_STACK, &limit) != 0)
        return false;
    size_t size = limit.rlim_cur < LARGEST_STACK_BYTES ? limit.rlim_cur : LARGEST_STACK_BYTES;
    if (here > high || here < high - size)
        return false;
    walk->stack_low = high - size;
    walk->stack_high = high;
    return true;
}

void walk_find_stack(struct walk *walk) {
    pthread_attr_t attributes;
    void *low;
    size_t size;
    walk->stack_low = walk->stack_high = 0;
    if (find_first_stack(walk) || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        walk->stack_high = (uintptr_t)low + size;
        walk->stack_low = walk->stack_high - (size < UINT32_MAX ? size : UINT32_MAX);
    }
    pthread_attr_destroy(&attributes);
}

// A function that realigns its stack saves its true top among its registers, and copies its return
// address to just above its frame pointer. Gives 0 if the frame is not like that.
__attribute__((noinline)) static uintptr_t realigned_top(uintptr_t sp, uintptr_t bp, int32_t offset,
                                                         uintptr_t high) {
    if (bp < sp || bp > high - 16 || offset >= 0)
        return 0;
    uintptr_t place = bp + (uintptr_t)offset;
    for (int i = 0; i < SAVED_REGISTERS_MOST && sp <= place && place < bp; i++, place -= 8) {
        uintptr_t top = walk_word_at(place);
        if (top > bp + 16 && top <= high && walk_word_at(top - 8) == walk_word_at(bp + 8))
            return top;
    }
    return 0;
}

struct registers {
    uintptr_t sp, bp;
};

// Every step moves to the caller's frame, whose return address then lies just below `sp`. This one
// takes any kind of rule, and gives a zero `sp` where there is no going on.
__attribute__((noinline)) static struct registers step(struct walk *walk, struct registers at,
                                                       const struct site *site, uint32_t number) {
    bool has_room = (uintptr_t)__builtin_frame_address(0) > walk->stack_low + UNWINDER_STACK_BYTES;
    if (site->kind == RULE_UNASKED && number && has_room)
        sites_learn_rule(number);
    enum rule_kind kind = site->kind;
    walk->whole = kind == RULE_OUTERMOST;
    if (kind == RULE_REALIGNED) {
        uintptr_t top = realigned_top(at.sp, at.bp, site->offset, walk->stack_high);
        return (struct registers){top, top ? walk_word_at(at.bp) : 0};
    }
    uintptr_t top = (kind == RULE_FROM_SP ? at.sp : at.bp) + (uintptr_t)site->offset;
    uintptr_t saved = top + (uintptr_t)site->bp_offset;
    if ((kind != RULE_FROM_SP && kind != RULE_FROM_BP) || top < at.sp + 8 ||
        top > walk->stack_high || saved < at.sp)
        return (struct registers){0};
    return (struct registers){top, saved < top ? walk_word_at(saved) : at.bp};
}

// Nearly all frames of optimised code are of this kind.
static inline bool step_quickly(struct registers *at, const struct site *site, uintptr_t high) {
    if (site->kind != RULE_FROM_SP)
        return false;
    uintptr_t top = at->sp + (uintptr_t)site->offset;
    if (top > high)
        return false;
    intptr_t bp_offset = site->bp_offset;
    if (bp_offset)
        at->bp = walk_word_at(top + (uintptr_t)bp_offset);
    at->sp = top;
    return true;
}

// A caller is often the site that was first seen just after its callee.
static inline size_t find_site(const struct sites *sites, size_t callee, uintptr_t return_address) {
    if (sites->by_number[callee + 1].return_address == return_address)
        return callee + 1;
    size_t number = sites->buckets[sites_first_bucket(return_address)];
    if (__builtin_expect(sites->by_number[number].return_address == return_address, true))
        return number;
    return sites_number(return_address);
}

uint64_t walk_stack(struct walk *walk, uintptr_t start) {
    const struct sites *sites = sites_table();
    uint64_t hash = MIX_START;
    uintptr_t high = walk->stack_high;
    struct registers at = {start + 16, walk_word_at(start)};
    struct walk_frame *frame = walk->frames;
    walk->whole = false;
    // On a stack that the job made for itself, there is no telling what is safe to read.
    if (!sites || at.sp <= walk->stack_low || at.sp >= high)
        at.sp = 0;
    for (size_t number = 0; at.sp && frame < walk->frames + WALK_LIMIT; frame++) {
        uintptr_t return_address = walk_word_at(at.sp - 8);
        if (!return_address)
            break;
        number = find_site(sites, number, return_address);
        if (!__builtin_expect(step_quickly(&at, &sites->by_number[number], high), true))
            at = step(walk, at, &sites->by_number[number], (uint32_t)number);
        *frame = (struct walk_frame){at.sp, number};
        hash = mix(hash, number);
    }
    walk->count = (size_t)(frame - walk->frames);
    return mix(hash, walk->whole);
}
