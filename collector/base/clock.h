// The trace clock, which orders the records of all threads. Any thread, and signal handlers.
#ifndef GPUSHIM_COLLECTOR_BASE_CLOCK_H
#define GPUSHIM_COLLECTOR_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

static inline uint64_t clock_read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}

// Settings may hold any length of time, so sums stop at NEVER.
static inline uint64_t clock_add(uint64_t time_ns, uint64_t length_ns) {
    return length_ns > NEVER - time_ns ? NEVER : time_ns + length_ns;
}

static inline uint64_t clock_earlier(uint64_t a_ns, uint64_t b_ns) {
    return a_ns < b_ns ? a_ns : b_ns;
}

#endif
