// The driver functions that are hooked, one row each. The hooks are made from it, and so are the
// list of calls for which CUPTI must tell us its correlation id, and the hooks' stand-ins.
//
//   ONE(name, suffix, since, category, passage, (parameters), (arguments), before, after)
//   TWO(per_thread_suffix, per_thread_since, ...) the same, with a per-thread-stream twin
//
// `name` is what cuGetProcAddress is asked for, and it answers with name + suffix from version
// `since` on. Every later version of a listed name must be listed too. `before` runs ahead of the
// real function, and `after` only if that succeeded, so only `after` may trust a pointer. Both
// see `call`, the parameters, and `usual`, the stream that NULL stands for.
#ifndef GPUSHIM_COLLECTOR_CUDA_DRIVER_TABLE_H
#define GPUSHIM_COLLECTOR_CUDA_DRIVER_TABLE_H

// Otherwise cuda.h turns the names below into their newest versions. This file must come first.
#ifdef __cuda_cuda_h__
#error "include driver_table.h before cuda.h"
#endif
#define __CUDA_API_VERSION_INTERNAL // NOLINT(*-reserved-identifier,cert-dcl*)
#include <cuda.h>

#include "collector/cuda/driver_newer.h"

// clang-format off
#define DRIVER_LAUNCHES(ONE, TWO) \
    TWO(_ptsz, 7000, cuLaunchKernel, , 4000, LAUNCH, WORK, \
        (CUfunction f, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz, \
         unsigned shared, CUstream s, void **p, void **e), (f, x, y, z, bx, by, bz, shared, s, p, e), \
        kernel_names_expect(f), LAUNCHED(s, f, x, y, z)) \
    TWO(_ptsz, 11060, cuLaunchKernelEx, , 11060, LAUNCH, WORK, \
        (const CUlaunchConfig *c, CUfunction f, void **p, void **e), (c, f, p, e), \
        kernel_names_expect(f), LAUNCHED(c->hStream, f, c->gridDimX, c->gridDimY, c->gridDimZ)) \
    TWO(_ptsz, 9000, cuLaunchCooperativeKernel, , 9000, LAUNCH, WORK, \
        (CUfunction f, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz, \
         unsigned shared, CUstream s, void **p), (f, x, y, z, bx, by, bz, shared, s, p), \
        , LAUNCHED(s, f, x, y, z)) \
    ONE(cuLaunchCooperativeKernelMultiDevice, , 9000, LAUNCH, WORK, \
        (CUDA_LAUNCH_PARAMS *l, unsigned n, unsigned flags), (l, n, flags), \
        , LAUNCHED(l->hStream, l->function, l->gridDimX, l->gridDimY, l->gridDimZ)) \
    ONE(cuLaunch, , 2000, LAUNCH, WORK, (CUfunction f), (f), , LAUNCHED(NULL, f, 1, 1, 1)) \
    ONE(cuLaunchGrid, , 2000, LAUNCH, WORK, (CUfunction f, int x, int y), (f, x, y), \
        , LAUNCHED(NULL, f, x, y, 1)) \
    ONE(cuLaunchGridAsync, , 2000, LAUNCH, WORK, (CUfunction f, int x, int y, CUstream s), \
        (f, x, y, s), , LAUNCHED(s, f, x, y, 1)) \
    TWO(_ptsz, 10000, cuGraphLaunch, , 10000, GRAPH_LAUNCH, WORK, (CUgraphExec g, CUstream s), \
        (g, s), graphs_note_ready(0), REPLAYED(s, g))

// Most copies and memsets come as a blocking form, and as one that takes a stream as well.
#define LISTED(...) __VA_ARGS__
#define BLOCKING(TWO, category, name, suffix, since, parameters, arguments, bytes) \
    TWO(_ptds, 7000, name, suffix, since, category, WORK, parameters, arguments, \
        call.direction = DIRECTION_OF(#name), QUEUED(NULL, bytes))
#define STREAMED(TWO, category, name, suffix, since, parameters, arguments, bytes) \
    TWO(_ptsz, 7000, name, suffix, since, category, WORK, (LISTED parameters, CUstream s), \
        (LISTED arguments, s), call.direction = DIRECTION_OF(#name), QUEUED(s, bytes))
#define BOTH_COPIES(TWO, name, ...) \
    BLOCKING(TWO, COPY, name, __VA_ARGS__) STREAMED(TWO, COPY, name##Async, __VA_ARGS__)
#define BOTH_MEMSETS(TWO, name, ...) \
    BLOCKING(TWO, MEMSET, name, _v2, 3020, __VA_ARGS__) \
    STREAMED(TWO, MEMSET, name##Async, , 3020, __VA_ARGS__)

#define DRIVER_COPIES(ONE, TWO) \
    BOTH_COPIES(TWO, cuMemcpy, , 4000, (CUdeviceptr d, CUdeviceptr f, size_t n), (d, f, n), n) \
    BOTH_COPIES(TWO, cuMemcpyPeer, , 4000, \
        (CUdeviceptr d, CUcontext dc, CUdeviceptr f, CUcontext fc, size_t n), (d, dc, f, fc, n), n) \
    BOTH_COPIES(TWO, cuMemcpyHtoD, _v2, 3020, (CUdeviceptr d, const void *f, size_t n), (d, f, n), n) \
    BOTH_COPIES(TWO, cuMemcpyDtoH, _v2, 3020, (void *d, CUdeviceptr f, size_t n), (d, f, n), n) \
    BOTH_COPIES(TWO, cuMemcpyDtoD, _v2, 3020, (CUdeviceptr d, CUdeviceptr f, size_t n), (d, f, n), n) \
    BOTH_COPIES(TWO, cuMemcpyHtoA, _v2, 3020, (CUarray d, size_t o, const void *f, size_t n), \
        (d, o, f, n), n) \
    BOTH_COPIES(TWO, cuMemcpyAtoH, _v2, 3020, (void *d, CUarray f, size_t o, size_t n), \
        (d, f, o, n), n) \
    BOTH_COPIES(TWO, cuMemcpy2D, _v2, 3020, (const CUDA_MEMCPY2D *c), (c), \
        c->WidthInBytes * c->Height) \
    BOTH_COPIES(TWO, cuMemcpy3D, _v2, 3020, (const CUDA_MEMCPY3D *c), (c), \
        c->WidthInBytes * c->Height * c->Depth) \
    BOTH_COPIES(TWO, cuMemcpy3DPeer, , 4000, (const CUDA_MEMCPY3D_PEER *c), (c), \
        c->WidthInBytes * c->Height * c->Depth) \
    BLOCKING(TWO, COPY, cuMemcpy2DUnaligned, _v2, 3020, (const CUDA_MEMCPY2D *c), (c), \
        c->WidthInBytes * c->Height) \
    BLOCKING(TWO, COPY, cuMemcpyDtoA, _v2, 3020, (CUarray d, size_t o, CUdeviceptr f, size_t n), \
        (d, o, f, n), n) \
    BLOCKING(TWO, COPY, cuMemcpyAtoD, _v2, 3020, (CUdeviceptr d, CUarray f, size_t o, size_t n), \
        (d, f, o, n), n) \
    BLOCKING(TWO, COPY, cuMemcpyAtoA, _v2, 3020, \
        (CUarray d, size_t o, CUarray f, size_t fo, size_t n), (d, o, f, fo, n), n) \
    TWO(_ptsz, 12080, cuMemcpyBatchAsync, , 12080, COPY, WORK, \
        (CUdeviceptr *d, CUdeviceptr *f, size_t *sizes, size_t n, CUmemcpyAttributes *a, \
         size_t *ai, size_t an, size_t *failed, CUstream s), (d, f, sizes, n, a, ai, an, failed, s), \
        , QUEUED(s, sizes_sum(sizes, n))) \
    TWO(_ptsz, 13000, cuMemcpyBatchAsync, _v2, 13000, COPY, WORK, \
        (CUdeviceptr *d, CUdeviceptr *f, size_t *sizes, size_t n, CUmemcpyAttributes *a, \
         size_t *ai, size_t an, CUstream s), (d, f, sizes, n, a, ai, an, s), \
        , QUEUED(s, sizes_sum(sizes, n))) \
    TWO(_ptsz, 12080, cuMemcpy3DBatchAsync, , 12080, COPY, WORK, \
        (size_t n, CUDA_MEMCPY3D_BATCH_OP *o, size_t *failed, unsigned long long flags, CUstream s), \
        (n, o, failed, flags, s), , QUEUED(s, 0)) \
    TWO(_ptsz, 13000, cuMemcpy3DBatchAsync, _v2, 13000, COPY, WORK, \
        (size_t n, CUDA_MEMCPY3D_BATCH_OP *o, unsigned long long flags, CUstream s), \
        (n, o, flags, s), , QUEUED(s, 0)) \
    TWO(_ptsz, 13020, cuMemcpyWithAttributesAsync, , 13020, COPY, WORK, \
        (CUdeviceptr d, CUdeviceptr f, size_t n, CUmemcpyAttributes *a, CUstream s), \
        (d, f, n, a, s), , QUEUED(s, n)) \
    TWO(_ptsz, 13020, cuMemcpy3DWithAttributesAsync, , 13020, COPY, WORK, \
        (CUDA_MEMCPY3D_BATCH_OP *o, unsigned long long flags, CUstream s), (o, flags, s), \
        , QUEUED(s, 0)) \
    BOTH_MEMSETS(TWO, cuMemsetD8, (CUdeviceptr d, unsigned char v, size_t n), (d, v, n), n) \
    BOTH_MEMSETS(TWO, cuMemsetD16, (CUdeviceptr d, unsigned short v, size_t n), (d, v, n), 2 * n) \
    BOTH_MEMSETS(TWO, cuMemsetD32, (CUdeviceptr d, unsigned v, size_t n), (d, v, n), 4 * n) \
    BOTH_MEMSETS(TWO, cuMemsetD2D8, (CUdeviceptr d, size_t p, unsigned char v, size_t w, size_t h), \
        (d, p, v, w, h), w * h) \
    BOTH_MEMSETS(TWO, cuMemsetD2D16, (CUdeviceptr d, size_t p, unsigned short v, size_t w, size_t h), \
        (d, p, v, w, h), 2 * w * h) \
    BOTH_MEMSETS(TWO, cuMemsetD2D32, (CUdeviceptr d, size_t p, unsigned v, size_t w, size_t h), \
        (d, p, v, w, h), 4 * w * h)

// The calls whose GPU work CUPTI reports.
#define DRIVER_WORK(ONE, TWO) DRIVER_LAUNCHES(ONE, TWO) DRIVER_COPIES(ONE, TWO)

#define DRIVER_MEMORY(ONE, TWO) \
    ONE(cuMemAlloc, _v2, 3020, ALLOCATE, FREE, (CUdeviceptr *p, size_t n), (p, n), \
        call.amount = n, ALLOCATED(ADDRESS, *p, n, PLAIN)) \
    ONE(cuMemAllocPitch, _v2, 3020, ALLOCATE, FREE, \
        (CUdeviceptr *p, size_t *pitch, size_t w, size_t h, unsigned e), (p, pitch, w, h, e), \
        call.amount = w * h, ALLOCATED(ADDRESS, *p, *pitch * h, PLAIN)) \
    ONE(cuMemAllocManaged, , 6000, ALLOCATE, FREE, (CUdeviceptr *p, size_t n, unsigned flags), \
        (p, n, flags), call.amount = n, ALLOCATED(ADDRESS, *p, n, MANAGED)) \
    ONE(cuMemAllocHost, _v2, 3020, ALLOCATE, FREE, (void **p, size_t n), (p, n), \
        call.amount = n, ALLOCATED(ADDRESS, *p, n, PINNED)) \
    ONE(cuMemHostAlloc, , 2020, ALLOCATE, FREE, (void **p, size_t n, unsigned flags), (p, n, flags), \
        call.amount = n, ALLOCATED(ADDRESS, *p, n, PINNED)) \
    ONE(cuMemHostRegister, _v2, 6050, ALLOCATE, FREE, (void *p, size_t n, unsigned flags), \
        (p, n, flags), call.amount = n, ALLOCATED(REGISTERED, p, n, PINNED)) \
    TWO(_ptsz, 11020, cuMemAllocAsync, , 11020, ALLOCATE, WORK, \
        (CUdeviceptr *p, size_t n, CUstream s), (p, n, s), \
        call.amount = n, effects_pool_allocated(&call, SITE, STREAM(s), *p)) \
    TWO(_ptsz, 11020, cuMemAllocFromPoolAsync, , 11020, ALLOCATE, WORK, \
        (CUdeviceptr *p, size_t n, CUmemoryPool pool, CUstream s), (p, n, pool, s), \
        call.amount = n, effects_chosen_pool_allocated(&call, SITE, STREAM(s), *p)) \
    ONE(cuArrayCreate, _v2, 3020, ALLOCATE, FREE, (CUarray *a, const CUDA_ARRAY_DESCRIPTOR *d), \
        (a, d), , ALLOCATED(ARRAY, *a, sizes_of_flat_array(d), ARRAY)) \
    ONE(cuArray3DCreate, _v2, 3020, ALLOCATE, FREE, (CUarray *a, const CUDA_ARRAY3D_DESCRIPTOR *d), \
        (a, d), , ALLOCATED(ARRAY, *a, sizes_of_array(d, 1), ARRAY)) \
    ONE(cuMipmappedArrayCreate, , 5000, ALLOCATE, FREE, \
        (CUmipmappedArray *a, const CUDA_ARRAY3D_DESCRIPTOR *d, unsigned levels), (a, d, levels), \
        , ALLOCATED(ARRAY, *a, sizes_of_array(d, levels), ARRAY)) \
    ONE(cuMemCreate, , 10020, ALLOCATE, FREE, \
        (CUmemGenericAllocationHandle *h, size_t n, const CUmemAllocationProp *p, \
         unsigned long long flags), (h, n, p, flags), \
        call.amount = n; where = p, \
        allocations_add(SITE, LEDGER_HANDLE, *h, n, MEMORY_VIRTUAL, effects_device_of(p))) \
    ONE(cuMemMap, , 10020, OTHER, FREE, \
        (CUdeviceptr p, size_t n, size_t o, CUmemGenericAllocationHandle h, unsigned long long flags), \
        (p, n, o, h, flags), call.amount = n, allocations_map(SITE, p, n, h)) \
    ONE(cuMemUnmap, , 10020, OTHER, FREE, (CUdeviceptr p, size_t n), (p, n), \
        allocations_begin_unmap(SITE, p, call.amount = n), ) \
    ONE(cuMemRetainAllocationHandle, , 11000, OTHER, FREE, \
        (CUmemGenericAllocationHandle *h, void *p), (h, p), , allocations_retain_handle(*h)) \
    ONE(cuMemRelease, , 10020, FREE, FREE, (CUmemGenericAllocationHandle h), (h), FREEING(HANDLE, h), ) \
    ONE(cuMemFree, _v2, 3020, FREE, FREE, (CUdeviceptr p), (p), FREEING(ADDRESS, p), ) \
    TWO(_ptsz, 11020, cuMemFreeAsync, , 11020, FREE, WORK, (CUdeviceptr p, CUstream s), (p, s), \
        FREEING(ADDRESS, p), ) \
    ONE(cuMemFreeHost, , 2000, FREE, FREE, (void *p), (p), FREEING(ADDRESS, p), ) \
    ONE(cuMemHostUnregister, , 4000, FREE, FREE, (void *p), (p), FREEING(REGISTERED, p), ) \
    ONE(cuArrayDestroy, , 2000, FREE, FREE, (CUarray a), (a), FREEING(ARRAY, a), ) \
    ONE(cuMipmappedArrayDestroy, , 5000, FREE, FREE, (CUmipmappedArray a), (a), FREEING(ARRAY, a), )

// The calls of category OTHER here can make a stream wait for the host, so they too must stop at
// the gate.
#define DRIVER_WAITS(ONE, TWO) \
    ONE(cuCtxSynchronize, , 2000, SYNC, FREE, (void), (), , ) \
    ONE(cuCtxSynchronize, _v2, 13000, SYNC, FREE, (CUcontext c), (c), , ) \
    TWO(_ptsz, 7000, cuStreamSynchronize, , 2000, SYNC, FREE, (CUstream s), (s), , ) \
    ONE(cuEventSynchronize, , 2000, SYNC, FREE, (CUevent e), (e), , ) \
    TWO(_ptsz, 10000, cuLaunchHostFunc, , 10000, OTHER, WORK, (CUstream s, CUhostFn f, void *d), \
        (s, f, d), , ) \
    TWO(_ptsz, 13010, cuLaunchHostFunc, _v2, 13010, OTHER, WORK, \
        (CUstream s, CUhostFn f, void *d, unsigned mode), (s, f, d, mode), , ) \
    TWO(_ptsz, 7000, cuStreamAddCallback, , 5000, OTHER, WORK, \
        (CUstream s, CUstreamCallback f, void *d, unsigned flags), (s, f, d, flags), , ) \
    TWO(_ptsz, 11070, cuStreamWaitValue32, _v2, 11070, OTHER, WORK, \
        (CUstream s, CUdeviceptr p, cuuint32_t v, unsigned flags), (s, p, v, flags), , ) \
    TWO(_ptsz, 11070, cuStreamWaitValue64, _v2, 11070, OTHER, WORK, \
        (CUstream s, CUdeviceptr p, cuuint64_t v, unsigned flags), (s, p, v, flags), , ) \
    TWO(_ptsz, 11070, cuStreamBatchMemOp, _v2, 11070, OTHER, WORK, \
        (CUstream s, unsigned n, CUstreamBatchMemOpParams *o, unsigned flags), (s, n, o, flags), , ) \
    TWO(_ptsz, 10000, cuWaitExternalSemaphoresAsync, , 10000, OTHER, WORK, \
        (const CUexternalSemaphore *e, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *p, unsigned n, \
         CUstream s), (e, p, n, s), , )

// These order one stream after another. A reader matches them by the event.
#define DRIVER_EVENTS(ONE, TWO) \
    TWO(_ptsz, 7000, cuEventRecord, , 2000, OTHER, WORK, (CUevent e, CUstream s), (e, s), \
        , USED_EVENT(s, e, RECORDS)) \
    TWO(_ptsz, 11010, cuEventRecordWithFlags, , 11010, OTHER, WORK, \
        (CUevent e, CUstream s, unsigned flags), (e, s, flags), , USED_EVENT(s, e, RECORDS)) \
    TWO(_ptsz, 7000, cuStreamWaitEvent, , 3020, OTHER, WORK, \
        (CUstream s, CUevent e, unsigned flags), (s, e, flags), , USED_EVENT(s, e, AWAITS))

// The driver ends a capture even when it reports that the capture failed, so the stream is asked.
#define DRIVER_CAPTURES(ONE, TWO) \
    TWO(_ptsz, 10000, cuStreamBeginCapture, , 10000, CAPTURE, STRUCTURE, (CUstream s), (s), \
        , contexts_capture_began()) \
    TWO(_ptsz, 10010, cuStreamBeginCapture, _v2, 10010, CAPTURE, STRUCTURE, \
        (CUstream s, CUstreamCaptureMode m), (s, m), , contexts_capture_began()) \
    TWO(_ptsz, 12030, cuStreamBeginCaptureToGraph, , 12030, CAPTURE, STRUCTURE, \
        (CUstream s, CUgraph g, const CUgraphNode *d, const CUgraphEdgeData *e, size_t n, \
         CUstreamCaptureMode m), (s, g, d, e, n, m), , contexts_capture_began()) \
    TWO(_ptsz, 13030, cuStreamBeginRecaptureToGraph, , 13030, CAPTURE, STRUCTURE, \
        (CUstream s, CUstreamCaptureMode m, CUgraph g, CUgraphRecaptureCallback f, void *d), \
        (s, m, g, f, d), , contexts_capture_began()) \
    TWO(_ptsz, 10000, cuStreamEndCapture, , 10000, CAPTURE, FREE, (CUstream s, CUgraph *g), (s, g), \
        effects_ending_capture(&call, STREAM(s)), )

#define DRIVER_STRUCTURE(ONE, TWO) \
    ONE(cuGraphInstantiateWithFlags, , 11040, OTHER, STRUCTURE, \
        (CUgraphExec *e, CUgraph g, unsigned long long flags), (e, g, flags), \
        graphs_note_ready(flags), ) \
    TWO(_ptsz, 12000, cuGraphInstantiateWithParams, , 12000, OTHER, STRUCTURE, \
        (CUgraphExec *e, CUgraph g, CUDA_GRAPH_INSTANTIATE_PARAMS *p), (e, g, p), \
        graphs_note_ready(0), graphs_note_ready(p->flags)) \
    TWO(_ptsz, 11010, cuGraphUpload, , 11010, OTHER, WORK, (CUgraphExec g, CUstream s), (g, s), \
        graphs_bar(), ) \
    ONE(cuDevicePrimaryCtxRetain, , 7000, CONTEXT, STRUCTURE, (CUcontext *c, CUdevice d), (c, d), \
        , contexts_add(*c, d, true)) \
    ONE(cuCtxCreate, _v2, 3020, CONTEXT, STRUCTURE, (CUcontext *c, unsigned flags, CUdevice d), \
        (c, flags, d), , contexts_add(*c, d, false)) \
    ONE(cuCtxCreate, _v3, 11040, CONTEXT, STRUCTURE, \
        (CUcontext *c, CUexecAffinityParam *p, int n, unsigned flags, CUdevice d), \
        (c, p, n, flags, d), , contexts_add(*c, d, false)) \
    ONE(cuCtxCreate, _v4, 12050, CONTEXT, STRUCTURE, \
        (CUcontext *c, CUctxCreateParams *p, unsigned flags, CUdevice d), (c, p, flags, d), \
        , contexts_add(*c, d, false)) \
    ONE(cuCtxAttach, , 2000, OTHER, STRUCTURE, (CUcontext *c, unsigned flags), (c, flags), \
        , contexts_attach(*c)) \
    ONE(cuCtxDetach, , 2000, OTHER, STRUCTURE, (CUcontext c), (c), \
        , effects_context_destroyed(contexts_detach(c))) \
    ONE(cuGreenCtxCreate, , 12040, CONTEXT, STRUCTURE, \
        (CUgreenCtx *g, CUdevResourceDesc r, CUdevice d, unsigned flags), (g, r, d, flags), \
        , contexts_discover_primary(d)) \
    ONE(cuGreenCtxDestroy, , 12040, OTHER, STRUCTURE, (CUgreenCtx g), (g), \
        , effects_green_context_destroyed()) \
    ONE(cuCtxDestroy, , 2000, OTHER, STRUCTURE, (CUcontext c), (c), , effects_context_destroyed(c)) \
    ONE(cuCtxDestroy, _v2, 4000, OTHER, STRUCTURE, (CUcontext c), (c), \
        , effects_context_destroyed(c)) \
    PRIMARY_ENDS(ONE, , 7000) PRIMARY_ENDS(ONE, _v2, 11000) \
    ONE(cuModuleUnload, , 2000, OTHER, FREE, (CUmodule m), (m), \
        kernel_names_forget(), kernel_names_forget()) \
    ONE(cuLibraryUnload, , 12000, OTHER, FREE, (CUlibrary l), (l), \
        kernel_names_forget(), kernel_names_forget()) \
    ONE(cuProfilerStart, , 4000, PROFILER, FREE, (void), (), windows_profiler(true), ) \
    ONE(cuProfilerStop, , 4000, PROFILER, FREE, (void), (), windows_profiler(false), )
#define PRIMARY_ENDS(ONE, suffix, since) \
    ONE(cuDevicePrimaryCtxRelease, suffix, since, OTHER, STRUCTURE, (CUdevice d), (d), \
        , effects_context_destroyed(contexts_check_primary(d))) \
    ONE(cuDevicePrimaryCtxReset, suffix, since, OTHER, STRUCTURE, (CUdevice d), (d), \
        , effects_context_destroyed(contexts_check_primary(d)))

#define DRIVER_TABLE(ONE, TWO) \
    DRIVER_WORK(ONE, TWO) DRIVER_MEMORY(ONE, TWO) DRIVER_WAITS(ONE, TWO) \
    DRIVER_EVENTS(ONE, TWO) DRIVER_CAPTURES(ONE, TWO) DRIVER_STRUCTURE(ONE, TWO)
// clang-format on

#endif
