// hot_paths launch|tensor|range WARM_UP COUNT LIBC10: goes through one hot path so many times, and
// then COUNT times more inside `counted`, the only function in which callgrind collects.
#include "scripts/bench/native/driver.h"

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TENSOR_BYTES = 512, TENSORS = 64, DEVICE_TYPE_CUDA = 1 };

struct device {
    int8_t type, index;
};
typedef void report_function(uintptr_t address, int64_t change_bytes, size_t allocated_bytes,
                             size_t reserved_bytes, struct device device);
typedef void path_function(long count);

static CUstream stream;
static report_function *report;

static void launch(long count) {
    driver_launch_many(driver.cuLaunchKernel, stream, (int)count);
}

// Allocates all the tensors and frees them, over and over. Each of the two is an event.
static void tensor(long count) {
    for (long i = 0; i < count; i++) {
        size_t place = (size_t)i % TENSORS, frees = (size_t)i / TENSORS % 2;
        size_t live = frees ? TENSORS - place - 1 : place + 1;
        report((1UL << 40) + place * TENSOR_BYTES, frees ? -TENSOR_BYTES : TENSOR_BYTES,
               live * TENSOR_BYTES, 2 << 20, (struct device){DEVICE_TYPE_CUDA, 0});
    }
}

static void range(long count) {
    for (long i = 0; i < count; i++) {
        nvtxRangePushA("attention");
        nvtxRangePop();
    }
}

// Called through a pointer, so that it keeps its name and its frame.
static void counted(path_function *path, long count) {
    path(count);
    __asm__ volatile("");
}
static __typeof__(counted) *volatile const run_counted = counted;

static path_function *find_path(const char *name) {
    if (!strcmp(name, "launch"))
        return launch;
    if (!strcmp(name, "tensor"))
        return tensor;
    if (!strcmp(name, "range"))
        return range;
    driver_fail("no such path", name);
}

int main(int argc, char **argv) {
    if (argc != 5)
        driver_fail("usage", "hot_paths launch|tensor|range WARM_UP COUNT LIBC10");
    path_function *path = find_path(argv[1]);
    if (!dlopen(argv[4], RTLD_NOW | RTLD_GLOBAL))
        driver_fail("no stand-in for libc10", dlerror());
    report = (report_function *)dlsym(RTLD_DEFAULT,
                                      "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
    driver_start();
    stream = driver_new_stream();
    launch(1);
    path(strtol(argv[2], NULL, 10));
    run_counted(path, strtol(argv[3], NULL, 10));
    CHECK(driver.cuStreamSynchronize(stream));
    printf("{}\n");
    return 0;
}
