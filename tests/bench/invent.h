// The records of an invented training job, and the forms in which they can be written. One thread.
#ifndef GPUSHIM_TESTS_INVENT_H
#define GPUSHIM_TESTS_INVENT_H

#include "trace/format/schema.h"

#include <stdio.h>

enum { NAMES_LIMIT = 4096, PROCESS = 4100, MAIN_THREAD = PROCESS, BACKWARD_THREAD = 4163 };

// `add` takes a struct record_*, after the names that it uses. `end` gives the number of events.
struct form {
    void (*begin)(FILE *out);
    void (*add)(enum record_kind kind, const void *record);
    uint64_t (*end)(uint64_t time_ns);
};

extern const struct form native_form, kineto_form;

#endif
