// Reads the calling thread's own Python frames, which stand still while it is in native code.
// Only between interpreter_enter and interpreter_leave.
#ifndef GPUSHIM_COLLECTOR_PYTHON_H
#define GPUSHIM_COLLECTOR_PYTHON_H

#include "collector/stacks/interpreter.h"
#include "collector/stacks/python_code.h"
#include "collector/stacks/stacks.h"
#include "collector/stacks/tree.h"

struct python_frame {
    const char *code;
    int32_t instruction;
    // On the outermost of the frames that one run of the interpreter's loop holds, an address in
    // the native frame of that run. Else 0.
    uintptr_t anchor;
};

// Innermost first. It keeps one more than a stack may have, to show that it was cut.
struct python_stack {
    const struct python_layout *layout;
    const char *code_type; // once one has been seen
    size_t count;
    struct python_frame frames[STACK_DEPTH_LIMIT + 1];
    char scratch[PYTHON_TEXT_BYTES];
    struct line_tables line_tables; // untouched from 3.12, where code has a version
};

static inline const char *python_frame_code(const struct python_layout *layout, const char *frame) {
    enum { REFERENCE_TAGS = 3 }; // 3.14 keeps them in a pointer's low bits
    return (const char *)(long_at(frame, layout->code) & ~(int64_t)REFERENCE_TAGS);
}

// False for a frame that has not begun, which Python's tracebacks leave out too. The frame and its
// code may be copies.
static inline bool python_frame_place(const struct python_layout *layout, const char *frame,
                                      const char *code, struct python_frame *out) {
    *out = (struct python_frame){.code = python_frame_code(layout, frame)};
    if (!layout->owner) {
        out->instruction = int_at(frame, layout->instruction);
        return true;
    }
    uintptr_t offset = (uintptr_t)pointer_at(frame, layout->instruction) - (uintptr_t)out->code;
    out->instruction = (int32_t)((int64_t)(offset - layout->code_size) >> 1);
    return frame[layout->owner] == OWNED_BY_GENERATOR ||
           out->instruction >= int_at(code, layout->first_traceable);
}

// Returns `hash` with the frames mixed in.
uint64_t python_read(struct python_stack *stack, struct python_thread thread, uint64_t hash);

// All but the parent.
struct tree_frame python_describe(struct python_stack *stack, size_t index);

#endif
