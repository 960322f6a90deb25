// How to get from a frame to its caller's, at one return address. An unwinder is asked once for
// each address; walks then follow the rules by themselves. x86-64. Any thread.
#ifndef GPUSHIM_COLLECTOR_RULE_H
#define GPUSHIM_COLLECTOR_RULE_H

#include "collector/stacks/objects.h"

// A frame's top is its caller's stack pointer, just above the return address.
enum rule_kind {
    RULE_UNASKED,
    RULE_FROM_SP,   // the top is `offset` above the stack pointer
    RULE_FROM_BP,   // or above the frame pointer
    RULE_REALIGNED, // it is stored at `offset` from the frame pointer, or a few words lower
    RULE_OUTERMOST,
    RULE_NONE, // no unwinding information, or of a form that cannot be followed
};

struct rule {
    uint8_t kind;
    int16_t bp_offset; // where the caller's frame pointer is saved, from the top; 0 if it is not
    int32_t offset;
};

// RULE_NONE unless the offsets make sense. Under RULE_FROM_SP, walks rely on their being inside the
// frame.
static inline struct rule rule_of(enum rule_kind kind, int64_t offset, int64_t bp_offset) {
    if (offset != (int32_t)offset || offset % 8 || bp_offset % 8 || bp_offset > 0 ||
        bp_offset < INT16_MIN || (kind == RULE_FROM_SP && (offset < 8 || offset + bp_offset < 0)))
        return (struct rule){.kind = RULE_NONE};
    return (struct rule){(uint8_t)kind, (int16_t)bp_offset, (int32_t)offset};
}

// `address` is inside a call instruction. These need several KB of stack.
struct rule libgcc_rule(uintptr_t address);
struct rule libunwind_rule(const struct object *object, uintptr_t address);

// Begins to load libunwind, once. For a thread of ours.
void libunwind_start(void);
bool libunwind_is_ready(void);

#endif
