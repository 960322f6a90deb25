// The latest few periods during which something was so. Steps are told late, and are then judged
// against these. The caller keeps threads apart.
#ifndef GPUSHIM_COLLECTOR_WINDOWS_PERIODS_H
#define GPUSHIM_COLLECTOR_WINDOWS_PERIODS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PERIODS_KEPT = 256 };

// All zero is none.
struct periods {
    size_t count;
    struct period {
        uint64_t start_ns, end_ns; // NEVER while it lasts
    } latest[PERIODS_KEPT];
};

// Begins or ends one at that time, unless that is how things stand already.
void periods_set(struct periods *periods, bool on, uint64_t time_ns);
bool periods_is_on(const struct periods *periods);

bool periods_touch(const struct periods *periods, uint64_t start_ns, uint64_t end_ns);
bool periods_cover(const struct periods *periods, uint64_t start_ns, uint64_t end_ns);

#endif
