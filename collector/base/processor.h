// The few things that C cannot say of the processor. Any thread.
#ifndef GPUSHIM_COLLECTOR_BASE_PROCESSOR_H
#define GPUSHIM_COLLECTOR_BASE_PROCESSOR_H

#include <stdint.h>

#ifndef __x86_64__
#error "the shim has been written for x86-64 only"
#endif

enum { CACHE_LINE_BYTES = 64 };

// What Linux calls its clock source when that is the counter below.
#define PROCESSOR_COUNTER_NAME "tsc"

static inline uint64_t processor_counter(void) {
    return __builtin_ia32_rdtsc();
}

// It never faults.
static inline void processor_prefetch_for_writing(const void *address) {
    __asm__("prefetchw (%0)" : : "r"(address));
}

#endif
