#include "scripts/bench/native/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct driver driver;

static const char PTX[] = ".version 7.0\n"
                          ".target sm_75\n"
                          ".address_size 64\n"
                          ".visible .entry empty()\n"
                          "{\n"
                          "  ret;\n"
                          "}\n";

void driver_fail(const char *what, const char *detail) {
    fprintf(stderr, "%s: %s\n", what, detail);
    exit(1);
}

void driver_check(CUresult status, const char *call) {
    if (status == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s: CUDA error %d\n", call, status);
    exit(1);
}

void *driver_find(const char *name) {
    void *function = dlsym(driver.library, name);
    if (!function)
        driver_fail("the driver lacks", name);
    return function;
}

#define DRIVER_FIND(name) driver.name = REAL(name);

void driver_start(void) {
    CUdevice device;
    CUmodule module;
    driver.library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver.library)
        driver_fail("no CUDA driver", dlerror());
    DRIVER_FUNCTIONS(DRIVER_FIND)
    CHECK(driver.cuInit(0));
    CHECK(driver.cuDeviceGet(&device, 0));
    CHECK(driver.cuDevicePrimaryCtxRetain(&driver.context, device));
    CHECK(driver.cuCtxSetCurrent(driver.context));
    CHECK(driver.cuModuleLoadData(&module, PTX));
    CHECK(driver.cuModuleGetFunction(&driver.empty_kernel, module, "empty"));
}

CUstream driver_new_stream(void) {
    CUstream stream;
    CHECK(driver.cuCtxSetCurrent(driver.context));
    CHECK(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

void driver_launch_many(launch_function *launch, CUstream stream, int count) {
    for (int i = 0; i < count; i++)
        CHECK(launch(driver.empty_kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}
