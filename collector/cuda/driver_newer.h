// What we use of CUDA after 13.0, so that a shim built with 13.0's headers also serves a newer
// driver. `make test-headers` checks it against NVIDIA's.
#ifndef GPUSHIM_COLLECTOR_CUDA_DRIVER_NEWER_H
#define GPUSHIM_COLLECTOR_CUDA_DRIVER_NEWER_H

#include <cuda.h>
#include <cupti_driver_cbid.h>

#if CUDA_VERSION < 13020
typedef struct {
    CUdeviceptr dst, src;
    size_t size;
    CUmemcpyAttributes *attr;
    CUstream hStream;
} cuMemcpyWithAttributesAsync_params, cuMemcpyWithAttributesAsync_ptsz_params;

typedef struct {
    CUDA_MEMCPY3D_BATCH_OP *op;
    unsigned long long flags;
    CUstream hStream;
} cuMemcpy3DWithAttributesAsync_params, cuMemcpy3DWithAttributesAsync_ptsz_params;
#endif

#if CUDA_VERSION < 13030
typedef void (*CUgraphRecaptureCallback)(void); // only passed on
#endif

// A newer header repeats these, and the compiler sees that both agree.
#define NEWER_FUNCTION(name, version, ...)                    \
    typedef CUresult (*PFN_##name##_v##version)(__VA_ARGS__); \
    typedef PFN_##name##_v##version PFN_##name##_v##version##_ptsz;
NEWER_FUNCTION(cuLaunchHostFunc, 13010, CUstream, CUhostFn, void *, unsigned)
NEWER_FUNCTION(cuMemcpyWithAttributesAsync, 13020, CUdeviceptr, CUdeviceptr, size_t,
               CUmemcpyAttributes *, CUstream)
NEWER_FUNCTION(cuMemcpy3DWithAttributesAsync, 13020, CUDA_MEMCPY3D_BATCH_OP *, unsigned long long,
               CUstream)
NEWER_FUNCTION(cuStreamBeginRecaptureToGraph, 13030, CUstream, CUstreamCaptureMode, CUgraph,
               CUgraphRecaptureCallback, void *)

// Macros, since CUPTI's header gained some of them a release before the driver's.
#define CUPTI_DRIVER_TRACE_CBID_cuLaunchHostFunc_v2 831
#define CUPTI_DRIVER_TRACE_CBID_cuLaunchHostFunc_v2_ptsz 832
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpyWithAttributesAsync 837
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpyWithAttributesAsync_ptsz 838
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DWithAttributesAsync 839
#define CUPTI_DRIVER_TRACE_CBID_cuMemcpy3DWithAttributesAsync_ptsz 840
#define CUPTI_DRIVER_TRACE_CBID_cuStreamBeginRecaptureToGraph 846
#define CUPTI_DRIVER_TRACE_CBID_cuStreamBeginRecaptureToGraph_ptsz 847
enum { NEWER_CALLBACKS_LIMIT = 1024 };

// A part of one device, whose ordinal is the first byte of the location's id.
enum { NEWER_LOCATION_LOCALITY_DOMAIN = 6 };

#endif
