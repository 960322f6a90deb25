// What a framework asks the runtime about devices, kernels, pointers and the driver's functions.
#include "tests/sim/runtime/runtime.h"

enum { PROCESSOR_THREADS = 2048, PROCESSOR_BLOCKS = 32 };

static void read_attributes(const struct driver *driver, struct cudaDeviceProp *to, int device) {
    int value;
#define READ(field, attribute) \
    to->field =                \
        driver->cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_##attribute, device) ? 0 : value
    READ(major, COMPUTE_CAPABILITY_MAJOR);
    READ(minor, COMPUTE_CAPABILITY_MINOR);
    READ(multiProcessorCount, MULTIPROCESSOR_COUNT);
    READ(warpSize, WARP_SIZE);
    READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    READ(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
    READ(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR);
    READ(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
    READ(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR);
    READ(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
    READ(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    READ(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    READ(maxThreadsDim[0], MAX_BLOCK_DIM_X);
    READ(maxThreadsDim[1], MAX_BLOCK_DIM_Y);
    READ(maxThreadsDim[2], MAX_BLOCK_DIM_Z);
    READ(maxGridSize[0], MAX_GRID_DIM_X);
    READ(maxGridSize[1], MAX_GRID_DIM_Y);
    READ(maxGridSize[2], MAX_GRID_DIM_Z);
    READ(l2CacheSize, L2_CACHE_SIZE);
    READ(unifiedAddressing, UNIFIED_ADDRESSING);
    READ(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED);
}

static CUresult describe_device(const struct driver *driver, struct cudaDeviceProp *to,
                                int device) {
    *to = (struct cudaDeviceProp){0};
    TRY(driver->cuDeviceGetName(to->name, sizeof to->name, device));
    TRY(driver->cuDeviceGetUuid(&to->uuid, device));
    to->pciBusID = (unsigned char)to->uuid.bytes[15];
    read_attributes(driver, to, device);
    return driver->cuDeviceTotalMem(&to->totalGlobalMem, device);
}

static CUresult describe_pointer(const struct driver *driver, struct cudaPointerAttributes *to,
                                 const void *pointer) {
    unsigned type;
    *to = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered};
    if (driver->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, ADDRESS(pointer)))
        return CUDA_SUCCESS;
    to->type = type == CU_MEMORYTYPE_HOST ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    to->devicePointer = (void *)pointer;
    to->hostPointer = type == CU_MEMORYTYPE_HOST ? (void *)pointer : NULL;
    return driver->cuPointerGetAttribute(&to->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                         ADDRESS(pointer));
}

static CUresult occupancy(int *blocks, int threads) {
    if (threads <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    int fitting = PROCESSOR_THREADS / threads;
    return STORE(blocks, fitting < PROCESSOR_BLOCKS ? fitting : PROCESSOR_BLOCKS);
}

static const struct cudaFuncAttributes any_kernel = {
    .maxThreadsPerBlock = 1024, .numRegs = 16, .ptxVersion = 90, .binaryVersion = 90};

// clang-format off
QUERY_API(cudaGetDeviceProperties, (struct cudaDeviceProp *properties, int device),
    describe_device(driver, properties, device))
QUERY_API(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr attribute, int device),
    driver->cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device))
QUERY_API(cudaDeviceCanAccessPeer, (int *can, int device, int peer), STORE(can, 0))
API(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest),
    STORE(least, 0) ?: STORE(greatest, -5))
QUERY_API(cudaPointerGetAttributes, (struct cudaPointerAttributes *attributes, const void *pointer),
    describe_pointer(driver, attributes, pointer))
QUERY_API(cudaGetDriverEntryPointByVersion,
    (const char *base, void **function, unsigned version, unsigned long long flags,
     enum cudaDriverEntryPointQueryResult *status),
    driver->cuGetProcAddress(base, function, (int)version, flags,
                             (CUdriverProcAddressQueryResult *)status))

API(cudaFuncGetAttributes, (struct cudaFuncAttributes *attributes, const void *kernel),
    STORE(attributes, any_kernel))
API(cudaFuncSetAttribute, (const void *kernel, enum cudaFuncAttribute attribute, int value),
    CUDA_SUCCESS)
API(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
    (int *blocks, const void *kernel, int threads, size_t shared),
    occupancy(blocks, threads))
API(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
    (int *blocks, const void *kernel, int threads, size_t shared, unsigned flags),
    occupancy(blocks, threads))
// clang-format on
