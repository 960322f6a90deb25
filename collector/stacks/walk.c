#include "collector/stacks/walk.h"

#include <pthread.h>
#include <sys/resource.h>

#include "collector/stacks/mix.h"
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

BEFORE_SANITIZERS static inline uintptr_t word_at(uintptr_t address) {
    return *(const uintptr_t *)address;
}

// A function that realigns its stack saves its true top among its registers, and copies its return
// address to just above its frame pointer. Gives 0 if the frame is not like that.
__attribute__((noinline)) static uintptr_t realigned_top(uintptr_t sp, uintptr_t bp, int32_t offset,
                                                         uintptr_t high) {
    if (bp < sp || bp > high - 16 || offset >= 0)
        return 0;
    uintptr_t place = bp + (uintptr_t)offset;
    for (int i = 0; i < SAVED_REGISTERS_MOST && sp <= place && place < bp; i++, place -= 8) {
        uintptr_t top = word_at(place);
        if (top > bp + 16 && top <= high && word_at(top - 8) == word_at(bp + 8))
            return top;
    }
    return 0;
}

struct registers {
    uintptr_t sp, bp;
};

// Moves to the caller's frame, whose return address then lies just below `sp`.
static inline bool step(struct registers *at, struct rule rule, uintptr_t high) {
    uintptr_t top;
    if (__builtin_expect(rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_BP, true)) {
        top = (rule.kind == RULE_FROM_SP ? at->sp : at->bp) + (uintptr_t)rule.offset;
        if (top < at->sp + 8 || top > high)
            return false;
        uintptr_t saved = top + (uintptr_t)(8 * rule.bp_word);
        if (saved < at->sp)
            return false;
        at->bp = rule.bp_word ? word_at(saved) : at->bp;
    } else {
        top = rule.kind == RULE_REALIGNED ? realigned_top(at->sp, at->bp, rule.offset, high) : 0;
        if (!top)
            return false;
        at->bp = word_at(at->bp);
    }
    at->sp = top;
    return true;
}

__attribute__((noinline)) static struct rule learn(const struct walk *walk, uint32_t site) {
    bool has_room = (uintptr_t)__builtin_frame_address(0) > walk->stack_low + UNWINDER_STACK_BYTES;
    return site && has_room ? sites_learn_rule(site) : (struct rule){.kind = RULE_NONE};
}

__attribute__((noinline)) uint64_t walk_stack(struct walk *walk, uint64_t hash) {
    const struct site *sites = sites_table();
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0), high = walk->stack_high;
    struct registers at = {frame + 16, word_at(frame)};
    struct rule rule = {.kind = RULE_NONE};
    size_t count = 0;
    // On a stack that the job made for itself, there is no telling what is safe to read.
    bool goes_on = sites && walk->stack_low < at.sp && at.sp < high;
    for (uint32_t site = 0; goes_on && count < WALK_LIMIT; count++) {
        uintptr_t return_address = word_at(at.sp - 8);
        // A caller is often the site that was first seen just after its callee.
        if (atomic_load(&sites[++site].return_address) != return_address || !return_address)
            site = sites_number(return_address);
        rule = atomic_load(&sites[site].rule);
        if (rule.kind == RULE_UNASKED)
            rule = learn(walk, site);
        goes_on = step(&at, rule, high);
        walk->frames[count].site = site;
        walk->frames[count].depth_bytes = (uint32_t)(high - at.sp);
        hash = mix(hash, site);
    }
    walk->count = count;
    walk->whole = rule.kind == RULE_OUTERMOST;
    return mix(hash, walk->whole);
}
