#include <cuda.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tests/scenarios/jobs/c10.h"
#include "tests/scenarios/jobs/check.h"

enum { DEVICES = 8, PIECES_LIMIT = 64, ON_CPU = -1, TYPE_CUDA = 1 };

struct c10_block {
    CUdeviceptr address;
    size_t bytes;
    int device;
    struct c10_block *next; // in the cache
};

static struct device {
    pthread_mutex_t lock;
    size_t allocated_bytes, reserved_bytes;
    struct c10_block *cache;
} devices[DEVICES];

// If one piece cannot be had, none is kept.
static bool map_segment(struct c10_block *block) {
    size_t piece_bytes = c10_allocator.piece_bytes, count = block->bytes / piece_bytes, made = 0;
    CUmemGenericAllocationHandle pieces[PIECES_LIMIT];
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, block->device}};
    EXPECT(count <= PIECES_LIMIT);
    while (made < count && cuMemCreate(&pieces[made], piece_bytes, &where, 0) == CUDA_SUCCESS)
        made++;
    if (made == count)
        CHECK(cuMemAddressReserve(&block->address, block->bytes, 0, 0, 0));
    for (size_t i = 0; i < made; i++) {
        if (made == count)
            CHECK(cuMemMap(block->address + i * piece_bytes, piece_bytes, 0, pieces[i], 0));
        CHECK(cuMemRelease(pieces[i]));
    }
    return made == count;
}

static struct c10_block *new_segment(int index, size_t bytes) {
    struct c10_block block = {.bytes = bytes, .device = index}, *kept;
    if (devices[index].reserved_bytes + bytes > c10_allocator.allowed_bytes ||
        !(c10_allocator.piece_bytes ? map_segment(&block)
                                    : cuMemAlloc(&block.address, bytes) == CUDA_SUCCESS))
        return NULL;
    devices[index].reserved_bytes += bytes;
    EXPECT(kept = malloc(sizeof *kept));
    *kept = block;
    return kept;
}

static struct c10_block *take_cached(struct device *device, size_t bytes) {
    struct c10_block **link = &device->cache;
    while (*link && (*link)->bytes != bytes)
        link = &(*link)->next;
    struct c10_block *block = *link;
    if (block)
        *link = block->next;
    return block;
}

static void release_cached(struct device *device) {
    for (struct c10_block *block; (block = device->cache); free(block)) {
        device->cache = block->next;
        CHECK(c10_allocator.piece_bytes ? cuMemUnmap(block->address, block->bytes)
                                        : cuMemFree(block->address));
        device->reserved_bytes -= block->bytes;
    }
}

static void report(const struct c10_block *block, int64_t change_bytes) {
    struct device *device = &devices[block->device];
    device->allocated_bytes += (size_t)change_bytes;
    c10_report((void *)block->address, change_bytes, device->allocated_bytes,
               device->reserved_bytes, (struct c10_device){TYPE_CUDA, (int8_t)block->device});
}

static struct c10_block *allocate(size_t bytes) {
    CUdevice index;
    CHECK(cuCtxGetDevice(&index));
    struct device *device = &devices[index];
    pthread_mutex_lock(&device->lock);
    struct c10_block *block = take_cached(device, bytes) ?: new_segment(index, bytes);
    if (!block) {
        release_cached(device);
        block = new_segment(index, bytes);
    }
    if (block)
        report(block, (int64_t)bytes);
    else
        c10_report_failure((int64_t)bytes, device->allocated_bytes, device->reserved_bytes,
                           (struct c10_device){TYPE_CUDA, (int8_t)index});
    pthread_mutex_unlock(&device->lock);
    return block;
}

// The block's own description is its contents.
static struct c10_block *allocate_on_cpu(size_t bytes) {
    EXPECT(bytes >= sizeof(struct c10_block));
    struct c10_block *block = c10_allocate(bytes);
    block->device = ON_CPU;
    return block;
}

static void free_block(struct c10_block *block) {
    if (block->device == ON_CPU) {
        c10_free(block);
        return;
    }
    struct device *device = &devices[block->device];
    pthread_mutex_lock(&device->lock);
    report(block, -(int64_t)block->bytes);
    block->next = device->cache;
    device->cache = block;
    pthread_mutex_unlock(&device->lock);
}

static void empty_cache(void) {
    for (struct device *device = devices; device < devices + DEVICES; device++) {
        pthread_mutex_lock(&device->lock);
        release_cached(device);
        pthread_mutex_unlock(&device->lock);
    }
}

struct c10_allocator c10_allocator = {allocate,    allocate_on_cpu, free_block,
                                      empty_cache, SIZE_MAX,        0};
