// Someone else's preload, which builds cudaMalloc from virtual memory, as those that swap a job's
// memory out do. A small block goes into what is left of the last one's page, and cannot be freed.
// One thread.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

enum { PAGE_BYTES = 2 << 20, BLOCKS_LIMIT = 16 };

static struct block {
    CUdeviceptr address;
    size_t size_bytes;
    CUmemGenericAllocationHandle handle;
} blocks[BLOCKS_LIMIT];
static size_t block_count, spare_bytes;

EXPORT cudaError_t cudaMalloc(void **memory, size_t size_bytes) {
    if (size_bytes <= spare_bytes) {
        const struct block *last = &blocks[block_count - 1];
        *memory = (void *)(last->address + last->size_bytes - spare_bytes);
        spare_bytes -= size_bytes;
        return cudaSuccess;
    }
    EXPECT(block_count < BLOCKS_LIMIT);
    struct block *block = &blocks[block_count++];
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    block->size_bytes = (size_bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    CHECK(cuMemCreate(&block->handle, block->size_bytes, &where, 0));
    CHECK(cuMemAddressReserve(&block->address, block->size_bytes, 0, 0, 0));
    CHECK(cuMemMap(block->address, block->size_bytes, 0, block->handle, 0));
    spare_bytes = block->size_bytes - size_bytes;
    *memory = (void *)block->address;
    return cudaSuccess;
}

EXPORT cudaError_t cudaFree(void *memory) {
    for (struct block *block = blocks; block < blocks + block_count; block++) {
        if (block->address != (CUdeviceptr)memory)
            continue;
        CHECK(cuMemUnmap(block->address, block->size_bytes));
        CHECK(cuMemRelease(block->handle));
        CHECK(cuMemAddressFree(block->address, block->size_bytes));
        block->address = 0;
        return cudaSuccess;
    }
    __typeof__(cudaFree) *next = dlsym(RTLD_NEXT, "cudaFree");
    EXPECT(next);
    return next(memory);
}
