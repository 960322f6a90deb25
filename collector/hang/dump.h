// What the process is doing, as records on their way to the trace.
#ifndef GPUSHIM_COLLECTOR_HANG_DUMP_H
#define GPUSHIM_COLLECTOR_HANG_DUMP_H

#include "collector/hang/errors.h"

enum { DUMP_THREADS_LIMIT = 256, DUMP_ROWS_LIMIT = 2048 };

struct dump_row {
    enum record_kind kind;
    union {
        struct {
            uint64_t time_ns;
            uint32_t dump;
        } any; // filled in as it is written
        struct record_dump_thread thread;
        struct record_dump_call call;
        struct record_dump_traffic traffic;
        struct record_dump_collective collective;
    };
};

struct dump {
    struct dump *next;
    struct record_dump head;
    bool is_resumption; // and has only the two times
    size_t count;
    struct dump_row rows[];
};

// The watch thread. NULL without memory. The error may be NULL; without one this takes some 50 ms.
struct dump *dump_make(const struct sticky_error *error);

// Whether any thread is in a hooked call.
bool dump_sees_a_call(void);

#endif
