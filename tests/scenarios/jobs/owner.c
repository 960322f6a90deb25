// A library that holds memory of its own, of three kinds: 1, 2 and 4 MiB.
#include <cuda.h>

#include "tests/scenarios/jobs/check.h"

__attribute__((visibility("default"))) void owner_allocate(void) {
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CHECK(cuMemAlloc(&address, 1 << 20));
    CHECK(cuMemAllocAsync(&address, 2 << 20, NULL));
    CHECK(cuMemCreate(&handle, 4 << 20, &where, 0));
}
