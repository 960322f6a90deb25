// The process's CPython, if it has one: finding it, and knowing when a thread may read its own
// state. It never takes the GIL. The job's threads, unless it says otherwise.
#ifndef GPUSHIM_COLLECTOR_INTERPRETER_H
#define GPUSHIM_COLLECTOR_INTERPRETER_H

#include <stdbool.h>

#include "collector/stacks/python_layout.h"

struct python_thread {
    const struct python_layout *layout;
    const char *state;
};

// False if the calling thread has no state that can be read. If true, it stays readable until
// interpreter_leave. `is_first` is whether this is the process's first thread.
bool interpreter_enter(struct python_thread *thread, bool is_first);
void interpreter_leave(bool is_first);

// Where the list of all threads' states begins. They may be freed at any moment.
struct python_threads {
    const struct python_layout *layout;
    const char *code_type, *interpreter;
    const char *first_state; // NULL up to 3.10, where the interpreter too may be freed
};

// For a thread of ours. False if there is no running Python that can be read.
bool interpreter_threads(struct python_threads *threads);

// Whether the native frames of this object are only the interpreter at work.
bool interpreter_is(uint16_t object);

// Warns once of an interpreter that cannot be read. For a thread of ours.
void interpreter_warn(void);

#endif
