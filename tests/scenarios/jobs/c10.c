#include "tests/scenarios/jobs/c10.h"

#include <stdatomic.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static _Atomic uint64_t calls;

// Relaxed, so that ThreadSanitizer sees no order between threads that the real one lacks.
static void count(void) {
    atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
}

void c10_report(void *address, int64_t change_bytes, size_t allocated_bytes, size_t reserved_bytes,
                struct c10_device device) {
    count();
}

void c10_report_failure(int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
                        struct c10_device device) {
    count();
}

void *c10_allocate(size_t bytes) {
    count();
    return malloc(bytes);
}

void c10_free(void *address) {
    count();
    free(address);
}

uint64_t c10_calls(void) {
    return calls;
}
