// Verbs that allocate and free each kind of memory. Each thread has its own numbered slots.
#include "tests/scenarios/script/script.h"

#include "collector/cuda/driver_newer.h"

enum { SLOT_LIMIT = 16, ROW_BYTES = 1000, RESERVED_BYTES = 256 << 20 };

union memory {
    CUdeviceptr address;
    void *host;
    CUarray array;
    CUmipmappedArray mipmaps;
    CUmemGenericAllocationHandle handle;
};

struct kind {
    const char *name;
    CUresult (*allocate)(union memory *memory, size_t bytes);
    CUresult (*release)(union memory memory);
};

static _Thread_local struct slot {
    const struct kind *kind;
    union memory memory;
    size_t bytes;
} slots[SLOT_LIMIT];

static CUresult new_plain(union memory *memory, size_t bytes) {
    return cuMemAlloc(&memory->address, bytes);
}

// Rows of 1,000 bytes, which the driver pads to 1,024.
static CUresult new_pitched(union memory *memory, size_t bytes) {
    size_t pitch;
    return cuMemAllocPitch(&memory->address, &pitch, ROW_BYTES, bytes / 1024, 4);
}

static CUresult new_managed(union memory *memory, size_t bytes) {
    return cuMemAllocManaged(&memory->address, bytes, CU_MEM_ATTACH_GLOBAL);
}

static CUresult new_async(union memory *memory, size_t bytes) {
    return cuMemAllocAsync(&memory->address, bytes, own_stream());
}

static CUresult new_pooled(union memory *memory, size_t bytes) {
    CUmemoryPool pool;
    CHECK(cuDeviceGetDefaultMemPool(&pool, own_device()));
    return cuMemAllocFromPoolAsync(&memory->address, bytes, pool, own_stream());
}

static CUresult new_host_pooled(union memory *memory, size_t bytes) {
    CUmemoryPool pool;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_HOST_NUMA}};
    CHECK(cuMemPoolCreate(&pool, &properties));
    return cuMemAllocFromPoolAsync(&memory->address, bytes, pool, own_stream());
}

// Two samples of 16 bits for each pixel.
static CUresult new_picture(union memory *memory, size_t bytes) {
    CUDA_ARRAY_DESCRIPTOR shape = {256, bytes / 1024, CU_AD_FORMAT_P216, 3};
    return cuArrayCreate(&memory->array, &shape);
}

static CUresult new_array(union memory *memory, size_t bytes) {
    CUDA_ARRAY_DESCRIPTOR shape = {128, bytes / 1024, CU_AD_FORMAT_FLOAT, 2};
    return cuArrayCreate(&memory->array, &shape);
}

static CUDA_ARRAY3D_DESCRIPTOR volume(size_t bytes) {
    return (CUDA_ARRAY3D_DESCRIPTOR){32, 32, bytes / 8192, CU_AD_FORMAT_HALF, 4, 0};
}

static CUresult new_volume(union memory *memory, size_t bytes) {
    CUDA_ARRAY3D_DESCRIPTOR shape = volume(bytes);
    return cuArray3DCreate(&memory->array, &shape);
}

static CUresult new_mipmaps(union memory *memory, size_t bytes) {
    CUDA_ARRAY3D_DESCRIPTOR shape = volume(bytes);
    return cuMipmappedArrayCreate(&memory->mipmaps, &shape, 1);
}

static CUresult new_physical(union memory *memory, size_t bytes) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, own_device()}};
    return cuMemCreate(&memory->handle, bytes, &properties, 0);
}

static CUresult new_localized(union memory *memory, size_t bytes) {
    enum { SECOND_DOMAIN = 1 << 8 };
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = (CUmemLocationType)NEWER_LOCATION_LOCALITY_DOMAIN;
    properties.location.id = SECOND_DOMAIN | own_device();
    return cuMemCreate(&memory->handle, bytes, &properties, 0);
}

static CUresult new_host(union memory *memory, size_t bytes) {
    return cuMemAllocHost(&memory->host, bytes);
}

static CUresult new_portable(union memory *memory, size_t bytes) {
    return cuMemHostAlloc(&memory->host, bytes, CU_MEMHOSTALLOC_PORTABLE);
}

static CUresult new_registered(union memory *memory, size_t bytes) {
    EXPECT(memory->host = aligned_alloc(4096, bytes));
    return cuMemHostRegister(memory->host, bytes, 0);
}

static CUresult free_plain(union memory memory) {
    return cuMemFree(memory.address);
}

static CUresult free_async(union memory memory) {
    return cuMemFreeAsync(memory.address, own_stream());
}

static CUresult free_array(union memory memory) {
    return cuArrayDestroy(memory.array);
}

static CUresult free_mipmaps(union memory memory) {
    return cuMipmappedArrayDestroy(memory.mipmaps);
}

static CUresult free_physical(union memory memory) {
    return cuMemRelease(memory.handle);
}

static CUresult free_host(union memory memory) {
    return cuMemFreeHost(memory.host);
}

static CUresult free_registered(union memory memory) {
    CUresult result = cuMemHostUnregister(memory.host);
    free(memory.host);
    return result;
}

static const struct kind *find_kind(const char *name) {
    static const struct kind kinds[] = {
        {"plain", new_plain, free_plain},
        {"pitched", new_pitched, free_plain},
        {"managed", new_managed, free_plain},
        {"async", new_async, free_async},
        {"pool", new_pooled, free_plain},
        {"array", new_array, free_array},
        {"volume", new_volume, free_array},
        {"mipmaps", new_mipmaps, free_mipmaps},
        {"virtual", new_physical, free_physical},
        {"localized", new_localized, free_physical},
        {"picture", new_picture, free_array},
        {"host-pool", new_host_pooled, free_async},
        {"host", new_host, free_host},
        {"portable", new_portable, free_host},
        {"registered", new_registered, free_registered},
        {0},
    };
    const struct kind *kind = kinds;
    while (kind->name && strcmp(kind->name, name) != 0)
        kind++;
    EXPECT(kind->name);
    return kind;
}

static struct slot *slot_of(const struct statement *s) {
    EXPECT(number(s, 0) < SLOT_LIMIT);
    own_stream();
    return &slots[number(s, 0)];
}

static CUresult fill_slot(const struct statement *s) {
    struct slot *slot = slot_of(s);
    slot->kind = find_kind(s->words[1]);
    slot->bytes = number(s, 2);
    return slot->kind->allocate(&slot->memory, slot->bytes);
}

static void allocate(const struct statement *s) {
    CHECK(fill_slot(s));
}

static void allocate_in_vain(const struct statement *s) {
    EXPECT_RESULT(fill_slot(s), CUDA_ERROR_OUT_OF_MEMORY);
}

static void release(const struct statement *s) {
    const struct slot *slot = slot_of(s);
    CHECK(slot->kind->release(slot->memory));
}

// Device memory is not the host's to free, so the block stays live.
static void release_in_vain(const struct statement *s) {
    const struct slot *slot = slot_of(s);
    EXPECT(cuMemFreeHost(slot->memory.host) != CUDA_SUCCESS);
    EXPECT(cuMemFree(slot->memory.address + 256) != CUDA_SUCCESS);
}

static CUdeviceptr reserved(uint64_t offset) {
    static CUdeviceptr base;
    if (!base)
        CHECK(cuMemAddressReserve(&base, RESERVED_BYTES, 0, 0, 0));
    return base + offset;
}

static void map(const struct statement *s) {
    const struct slot *slot = slot_of(s);
    CHECK(cuMemMap(reserved(number(s, 1)), slot->bytes, 0, slot->memory.handle, 0));
}

static void unmap(const struct statement *s) {
    CHECK(cuMemUnmap(reserved(number(s, 0)), number(s, 1)));
}

static void retain(const struct statement *s) {
    struct slot *slot = slot_of(s);
    slot->kind = find_kind("virtual");
    CHECK(cuMemRetainAllocationHandle(&slot->memory.handle, (void *)reserved(number(s, 1))));
}

const struct verb memory_verbs[] = {
    {"alloc", "SLOT KIND BYTES", allocate},
    {"alloc-fails", "SLOT KIND BYTES", allocate_in_vain},
    {"free", "SLOT", release},
    {"free-fails", "SLOT", release_in_vain},
    {"map", "SLOT OFFSET", map},
    {"unmap", "OFFSET BYTES", unmap},
    {"retain", "SLOT OFFSET", retain},
    {0},
};
