// The runtime functions that are hooked, one row each. They lend their name to the driver call
// under them; `after` runs only if the call succeeded and there was none.
//
//   ONE(name, category, (parameters), (arguments), before, after)
//   TWO(per_thread_suffix, ...) the same, with a per-thread-stream twin
#ifndef GPUSHIM_PRELOAD_RUNTIME_TABLE_H
#define GPUSHIM_PRELOAD_RUNTIME_TABLE_H

// clang-format off
#define RUNTIME_LAUNCH(TWO, name, kernel) \
    TWO(_ptsz, name, LAUNCH, (kernel f, dim3 g, dim3 b, void **a, size_t shared, cudaStream_t s), \
        (f, g, b, a, shared, s), , LAUNCHED(s, NULL, g.x, g.y, g.z))

#define RUNTIME_TABLE(ONE, TWO) \
    RUNTIME_LAUNCH(TWO, cudaLaunchKernel, const void *) \
    RUNTIME_LAUNCH(TWO, cudaLaunchCooperativeKernel, const void *) \
    RUNTIME_LAUNCH(TWO, __cudaLaunchKernel, cudaKernel_t) \
    TWO(_ptsz, cudaLaunchKernelExC, LAUNCH, (const cudaLaunchConfig_t *c, const void *f, void **a), \
        (c, f, a), , LAUNCHED(c->stream, NULL, c->gridDim.x, c->gridDim.y, c->gridDim.z)) \
    TWO(_ptsz, cudaGraphLaunch, GRAPH_LAUNCH, (cudaGraphExec_t g, cudaStream_t s), (g, s), \
        , REPLAYED(s, g)) \
    TWO(_ptds, cudaMemcpy, COPY, (void *d, const void *f, size_t n, enum cudaMemcpyKind k), \
        (d, f, n, k), call.amount = n, ) \
    TWO(_ptsz, cudaMemcpyAsync, COPY, \
        (void *d, const void *f, size_t n, enum cudaMemcpyKind k, cudaStream_t s), (d, f, n, k, s), \
        call.amount = n, ) \
    TWO(_ptds, cudaMemset, MEMSET, (void *d, int v, size_t n), (d, v, n), call.amount = n, ) \
    TWO(_ptsz, cudaMemsetAsync, MEMSET, (void *d, int v, size_t n, cudaStream_t s), (d, v, n, s), \
        call.amount = n, ) \
    ONE(cudaDeviceSynchronize, SYNC, (void), (), , ) \
    TWO(_ptsz, cudaStreamSynchronize, SYNC, (cudaStream_t s), (s), , ) \
    ONE(cudaEventSynchronize, SYNC, (cudaEvent_t e), (e), , ) \
    ONE(cudaMalloc, ALLOCATE, (void **p, size_t n), (p, n), \
        call.amount = n, ALLOCATED(RUNTIME, *p, n, PLAIN)) \
    ONE(cudaMallocPitch, ALLOCATE, (void **p, size_t *pitch, size_t w, size_t h), (p, pitch, w, h), \
        call.amount = w * h, ALLOCATED(RUNTIME, *p, *pitch * h, PLAIN)) \
    ONE(cudaMalloc3D, ALLOCATE, (struct cudaPitchedPtr *p, struct cudaExtent e), (p, e), \
        , ALLOCATED(RUNTIME, p->ptr, p->pitch * e.height * e.depth, PLAIN)) \
    ONE(cudaMallocManaged, ALLOCATE, (void **p, size_t n, unsigned flags), (p, n, flags), \
        call.amount = n, ALLOCATED(RUNTIME, *p, n, MANAGED)) \
    ONE(cudaMallocHost, ALLOCATE, (void **p, size_t n), (p, n), \
        call.amount = n, ALLOCATED(RUNTIME, *p, n, PINNED)) \
    ONE(cudaHostAlloc, ALLOCATE, (void **p, size_t n, unsigned flags), (p, n, flags), \
        call.amount = n, ALLOCATED(RUNTIME, *p, n, PINNED)) \
    ONE(cudaHostRegister, ALLOCATE, (void *p, size_t n, unsigned flags), (p, n, flags), \
        call.amount = n, ALLOCATED(RUNTIME, p, n, PINNED)) \
    TWO(_ptsz, cudaMallocAsync, ALLOCATE, (void **p, size_t n, cudaStream_t s), (p, n, s), \
        call.amount = n, ALLOCATED(RUNTIME, *p, n, POOL)) \
    TWO(_ptsz, cudaMallocFromPoolAsync, ALLOCATE, \
        (void **p, size_t n, cudaMemPool_t pool, cudaStream_t s), (p, n, pool, s), \
        call.amount = n, ALLOCATED(RUNTIME, *p, n, POOL)) \
    ONE(cudaMallocArray, ALLOCATE, \
        (cudaArray_t *a, const struct cudaChannelFormatDesc *d, size_t w, size_t h, unsigned flags), \
        (a, d, w, h, flags), , ALLOCATED(RUNTIME, *a, array_bytes(d, w, h, 0, 1, flags), ARRAY)) \
    ONE(cudaMalloc3DArray, ALLOCATE, \
        (cudaArray_t *a, const struct cudaChannelFormatDesc *d, struct cudaExtent e, unsigned flags), \
        (a, d, e, flags), \
        , ALLOCATED(RUNTIME, *a, array_bytes(d, e.width, e.height, e.depth, 1, flags), ARRAY)) \
    ONE(cudaMallocMipmappedArray, ALLOCATE, \
        (cudaMipmappedArray_t *a, const struct cudaChannelFormatDesc *d, struct cudaExtent e, \
         unsigned levels, unsigned flags), (a, d, e, levels, flags), \
        , ALLOCATED(RUNTIME, *a, array_bytes(d, e.width, e.height, e.depth, levels, flags), ARRAY)) \
    ONE(cudaFree, FREE, (void *p), (p), FREEING(RUNTIME, p), ) \
    TWO(_ptsz, cudaFreeAsync, FREE, (void *p, cudaStream_t s), (p, s), FREEING(RUNTIME, p), ) \
    ONE(cudaFreeHost, FREE, (void *p), (p), FREEING(RUNTIME, p), ) \
    ONE(cudaHostUnregister, FREE, (void *p), (p), FREEING(RUNTIME, p), ) \
    ONE(cudaFreeArray, FREE, (cudaArray_t a), (a), FREEING(RUNTIME, a), ) \
    ONE(cudaFreeMipmappedArray, FREE, (cudaMipmappedArray_t a), (a), FREEING(RUNTIME, a), ) \
    ONE(cudaProfilerStart, PROFILER, (void), (), , windows_profiler(true)) \
    ONE(cudaProfilerStop, PROFILER, (void), (), , windows_profiler(false))
// clang-format on

#endif
