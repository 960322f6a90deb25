// The name of a launched kernel, asked of the driver once for each handle, with no help from
// CUPTI. Lock-free; the job's threads.
#ifndef GPUSHIM_COLLECTOR_CUDA_KERNEL_NAMES_H
#define GPUSHIM_COLLECTOR_CUDA_KERNEL_NAMES_H

#include <stdbool.h>
#include <stdint.h>

#include "collector/base/processor.h"

struct kernel_name {
    uint32_t id; // 0 if the driver cannot tell
    bool ends_step;
};

// `handle` is a CUfunction or a CUkernel that was just launched.
struct kernel_name kernel_names_find(void *handle);
// The same, but false where the driver would have to be asked.
bool kernel_names_known(void *handle, struct kernel_name *name);

// Before the whole cache stands one page of the kernels that were launched last.
enum { KERNEL_NAMES_LATEST_BITS = 8 };
#define KERNEL_NAMES_SCRAMBLE UINT64_C(0x9e3779b97f4a7c15)
extern struct kernel_entry {
    _Atomic uint64_t check, value;
} kernel_names_latest[1 << KERNEL_NAMES_LATEST_BITS] __attribute__((visibility("hidden")));

static inline struct kernel_entry *kernel_names_place(void *handle) {
    return &kernel_names_latest[(uintptr_t)handle * KERNEL_NAMES_SCRAMBLE >>
                                (64 - KERNEL_NAMES_LATEST_BITS)];
}

// Starts to fetch the entry, which then comes during the launch.
static inline void kernel_names_expect(void *handle) {
    __builtin_prefetch(kernel_names_place(handle));
}

// Call before and after code is unloaded: its handles may come back as other kernels'.
void kernel_names_forget(void);

#endif
