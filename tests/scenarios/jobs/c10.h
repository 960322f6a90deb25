// Stand-ins for PyTorch's two allocator libraries. The first has the functions that the shim hooks,
// under their C++ names, and the second calls them through the loader.
#ifndef GPUSHIM_SCENARIOS_C10_H
#define GPUSHIM_SCENARIOS_C10_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct c10_device {
    int8_t type, index;
};

void c10_report(
    void *address, int64_t change_bytes, size_t allocated_bytes, size_t reserved_bytes,
    struct c10_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void c10_report_failure(
    int64_t bytes, size_t allocated_bytes, size_t reserved_bytes,
    struct c10_device device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");
void *c10_allocate(size_t bytes) __asm__("_ZN3c109alloc_cpuEm");
void c10_free(void *address) __asm__("_ZN3c108free_cpuEPv");
// How many calls of all four have arrived.
uint64_t c10_calls(void);

// A caching allocator with a segment for each block, on the device of the thread's context.
struct c10_allocator {
    struct c10_block *(*allocate)(size_t bytes); // NULL if it is out of memory
    struct c10_block *(*allocate_on_cpu)(size_t bytes);
    void (*free)(struct c10_block *block);
    void (*empty_cache)(void);
    size_t allowed_bytes; // as by set_per_process_memory_fraction
    size_t piece_bytes;   // unless 0, segments are mapped in such pieces, as expandable ones are
};
extern struct c10_allocator c10_allocator;

#pragma GCC visibility pop

#endif
