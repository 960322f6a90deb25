// Virtual memory. Physical memory lasts until its last handle and its last mapping have gone.
#include "tests/sim/driver/driver.h"

#include <sys/mman.h>

enum { GRANULE_BYTES = 2 << 20 };

struct physical {
    size_t bytes, device_bytes;
    int device;
    unsigned references;
};

struct mapping {
    CUdeviceptr address;
    size_t bytes;
    struct physical *physical;
    struct mapping *next;
};

static struct mapping *mappings;

static CUresult check_size(size_t bytes) {
    return bytes && bytes % GRANULE_BYTES == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult reserve(CUdeviceptr *address, size_t bytes) {
    TRY(check_size(bytes));
    void *memory = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : STORE(address, (uintptr_t)memory);
}

static CUresult create_locked(CUmemGenericAllocationHandle *handle, size_t bytes,
                              const CUmemAllocationProp *properties) {
    if (!handle || !properties)
        return CUDA_ERROR_INVALID_VALUE;
    bool in_domain = (int)properties->location.type == NEWER_LOCATION_LOCALITY_DOMAIN;
    bool on_device = in_domain || properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    int device = in_domain ? properties->location.id & 0xff : properties->location.id;
    struct physical model = {bytes, on_device ? bytes : 0, on_device ? device : 0, 1};
    TRY(check_size(bytes));
    TRY(device_check(model.device));
    TRY(memory_charge_locked(model.device, model.device_bytes));
    *handle = (uintptr_t)memcpy(sim_new(sizeof model), &model, sizeof model);
    return CUDA_SUCCESS;
}

static CUresult release_locked(struct physical *physical) {
    if (!physical)
        return CUDA_ERROR_INVALID_VALUE;
    if (--physical->references == 0) {
        memory_refund_locked(physical->device, physical->device_bytes);
        free(physical);
    }
    return CUDA_SUCCESS;
}

static struct mapping *find_locked(CUdeviceptr address) {
    struct mapping *mapping = mappings;
    while (mapping && address - mapping->address >= mapping->bytes)
        mapping = mapping->next;
    return mapping;
}

bool virtual_find_locked(CUdeviceptr address, int *device) {
    const struct mapping *mapping = find_locked(address);
    if (mapping)
        *device = mapping->physical->device;
    return mapping;
}

static CUresult map_locked(CUdeviceptr address, size_t bytes, struct physical *physical) {
    TRY(check_size(bytes));
    if (!physical || bytes > physical->bytes || find_locked(address))
        return CUDA_ERROR_INVALID_VALUE;
    struct mapping *mapping = sim_new(sizeof *mapping);
    *mapping = (struct mapping){address, bytes, physical, mappings};
    mappings = mapping;
    physical->references++;
    return CUDA_SUCCESS;
}

// One call may cover several mappings.
static CUresult unmap_locked(CUdeviceptr address, size_t bytes) {
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    for (struct mapping **link = &mappings, *mapping; (mapping = *link);) {
        if (mapping->address < address || mapping->address + mapping->bytes > address + bytes) {
            link = &mapping->next;
            continue;
        }
        *link = mapping->next;
        result = release_locked(mapping->physical);
        free(mapping);
    }
    return result;
}

static CUresult retain_locked(CUmemGenericAllocationHandle *handle, CUdeviceptr address) {
    struct mapping *mapping = find_locked(address);
    if (!mapping || !handle)
        return CUDA_ERROR_INVALID_VALUE;
    mapping->physical->references++;
    *handle = (uintptr_t)mapping->physical;
    return CUDA_SUCCESS;
}

// clang-format off
ENTRY(INIT, cuMemGetAllocationGranularity, , 10020,
      (size_t *bytes, const CUmemAllocationProp *properties, CUmemAllocationGranularity_flags kind),
      STORE(bytes, GRANULE_BYTES))
ENTRY(INIT, cuMemAddressReserve, , 10020,
      (CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
       unsigned long long flags),
      reserve(address, bytes))
ENTRY(INIT, cuMemAddressFree, , 10020, (CUdeviceptr address, size_t bytes),
      munmap((void *)address, bytes) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS)
ENTRY(INIT, cuMemCreate, , 10020,
      (CUmemGenericAllocationHandle *handle, size_t bytes, const CUmemAllocationProp *properties,
       unsigned long long flags),
      LOCKED(create_locked(handle, bytes, properties)))
ENTRY(INIT, cuMemRelease, , 10020, (CUmemGenericAllocationHandle handle),
      LOCKED(release_locked((struct physical *)handle)))
ENTRY(INIT, cuMemMap, , 10020,
      (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
       unsigned long long flags),
      LOCKED(map_locked(address, bytes, (struct physical *)handle)))
ENTRY(INIT, cuMemUnmap, , 10020, (CUdeviceptr address, size_t bytes),
      LOCKED(unmap_locked(address, bytes)))
ENTRY(INIT, cuMemSetAccess, , 10020,
      (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count),
      LOCKED(find_locked(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE))
ENTRY(INIT, cuMemRetainAllocationHandle, , 11000,
      (CUmemGenericAllocationHandle *handle, void *address),
      LOCKED(retain_locked(handle, (uintptr_t)address)))

// PyTorch refuses a driver that lacks these, though only sharing between processes calls them.
ENTRY(INIT, cuMemExportToShareableHandle, , 10020,
      (void *shared, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
       unsigned long long flags),
      CUDA_ERROR_NOT_SUPPORTED)
ENTRY(INIT, cuMemImportFromShareableHandle, , 10020,
      (CUmemGenericAllocationHandle *handle, void *shared, CUmemAllocationHandleType type),
      CUDA_ERROR_NOT_SUPPORTED)
ENTRY(INIT, cuMemGetAllocationPropertiesFromHandle, , 10020,
      (CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle),
      CUDA_ERROR_NOT_SUPPORTED)
STREAM_ENTRY(cuStreamWriteValue32, _v2, _ptsz, 11070,
             (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
             (stream, address, value, flags),
             CUDA_ERROR_NOT_SUPPORTED)
// clang-format on
