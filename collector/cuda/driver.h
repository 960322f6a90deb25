// The real driver functions that the collector calls for itself. No call of ours makes a context.
// Filled before PHASE_RUNNING; any thread after that.
#ifndef GPUSHIM_COLLECTOR_CUDA_DRIVER_H
#define GPUSHIM_COLLECTOR_CUDA_DRIVER_H

#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

#define DRIVER_LIBRARY "libcuda.so"

// F(name, version, exported suffix, optional). An optional one is NULL under an older driver.
#define DRIVER_FUNCTIONS(F)                               \
    F(cuDriverGetVersion, 2020, "", false)                \
    F(cuDeviceGetName, 2000, "", false)                   \
    F(cuDeviceGetUuid, 11040, "_v2", false)               \
    F(cuDeviceTotalMem, 3020, "_v2", false)               \
    F(cuDeviceGetAttribute, 2000, "", false)              \
    F(cuDevicePrimaryCtxGetState, 7000, "", false)        \
    F(cuDevicePrimaryCtxRetain, 7000, "", false)          \
    F(cuDevicePrimaryCtxRelease, 11000, "_v2", false)     \
    F(cuCtxGetCurrent, 4000, "", false)                   \
    F(cuCtxSetCurrent, 4000, "", false)                   \
    F(cuCtxGetDevice, 2000, "", false)                    \
    F(cuStreamIsCapturing, 10000, "", false)              \
    F(cuThreadExchangeStreamCaptureMode, 10010, "", true) \
    F(cuPointerGetAttribute, 4000, "", false)             \
    F(cuMemGetInfo, 3020, "_v2", false)                   \
    F(cuDeviceGetDefaultMemPool, 11020, "", true)         \
    F(cuMemPoolGetAttribute, 11020, "", true)             \
    F(cuEventCreate, 2000, "", false)                     \
    F(cuEventQuery, 2000, "", false)                      \
    F(cuEventDestroy, 4000, "_v2", false)                 \
    F(cuCtxRecordEvent, 12050, "", true)                  \
    F(cuProfilerStart, 4000, "", true)                    \
    F(cuProfilerStop, 4000, "", true)                     \
    F(cuFuncGetName, 12030, "", true)                     \
    F(cuKernelGetName, 12030, "", true)

struct driver {
#define DRIVER_MEMBER(name, version, suffix, optional) PFN_##name##_v##version name;
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    int version;
};

extern struct driver driver __attribute__((visibility("hidden")));

// Warns and returns false if the process has no driver that we can use.
bool driver_find(void);

// The device of the calling thread's context, or -1.
int driver_current_device(void);

// Only for the job's threads, about a stream that they are using.
bool driver_is_capturing(CUstream stream);

#endif
