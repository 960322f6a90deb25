// The simulated runtime's view of the driver, and the macros that define its entry points.
// Any thread.
#ifndef GPUSHIM_SIM_RUNTIME_H
#define GPUSHIM_SIM_RUNTIME_H

#include <cuda.h>
#include <cudaProfiler.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "tests/sim/host.h"
#include "tests/sim/result.h"

#ifndef RUNTIME_VERSION
#define RUNTIME_VERSION CUDART_VERSION
#endif

// The static archive's symbols are hidden, as the real one's are.
#ifdef RUNTIME_STATIC
#define RUNTIME_EXPORT
#else
#define RUNTIME_EXPORT SIM_EXPORT
#endif

// clang-format off
#define DRIVER_FUNCTIONS(F)                                                                       \
    F(cuInit) F(cuDriverGetVersion) F(cuGetErrorName) F(cuDeviceGetCount)                         \
    F(cuDevicePrimaryCtxRetain) F(cuDevicePrimaryCtxRelease) F(cuDevicePrimaryCtxReset)           \
    F(cuCtxGetCurrent) F(cuCtxSetCurrent) F(cuCtxSynchronize) F(cuProfilerStart)                  \
    F(cuProfilerStop) F(cuLibraryLoadData) F(cuLibraryGetKernel) F(cuLibraryUnload)               \
    F(cuLaunchKernel) F(cuLaunchKernelEx) F(cuLaunchCooperativeKernel) F(cuStreamCreate)          \
    F(cuStreamDestroy) F(cuStreamSynchronize) F(cuStreamBeginCapture) F(cuStreamEndCapture)       \
    F(cuGraphInstantiateWithFlags) F(cuGraphLaunch) F(cuGraphDestroy) F(cuGraphExecDestroy)       \
    F(cuEventCreate) F(cuEventRecord) F(cuEventSynchronize) F(cuEventDestroy) F(cuMemAlloc)       \
    F(cuMemAllocPitch) F(cuMemAllocManaged) F(cuMemFree) F(cuMemHostAlloc) F(cuMemFreeHost)       \
    F(cuMemHostRegister) F(cuMemHostUnregister) F(cuMemAllocAsync) F(cuMemAllocFromPoolAsync)     \
    F(cuMemFreeAsync) F(cuDeviceGetDefaultMemPool) F(cuArray3DCreate) F(cuArrayDestroy)           \
    F(cuMipmappedArrayCreate) F(cuMipmappedArrayDestroy) F(cuMemGetInfo) F(cuMemcpy)              \
    F(cuMemcpyAsync) F(cuMemcpyHtoD) F(cuMemcpyHtoDAsync) F(cuMemcpyDtoH) F(cuMemcpyDtoHAsync)    \
    F(cuMemcpyDtoD) F(cuMemcpyDtoDAsync) F(cuMemsetD8) F(cuMemsetD8Async)                         \
    F(cuGetProcAddress) F(cuDeviceGetAttribute) F(cuDeviceGetName) F(cuDeviceGetUuid)             \
    F(cuDeviceTotalMem) F(cuPointerGetAttribute) F(cuStreamQuery) F(cuStreamWaitEvent)            \
    F(cuStreamGetCaptureInfo) F(cuStreamIsCapturing) F(cuThreadExchangeStreamCaptureMode)         \
    F(cuGraphGetNodes) F(cuEventQuery) F(cuEventElapsedTime) F(cuMemcpy2DAsync)                   \
    F(cuMemPoolGetAttribute) F(cuMemPoolSetAttribute)
// clang-format on

#define DRIVER_MEMBER(name) __typeof__(name) *name;

struct driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    CUresult (*synchronize_context)(CUcontext context); // cuCtxSynchronize from CUDA 13 on
};

// The functions for the legacy default stream, and those for the per-thread one.
extern struct driver runtime_drivers[2];

// Loads the driver on first use.
CUresult runtime_load(void);

// The same, and gives this thread a context if it has none.
CUresult runtime_enter(void);

// The driver's handle for a kernel that nvcc registered under this address; else the address.
CUfunction runtime_kernel(const void *function);

// The runtime's error numbers are the driver's, for all that can happen here.
cudaError_t runtime_leave(CUresult result);

#define API_DEFINE(symbol, enter, per_thread, parameters, expression)                       \
    RUNTIME_EXPORT cudaError_t symbol parameters {                                          \
        __attribute__((unused)) const struct driver *driver = &runtime_drivers[per_thread]; \
        return runtime_leave(enter() ?: (expression));                                      \
    }

// The expression calls through `driver`.
#define API(symbol, parameters, expression) \
    API_DEFINE(symbol, runtime_enter, 0, parameters, expression)
#define STREAM_API(symbol, twin, parameters, expression)         \
    API_DEFINE(symbol, runtime_enter, 0, parameters, expression) \
    API_DEFINE(symbol##twin, runtime_enter, 1, parameters, expression)

// The same, for a function that makes no context.
#define QUERY_API(symbol, parameters, expression) \
    API_DEFINE(symbol, runtime_load, 0, parameters, expression)

#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

#pragma GCC diagnostic ignored "-Wunused-parameter"

#endif
