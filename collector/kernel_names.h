// The name of a launched kernel, asked of the driver once for each handle, with no help from
// CUPTI. Lock-free; the job's threads.
#ifndef GPUSHIM_COLLECTOR_KERNEL_NAMES_H
#define GPUSHIM_COLLECTOR_KERNEL_NAMES_H

#include <stdbool.h>
#include <stdint.h>

struct kernel_name {
    uint32_t id; // 0 if the driver cannot tell
    bool ends_step;
};

// `handle` is a CUfunction or a CUkernel that was just launched.
struct kernel_name kernel_names_find(void *handle);
// The same, but false where the driver would have to be asked.
bool kernel_names_known(void *handle, struct kernel_name *name);

// Call before and after code is unloaded: its handles may come back as other kernels'.
void kernel_names_forget(void);

#endif
