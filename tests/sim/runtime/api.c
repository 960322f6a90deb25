// The runtime's functions, each over the driver function that the real one uses.
#include "tests/sim/runtime/runtime.h"

#include <string.h>

#define SHAPE(grid, block) (grid).x, (grid).y, (grid).z, (block).x, (block).y, (block).z

static CUresult launch_configured(const struct driver *driver, const cudaLaunchConfig_t *given,
                                  const void *kernel, void **parameters) {
    CUlaunchConfig config = {SHAPE(given->gridDim, given->blockDim),
                             (unsigned)given->dynamicSmemBytes, given->stream, NULL, 0};
    return driver->cuLaunchKernelEx(&config, runtime_kernel(kernel), parameters, NULL);
}

static CUresult synchronize(const struct driver *driver) {
    return driver->synchronize_context ? driver->synchronize_context(NULL)
                                       : driver->cuCtxSynchronize();
}

// The runtime allows an empty allocation, and the driver does not.
static CUresult allocate(const struct driver *driver, void **memory, size_t bytes) {
    *memory = NULL;
    return bytes ? driver->cuMemAlloc((CUdeviceptr *)memory, bytes) : CUDA_SUCCESS;
}

// Like the real runtime, this sets a context only once the driver has asked for one.
static CUresult allocate_in_order(const struct driver *driver, void **memory, size_t bytes,
                                  CUstream stream) {
    CUresult result = driver->cuMemAllocAsync((CUdeviceptr *)memory, bytes, stream);
    if (result != CUDA_ERROR_INVALID_CONTEXT && result != CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return result;
    return runtime_enter() ?: driver->cuMemAllocAsync((CUdeviceptr *)memory, bytes, stream);
}

static CUresult allocate_3d(const struct driver *driver, struct cudaPitchedPtr *memory,
                            struct cudaExtent extent) {
    memory->xsize = extent.width;
    memory->ysize = extent.height;
    return driver->cuMemAllocPitch((CUdeviceptr *)&memory->ptr, &memory->pitch, extent.width,
                                   extent.height * extent.depth, 4);
}

static CUDA_ARRAY3D_DESCRIPTOR array_shape(const struct cudaChannelFormatDesc *format,
                                           struct cudaExtent extent) {
    CUarray_format element = format->x == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                             : format->x == 16 ? CU_AD_FORMAT_UNSIGNED_INT16
                                               : CU_AD_FORMAT_UNSIGNED_INT32;
    unsigned channels = format->w ? 4 : format->y ? 2 : 1;
    return (CUDA_ARRAY3D_DESCRIPTOR){extent.width, extent.height, extent.depth,
                                     element,      channels,      0};
}

static CUresult allocate_array(const struct driver *driver, cudaArray_t *array,
                               CUDA_ARRAY3D_DESCRIPTOR shape) {
    return driver->cuArray3DCreate((CUarray *)array, &shape);
}

static CUresult allocate_mipmaps(const struct driver *driver, cudaMipmappedArray_t *array,
                                 CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
    return driver->cuMipmappedArrayCreate((CUmipmappedArray *)array, &shape, levels);
}

// No bytes are copied, but a job that reads a result must not find what was there before.
static CUresult read_back(void *to, size_t bytes) {
    memset(to, 0, bytes);
    return CUDA_SUCCESS;
}

static CUresult copy(const struct driver *driver, void *to, const void *from, size_t bytes,
                     enum cudaMemcpyKind kind) {
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return driver->cuMemcpyHtoD(ADDRESS(to), from, bytes);
    case cudaMemcpyDeviceToHost:
        return driver->cuMemcpyDtoH(to, ADDRESS(from), bytes) ?: read_back(to, bytes);
    case cudaMemcpyDeviceToDevice:
        return driver->cuMemcpyDtoD(ADDRESS(to), ADDRESS(from), bytes);
    default:
        return driver->cuMemcpy(ADDRESS(to), ADDRESS(from), bytes);
    }
}

static CUresult copy_async(const struct driver *driver, void *to, const void *from, size_t bytes,
                           enum cudaMemcpyKind kind, CUstream stream) {
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return driver->cuMemcpyHtoDAsync(ADDRESS(to), from, bytes, stream);
    case cudaMemcpyDeviceToHost:
        return driver->cuMemcpyDtoHAsync(to, ADDRESS(from), bytes, stream) ?: read_back(to, bytes);
    case cudaMemcpyDeviceToDevice:
        return driver->cuMemcpyDtoDAsync(ADDRESS(to), ADDRESS(from), bytes, stream);
    default:
        return driver->cuMemcpyAsync(ADDRESS(to), ADDRESS(from), bytes, stream);
    }
}

static CUresult copy_rows(const struct driver *driver, void *to, const void *from, size_t width,
                          size_t height, CUstream stream) {
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = ADDRESS(from),
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = ADDRESS(to),
                          .WidthInBytes = width,
                          .Height = height};
    return driver->cuMemcpy2DAsync(&rows, stream);
}

// clang-format off
API(cudaProfilerStart, (void), driver->cuProfilerStart())
API(cudaProfilerStop, (void), driver->cuProfilerStop())
API(cudaDeviceSynchronize, (void), synchronize(driver))

API(cudaLibraryLoadData,
    (cudaLibrary_t *library, const void *ptx, enum cudaJitOption *jit_names, void **jit_values,
     unsigned jit_count, enum cudaLibraryOption *names, void **values, unsigned count),
    driver->cuLibraryLoadData(library, ptx, NULL, NULL, 0, NULL, NULL, 0))
API(cudaLibraryGetKernel, (cudaKernel_t *kernel, cudaLibrary_t library, const char *name),
    driver->cuLibraryGetKernel(kernel, library, name))
API(cudaLibraryUnload, (cudaLibrary_t library), driver->cuLibraryUnload(library))

STREAM_API(cudaLaunchKernel, _ptsz,
    (const void *kernel, dim3 grid, dim3 block, void **parameters, size_t shared, CUstream stream),
    driver->cuLaunchKernel(runtime_kernel(kernel), SHAPE(grid, block), shared, stream, parameters,
                           NULL))
STREAM_API(__cudaLaunchKernel, _ptsz,
    (cudaKernel_t kernel, dim3 grid, dim3 block, void **parameters, size_t shared, CUstream stream),
    driver->cuLaunchKernel(runtime_kernel(kernel), SHAPE(grid, block), shared, stream, parameters,
                           NULL))
STREAM_API(cudaLaunchCooperativeKernel, _ptsz,
    (const void *kernel, dim3 grid, dim3 block, void **parameters, size_t shared, CUstream stream),
    driver->cuLaunchCooperativeKernel(runtime_kernel(kernel), SHAPE(grid, block), shared, stream,
                                      parameters))
STREAM_API(cudaLaunchKernelExC, _ptsz,
    (const cudaLaunchConfig_t *config, const void *kernel, void **parameters),
    launch_configured(driver, config, kernel, parameters))

API(cudaStreamCreate, (CUstream *stream), driver->cuStreamCreate(stream, 0))
API(cudaStreamCreateWithFlags, (CUstream *stream, unsigned flags),
    driver->cuStreamCreate(stream, flags))
API(cudaStreamCreateWithPriority, (CUstream *stream, unsigned flags, int priority),
    driver->cuStreamCreate(stream, flags))
STREAM_API(cudaStreamQuery, _ptsz, (CUstream stream), driver->cuStreamQuery(stream))
STREAM_API(cudaStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags),
    driver->cuStreamWaitEvent(stream, event, flags))
API(cudaStreamDestroy, (CUstream stream), driver->cuStreamDestroy(stream))
STREAM_API(cudaStreamSynchronize, _ptsz, (CUstream stream), driver->cuStreamSynchronize(stream))
API(cudaEventCreate, (CUevent *event), driver->cuEventCreate(event, 0))
API(cudaEventCreateWithFlags, (CUevent *event, unsigned flags), driver->cuEventCreate(event, flags))
API(cudaEventQuery, (CUevent event), driver->cuEventQuery(event))
API(cudaEventElapsedTime, (float *milliseconds, CUevent start, CUevent end),
    driver->cuEventElapsedTime(milliseconds, start, end))
STREAM_API(cudaEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags),
    driver->cuEventRecord(event, stream))
API(cudaEventDestroy, (CUevent event), driver->cuEventDestroy(event))
STREAM_API(cudaEventRecord, _ptsz, (CUevent event, CUstream stream),
    driver->cuEventRecord(event, stream))
API(cudaEventSynchronize, (CUevent event), driver->cuEventSynchronize(event))

STREAM_API(cudaStreamBeginCapture, _ptsz, (CUstream stream, enum cudaStreamCaptureMode mode),
    driver->cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode))
STREAM_API(cudaStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph),
    driver->cuStreamEndCapture(stream, graph))
STREAM_API(cudaStreamIsCapturing, _ptsz, (CUstream stream, enum cudaStreamCaptureStatus *status),
    driver->cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status))
STREAM_API(cudaStreamGetCaptureInfo, _ptsz,
    (CUstream stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, CUgraph *graph,
     const cudaGraphNode_t **after, const cudaGraphEdgeData **edges, size_t *count),
    driver->cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph,
                                   after, NULL, count))
QUERY_API(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
    driver->cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))
API(cudaGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count),
    driver->cuGraphGetNodes(graph, nodes, count))
API(cudaGraphInstantiateWithFlags, (CUgraphExec *exec, CUgraph graph, unsigned long long flags),
    driver->cuGraphInstantiateWithFlags(exec, graph, flags))
API(cudaGraphInstantiate, (CUgraphExec *exec, CUgraph graph, unsigned long long flags),
    driver->cuGraphInstantiateWithFlags(exec, graph, flags))
STREAM_API(cudaGraphLaunch, _ptsz, (CUgraphExec exec, CUstream stream),
    driver->cuGraphLaunch(exec, stream))
API(cudaGraphDestroy, (CUgraph graph), driver->cuGraphDestroy(graph))
API(cudaGraphExecDestroy, (CUgraphExec exec), driver->cuGraphExecDestroy(exec))

API(cudaMalloc, (void **memory, size_t bytes), allocate(driver, memory, bytes))
API(cudaMallocPitch, (void **memory, size_t *pitch, size_t width, size_t height),
    driver->cuMemAllocPitch((CUdeviceptr *)memory, pitch, width, height, 4))
API(cudaMalloc3D, (struct cudaPitchedPtr *memory, struct cudaExtent extent),
    allocate_3d(driver, memory, extent))
API(cudaMallocManaged, (void **memory, size_t bytes, unsigned flags),
    driver->cuMemAllocManaged((CUdeviceptr *)memory, bytes, flags))
API(cudaFree, (void *memory), memory ? driver->cuMemFree(ADDRESS(memory)) : CUDA_SUCCESS)
API(cudaMallocHost, (void **memory, size_t bytes), driver->cuMemHostAlloc(memory, bytes, 0))
API(cudaHostAlloc, (void **memory, size_t bytes, unsigned flags),
    driver->cuMemHostAlloc(memory, bytes, flags))
API(cudaFreeHost, (void *memory), driver->cuMemFreeHost(memory))
API(cudaHostRegister, (void *memory, size_t bytes, unsigned flags),
    driver->cuMemHostRegister(memory, bytes, flags))
API(cudaHostUnregister, (void *memory), driver->cuMemHostUnregister(memory))
API(cudaDeviceGetDefaultMemPool, (cudaMemPool_t *pool, int device),
    driver->cuDeviceGetDefaultMemPool(pool, device))
API(cudaMemPoolGetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
    driver->cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value))
API(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
    driver->cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value))
API(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t kept_bytes), CUDA_SUCCESS)
API_DEFINE(cudaMallocAsync, runtime_load, 0, (void **memory, size_t bytes, CUstream stream),
    allocate_in_order(driver, memory, bytes, stream))
API_DEFINE(cudaMallocAsync_ptsz, runtime_load, 1, (void **memory, size_t bytes, CUstream stream),
    allocate_in_order(driver, memory, bytes, stream))
STREAM_API(cudaMallocFromPoolAsync, _ptsz,
    (void **memory, size_t bytes, cudaMemPool_t pool, CUstream stream),
    driver->cuMemAllocFromPoolAsync((CUdeviceptr *)memory, bytes, pool, stream))
STREAM_API(cudaFreeAsync, _ptsz, (void *memory, CUstream stream),
    driver->cuMemFreeAsync(ADDRESS(memory), stream))
API(cudaMallocArray,
    (cudaArray_t *array, const struct cudaChannelFormatDesc *format, size_t width, size_t height,
     unsigned flags),
    allocate_array(driver, array, array_shape(format, (struct cudaExtent){width, height, 0})))
API(cudaMalloc3DArray,
    (cudaArray_t *array, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
     unsigned flags),
    allocate_array(driver, array, array_shape(format, extent)))
API(cudaFreeArray, (cudaArray_t array), driver->cuArrayDestroy((CUarray)array))
API(cudaMallocMipmappedArray,
    (cudaMipmappedArray_t *array, const struct cudaChannelFormatDesc *format,
     struct cudaExtent extent, unsigned levels, unsigned flags),
    allocate_mipmaps(driver, array, array_shape(format, extent), levels))
API(cudaFreeMipmappedArray, (cudaMipmappedArray_t array),
    driver->cuMipmappedArrayDestroy((CUmipmappedArray)array))
API(cudaMemGetInfo, (size_t *free_bytes, size_t *total_bytes),
    driver->cuMemGetInfo(free_bytes, total_bytes))

STREAM_API(cudaMemcpy, _ptds, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind),
    copy(driver, to, from, bytes, kind))
STREAM_API(cudaMemcpyAsync, _ptsz,
    (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, CUstream stream),
    copy_async(driver, to, from, bytes, kind, stream))
STREAM_API(cudaMemcpy2DAsync, _ptsz,
    (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
     enum cudaMemcpyKind kind, CUstream stream),
    copy_rows(driver, to, from, width, height, stream))
API(cudaMemcpyPeerAsync,
    (void *to, int to_device, const void *from, int from_device, size_t bytes, CUstream stream),
    copy_async(driver, to, from, bytes, cudaMemcpyDefault, stream))
STREAM_API(cudaMemset, _ptds, (void *to, int value, size_t bytes),
    driver->cuMemsetD8(ADDRESS(to), value, bytes))
STREAM_API(cudaMemsetAsync, _ptsz, (void *to, int value, size_t bytes, CUstream stream),
    driver->cuMemsetD8Async(ADDRESS(to), value, bytes, stream))
// clang-format on
