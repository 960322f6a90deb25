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

// Returns `hash` with the frames mixed in.
uint64_t python_read(struct python_stack *stack, struct python_thread thread, uint64_t hash);

// All but the parent.
struct tree_frame python_describe(struct python_stack *stack, size_t index);

#endif
