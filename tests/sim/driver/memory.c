// Plain, pitched, pool, array, managed and host memory. Each block is a fresh mapping, so that
// addresses are distinct and get reused; the host can touch only the kinds that it really can.
#include "tests/sim/driver/driver.h"

#include <search.h>
#include <sys/mman.h>

enum { PITCH_BYTES = 512, CONTEXT_BYTES = 512 << 20 };

struct block {
    uintptr_t address;
    size_t bytes;
    struct place place;
    CUcontext owner; // NULL for pool memory, which outlives contexts
    CUmemoryPool pool;
    bool registered; // the job's own memory
    struct block *next, **link;
};

// It holds nothing beyond what is in use.
struct CUmemPoolHandle_st {
    struct place place;
    uint64_t used_bytes, peak_bytes;
};

static void *block_tree;
static struct block *blocks;
static _Atomic uint64_t charged_bytes[SIM_DEVICE_LIMIT];

uint64_t memory_used_bytes(int device) {
    return charged_bytes[device] + (uint64_t)context_count(device) * CONTEXT_BYTES;
}

static uint64_t free_bytes_of(int device) {
    uint64_t used_bytes = memory_used_bytes(device);
    return used_bytes < options.device_bytes ? options.device_bytes - used_bytes : 0;
}

CUresult memory_charge_locked(int device, uint64_t bytes) {
    static uint64_t requests;
    if (++requests == options.failing_allocation || bytes > free_bytes_of(device))
        return CUDA_ERROR_OUT_OF_MEMORY;
    charged_bytes[device] += bytes;
    return CUDA_SUCCESS;
}

void memory_refund_locked(int device, uint64_t bytes) {
    charged_bytes[device] -= bytes;
}

static int compare_blocks(const void *left, const void *right) {
    const struct block *a = left, *b = right;
    return a->address + a->bytes <= b->address ? -1 : b->address + b->bytes <= a->address;
}

static struct block *find_locked(uintptr_t address) {
    struct block **found =
        tfind(&(struct block){.address = address, .bytes = 1}, &block_tree, compare_blocks);
    return found ? *found : NULL;
}

static CUresult insert_locked(struct block model) {
    if (tfind(&model, &block_tree, compare_blocks))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    struct block *block = sim_new(sizeof *block);
    *block = model;
    block->next = blocks;
    block->link = &blocks;
    if (blocks)
        blocks->link = &block->next;
    blocks = block;
    tsearch(block, &block_tree, compare_blocks);
    return CUDA_SUCCESS;
}

static uint64_t device_share(struct place place, size_t bytes) {
    return place.kind == PLACE_PINNED ? 0 : bytes;
}

static void remove_locked(struct block *block) {
    tdelete(block, &block_tree, compare_blocks);
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    memory_refund_locked(block->place.device, device_share(block->place, block->bytes));
    if (block->pool)
        block->pool->used_bytes -= block->bytes;
    if (!block->registered)
        munmap((void *)block->address, block->bytes);
    free(block);
}

void memory_drop_context_locked(CUcontext context) {
    for (struct block *block = blocks, *next; block; block = next) {
        next = block->next;
        if (block->owner == context)
            remove_locked(block);
    }
}

// `result` points to a pointer, a handle or a CUdeviceptr.
static CUresult allocate_locked(void *result, size_t bytes, struct place place, CUcontext owner) {
    if (!result || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(memory_charge_locked(place.device, device_share(place, bytes)));
    bool reachable = place.kind == PLACE_PINNED || place.kind == PLACE_MANAGED;
    void *memory = mmap(NULL, bytes, reachable ? PROT_READ | PROT_WRITE : PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        memory_refund_locked(place.device, device_share(place, bytes));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memcpy(result, &memory, sizeof memory);
    return insert_locked((struct block){
        .address = (uintptr_t)memory, .bytes = bytes, .place = place, .owner = owner});
}

static CUresult allocate(void *result, size_t bytes, enum place_kind kind) {
    TRY(capture_check_unsafe_call());
    CUcontext context = context_current();
    return LOCKED(allocate_locked(result, bytes, (struct place){kind, context->device}, context));
}

static CUresult allocate_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height) {
    TRY(STORE(pitch, (width + PITCH_BYTES - 1) / PITCH_BYTES * PITCH_BYTES));
    return allocate(address, *pitch * height, PLACE_DEVICE);
}

static size_t channel_bytes(CUarray_format format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    default:
        return 4;
    }
}

static CUresult allocate_array(void *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels) {
    if (!shape || shape->Width == 0)
        return CUDA_ERROR_INVALID_VALUE;
    size_t elements = 0;
    for (unsigned level = 0; level < levels && level < 32; level++)
        elements += (shape->Width >> level ?: 1) * (shape->Height >> level ?: 1) *
                    (shape->Depth >> level ?: 1);
    return allocate(array, elements * shape->NumChannels * channel_bytes(shape->Format),
                    PLACE_ARRAY);
}

static CUresult allocate_flat_array(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat) {
    if (!flat)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    return allocate_array(array, &shape, 1);
}

static CUresult register_host(void *memory, size_t bytes) {
    if (!memory || bytes == 0)
        return CUDA_ERROR_INVALID_VALUE;
    CUcontext context = context_current();
    return LOCKED(insert_locked((struct block){.address = (uintptr_t)memory,
                                               .bytes = bytes,
                                               .place = {PLACE_PINNED, context->device},
                                               .owner = context,
                                               .registered = true}));
}

static CUresult release_locked(uintptr_t address, enum place_kind kind) {
    if (address == 0 && kind != PLACE_ARRAY)
        return CUDA_SUCCESS;
    struct block *block = find_locked(address);
    if (!block || block->address != address)
        return CUDA_ERROR_INVALID_VALUE;
    if ((block->place.kind == PLACE_MANAGED ? PLACE_DEVICE : block->place.kind) != kind)
        return CUDA_ERROR_INVALID_VALUE;
    remove_locked(block);
    return CUDA_SUCCESS;
}

static CUresult release(uintptr_t address, enum place_kind kind) {
    TRY(capture_check_unsafe_call());
    return LOCKED(release_locked(address, kind));
}

struct place memory_place(CUdeviceptr address) {
    struct place place = {PLACE_PAGEABLE, 0};
    pthread_mutex_lock(&driver_lock);
    const struct block *block = find_locked(address);
    if (block)
        place = block->place;
    else if (virtual_find_locked(address, &place.device))
        place.kind = PLACE_DEVICE;
    pthread_mutex_unlock(&driver_lock);
    return place;
}

static CUresult pointer_attribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    struct place place = memory_place(address);
    if (place.kind == PLACE_PAGEABLE)
        return CUDA_ERROR_INVALID_VALUE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return STORE((int *)value, place.device);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return STORE((unsigned *)value,
                     place.kind == PLACE_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return STORE((unsigned *)value, place.kind == PLACE_MANAGED);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

static CUresult memory_info(size_t *free_bytes, size_t *total_bytes) {
    TRY(STORE(total_bytes, options.device_bytes));
    return STORE(free_bytes, free_bytes_of(context_current()->device));
}

static CUresult find_pool_locked(CUmemoryPool *pool, CUmemLocationType type, CUdevice device) {
    static struct CUmemPoolHandle_st pools[SIM_DEVICE_LIMIT],
        host_pool = {.place = {PLACE_PINNED, 0}};
    if (type != CU_MEM_LOCATION_TYPE_DEVICE)
        return STORE(pool, &host_pool);
    TRY(device_check(device));
    pools[device].place = (struct place){PLACE_DEVICE, device};
    return STORE(pool, &pools[device]);
}

static CUresult allocate_pooled_locked(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                       CUdevice device) {
    if (!pool)
        TRY(find_pool_locked(&pool, CU_MEM_LOCATION_TYPE_DEVICE, device));
    TRY(allocate_locked(address, bytes, pool->place, NULL));
    find_locked(*address)->pool = pool;
    pool->used_bytes += bytes;
    if (pool->used_bytes > pool->peak_bytes)
        pool->peak_bytes = pool->used_bytes;
    return CUDA_SUCCESS;
}

static CUresult allocate_pooled(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                CUstream stream) {
    return LOCKED(allocate_pooled_locked(address, bytes, pool, stream->context->device));
}

static bool is_peak(CUmemPool_attribute attribute) {
    return attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH ||
           attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH;
}

static CUresult pool_get_locked(CUmemoryPool pool, CUmemPool_attribute attribute, uint64_t *value) {
    if (attribute < CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        return CUDA_ERROR_NOT_SUPPORTED;
    return STORE(value, is_peak(attribute) ? pool->peak_bytes : pool->used_bytes);
}

static CUresult pool_set_locked(CUmemoryPool pool, CUmemPool_attribute attribute) {
    if (is_peak(attribute))
        pool->peak_bytes = pool->used_bytes;
    return CUDA_SUCCESS;
}

static CUresult release_pooled_locked(CUdeviceptr address) {
    const struct block *block = find_locked(address);
    bool from_host_pool = block && !block->owner && block->place.kind == PLACE_PINNED;
    return release_locked(address, from_host_pool ? PLACE_PINNED : PLACE_DEVICE);
}

// clang-format off
ENTRY(CONTEXT, cuMemAlloc, _v2, 3020, (CUdeviceptr *address, size_t bytes),
      allocate(address, bytes, PLACE_DEVICE))
ENTRY(CONTEXT, cuMemAllocPitch, _v2, 3020,
      (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_bytes),
      allocate_pitched(address, pitch, width, height))
ENTRY(CONTEXT, cuMemAllocManaged, , 6000, (CUdeviceptr *address, size_t bytes, unsigned flags),
      allocate(address, bytes, PLACE_MANAGED))
ENTRY(CONTEXT, cuMemFree, _v2, 3020, (CUdeviceptr address), release(address, PLACE_DEVICE))

ENTRY(CONTEXT, cuMemAllocHost, _v2, 3020, (void **memory, size_t bytes),
      allocate(memory, bytes, PLACE_PINNED))
ENTRY(CONTEXT, cuMemHostAlloc, , 2020, (void **memory, size_t bytes, unsigned flags),
      allocate(memory, bytes, PLACE_PINNED))
ENTRY(CONTEXT, cuMemFreeHost, , 2000, (void *memory), release((uintptr_t)memory, PLACE_PINNED))
ENTRY(CONTEXT, cuMemHostRegister, _v2, 6050, (void *memory, size_t bytes, unsigned flags),
      register_host(memory, bytes))
ENTRY(CONTEXT, cuMemHostUnregister, , 4000, (void *memory),
      release((uintptr_t)memory, PLACE_PINNED))

ENTRY(INIT, cuDeviceGetDefaultMemPool, , 11020, (CUmemoryPool *pool, CUdevice device),
      LOCKED(find_pool_locked(pool, CU_MEM_LOCATION_TYPE_DEVICE, device)))
ENTRY(INIT, cuMemPoolCreate, , 11020, (CUmemoryPool *pool, const CUmemPoolProps *properties),
      LOCKED(find_pool_locked(pool, properties->location.type, properties->location.id)))
ENTRY(INIT, cuMemPoolDestroy, , 11020, (CUmemoryPool pool), CUDA_SUCCESS)
ENTRY(INIT, cuMemPoolGetAttribute, , 11020,
      (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
      LOCKED(pool_get_locked(pool, attribute, value)))
ENTRY(INIT, cuMemPoolSetAttribute, , 11020,
      (CUmemoryPool pool, CUmemPool_attribute attribute, void *value),
      LOCKED(pool_set_locked(pool, attribute)))
STREAM_ENTRY(cuMemAllocAsync, , _ptsz, 11020, (CUdeviceptr *address, size_t bytes, CUstream stream),
             (address, bytes, stream),
             allocate_pooled(address, bytes, NULL, ON(stream)))
STREAM_ENTRY(cuMemAllocFromPoolAsync, , _ptsz, 11020,
             (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream),
             (address, bytes, pool, stream),
             allocate_pooled(address, bytes, pool, ON(stream)))
STREAM_ENTRY(cuMemFreeAsync, , _ptsz, 11020, (CUdeviceptr address, CUstream stream),
             (address, stream),
             LOCKED(release_pooled_locked(address)))

ENTRY(CONTEXT, cuArrayCreate, _v2, 3020, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape),
      allocate_flat_array(array, shape))
ENTRY(CONTEXT, cuArray3DCreate, _v2, 3020, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape),
      allocate_array(array, shape, 1))
ENTRY(CONTEXT, cuArrayDestroy, , 2000, (CUarray array), release((uintptr_t)array, PLACE_ARRAY))
ENTRY(CONTEXT, cuMipmappedArrayCreate, , 5000,
      (CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
      allocate_array(array, shape, levels))
ENTRY(CONTEXT, cuMipmappedArrayDestroy, , 5000, (CUmipmappedArray array),
      release((uintptr_t)array, PLACE_ARRAY))

ENTRY(CONTEXT, cuMemGetInfo, _v2, 3020, (size_t *free_bytes, size_t *total_bytes),
      memory_info(free_bytes, total_bytes))
ENTRY(INIT, cuPointerGetAttribute, , 4000,
      (void *value, CUpointer_attribute attribute, CUdeviceptr address),
      pointer_attribute(value, attribute, address))
// clang-format on
