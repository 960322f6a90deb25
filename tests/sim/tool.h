// The private interface through which the simulated CUPTI and NVML reach the simulated driver.
// Like the real ones they get it from cuGetExportTable. Any thread.
#ifndef GPUSHIM_SIM_TOOL_H
#define GPUSHIM_SIM_TOOL_H

#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "tests/sim/host.h"

enum { SIM_DEVICE_LIMIT = 8 };

enum work_kind { WORK_KERNEL, WORK_COPY, WORK_MEMSET };
enum place_kind { PLACE_PAGEABLE, PLACE_PINNED, PLACE_DEVICE, PLACE_ARRAY, PLACE_MANAGED };

struct place {
    enum place_kind kind;
    int device;
};

// The parameter of a kernel that waits for other processes. `arrive` is called each time that it
// is run; `end_ns` then gives the time at which that run ends, or 0 while that is not known.
struct meeting {
    void *(*arrive)(const struct meeting *meeting, uint64_t start_ns);
    uint64_t (*end_ns)(void *visit);
};

// A kernel that spins on a flag, or is in a meeting. Never freed.
struct waiter {
    uint64_t start_ns, limit_ns;
    _Atomic uint64_t end_ns; // 0 while it runs
    CUdeviceptr flag;
    _Atomic uint32_t *outcome;
    bool pinned;
    atomic_bool released;
    const struct meeting *meeting;
    void *visit;
};

static inline bool waiter_is_running(const struct waiter *waiter) {
    if (!waiter || waiter->end_ns)
        return false;
    uint64_t end_ns = waiter->meeting ? waiter->meeting->end_ns(waiter->visit) : 0;
    if (!end_ns || end_ns > sim_now_ns())
        return true;
    ((struct waiter *)waiter)->end_ns = end_ns;
    return false;
}

// It holds its stream for `slot_ns`. Unless `exact`, it runs for a varying part of that time.
struct work {
    enum work_kind kind;
    bool exact;
    uint64_t slot_ns;
    const char *name; // never freed
    unsigned grid[3], block[3], shared_bytes;
    uint64_t bytes;
    struct place from, to;
    struct waiter *waiter; // if set, that says when it ends
    const struct meeting *meeting;
};

// One driver call in progress. The last three fields are the tool's.
struct call {
    uint32_t callback_id;
    const char *name, *kernel_name;
    const void *laid_out_parameters; // only for calls that have a per-thread twin
    CUcontext context;
    CUresult result;
    const struct tool *tool;
    uint32_t attachment, correlation;
    uint64_t user_data;
};

// Work that runs back to back on one stream.
struct batch {
    const struct work *items;
    size_t count;
    uint64_t start_ns;
    uint32_t device, context, stream, graph;
};

struct tool {
    void (*enter)(struct call *call);
    void (*submit)(const struct call *call, const struct batch *batch);
    void (*leave)(struct call *call);
    void (*context_ending)(void);
    bool (*records)(void);
};

struct tool_table {
    void (*attach)(const struct tool *tool); // NULL detaches
    void (*halt)(uint64_t extra_ns); // holds up all launches until all work has ended, and longer
    uint64_t (*total_bytes)(void);
    uint64_t (*used_bytes)(int gpu); // by the machine's numbering, not CUDA's
    void (*log)(const char *event);
};

// A device's UUID is these bytes, with the last one replaced by its number.
#define SIM_UUID "\x51\x4d\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c"
#define SIM_UUID_TEXT "GPU-514d0001-0203-0405-0607-08090a0b0c"

// NULL if libcuda.so.1 is not the simulated one.
static inline const struct tool_table *tool_table_find(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetExportTable) *get = driver ? dlsym(driver, "cuGetExportTable") : NULL;
    const void *table = NULL;
    return get && get(&table, &(CUuuid){SIM_UUID}) == CUDA_SUCCESS ? table : NULL;
}

#endif
