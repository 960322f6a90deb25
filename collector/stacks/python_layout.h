// Where CPython keeps what a stack needs, version by version, so that the build needs none of its
// headers. Offsets are in bytes, for 64-bit builds that have a GIL. Any thread.
#ifndef GPUSHIM_COLLECTOR_PYTHON_LAYOUT_H
#define GPUSHIM_COLLECTOR_PYTHON_LAYOUT_H

#include <stdint.h>
#include <string.h>

// The same in every version.
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16, // of a str or a bytes
    TYPE_NAME = 24,
    TYPE_SIZE = 32,
    BYTES_DATA = 32,
    STR_HASH = 24,
    STR_STATE = 32,
    STATE_PREVIOUS = 0, // of a thread's state
    STATE_NEXT = 8,
    STATE_INTERPRETER = 16,
};

enum { OLD_FIRST_STATE = 8 }; // in an interpreter, up to 3.10
enum { STR_COMPACT = 0x20, STR_ASCII = 0x40 };
enum { OWNED_BY_GENERATOR = 1, OWNED_BY_NATIVE_STACK_FROM = 3 };

struct python_layout {
    unsigned minor;
    // In a thread's state. Each run of the interpreter's loop has a `cframe` on the native stack.
    uint16_t thread_frame, thread_cframe, cframe_frame, cframe_previous;
    // In a frame. One that `is_entry` is the first of its run; from 3.12 a frame that the native
    // stack owns stands before that instead.
    uint16_t previous, code, instruction, owner, is_entry;
    // In a code object, whose instructions follow its fixed part. `version` is unique, or 0.
    uint16_t code_size, file, name, first_line, line_table, first_traceable, version;
    // Where the characters of a str start.
    uint16_t ascii_data, other_data;
    // In a thread's state, its pthread_t.
    uint16_t thread_handle;
};

// NULL unless this interpreter can be read. `version` is what Py_GetVersion says, and the other two
// are the symbols PyCode_Type and _PyRuntime.
const struct python_layout *python_layout_for(const char *version, const char *code_type,
                                              const char *runtime);

static inline const char *pointer_at(const char *object, size_t offset) {
    const char *pointer;
    memcpy(&pointer, object + offset, sizeof pointer);
    return pointer;
}

static inline int64_t long_at(const char *object, size_t offset) {
    return (int64_t)pointer_at(object, offset);
}

static inline int32_t int_at(const char *object, size_t offset) {
    int32_t number;
    memcpy(&number, object + offset, sizeof number);
    return number;
}

#endif
