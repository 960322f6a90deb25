// What the simulated libraries need from the host: their SIM_* variables, a clock, and a sleep.
// Any thread.
#ifndef GPUSHIM_SIM_HOST_H
#define GPUSHIM_SIM_HOST_H

#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#define SIM_EXPORT __attribute__((visibility("default")))
#define SIM_SECOND_NS UINT64_C(1000000000)

static inline uint64_t sim_number(const char *variable, uint64_t fallback) {
    const char *value = getenv(variable);
    return value && *value ? strtoull(value, NULL, 0) : fallback;
}

static inline uint64_t sim_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SIM_SECOND_NS + (uint64_t)now.tv_nsec;
}

static inline uint64_t sim_now_ns(void) {
    return sim_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec sim_timespec(uint64_t time_ns) {
    return (struct timespec){(time_t)(time_ns / SIM_SECOND_NS), (long)(time_ns % SIM_SECOND_NS)};
}

// A bare system call, so that the simulation has no cancellation point. Short waits spin, as the
// real driver's do: a sleep would overshoot them several times over.
static inline void sim_wait_until(uint64_t time_ns) {
    struct timespec until = sim_timespec(time_ns);
    for (uint64_t now_ns; (now_ns = sim_now_ns()) < time_ns;)
        if (time_ns - now_ns > 50000)
            syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

// For the simulation's own objects, which no test exhausts.
static inline void *sim_new(size_t size_bytes) {
    void *memory = calloc(1, size_bytes);
    if (!memory)
        abort();
#ifdef __SANITIZE_ADDRESS__
    __lsan_ignore_object(memory); // a job need not destroy what it has made
#endif
    return memory;
}

#endif
