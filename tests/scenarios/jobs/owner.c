// A library that holds memory of its own, of three kinds: 1, 2 and 4 MiB.
#include <cuda.h>
#include <dlfcn.h>

#include "tests/scenarios/jobs/check.h"

EXPORT void owner_allocate(void) {
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CHECK(cuMemAlloc(&address, 1 << 20));
    CHECK(cuMemAllocAsync(&address, 2 << 20, NULL));
    CHECK(cuMemCreate(&handle, 4 << 20, &where, 0));
}

// For `lookups`, which loads this library privately: only its own scope has the driver.
EXPORT void plugin_run(void) {
    CUcontext context;
    __typeof__(cuMemAlloc) *allocate = dlsym(RTLD_DEFAULT, "cuMemAlloc_v2");
    EXPECT(allocate);
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(allocate(&(CUdeviceptr){0}, 4096));
}
