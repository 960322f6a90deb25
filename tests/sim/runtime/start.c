// How the runtime reaches the driver, which is how the real one does: one dlsym, then everything
// through cuGetProcAddress. Also the current device and the last error.
#include "tests/sim/runtime/runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

enum { DEVICE_LIMIT = 8 };

struct driver runtime_drivers[2];

static const struct driver *const legacy = &runtime_drivers[0];
static CUresult load_result = CUDA_ERROR_STUB_LIBRARY;
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[DEVICE_LIMIT];
static atomic_uint resets;
static _Thread_local unsigned resets_seen;
static _Thread_local int current_device;
static _Thread_local cudaError_t last_error;

static void fill(struct driver *driver, __typeof__(cuGetProcAddress) *find, cuuint64_t flags) {
#define DRIVER_FIND(name) find(#name, (void **)&driver->name, RUNTIME_VERSION, flags, NULL);
    DRIVER_FUNCTIONS(DRIVER_FIND)
    if (RUNTIME_VERSION >= 13000)
        find("cuCtxSynchronize", (void **)&driver->synchronize_context, 13000, flags, NULL);
}

static void load(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress) *find = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!find || find("cuGetProcAddress", (void **)&find, 12000, 0, NULL) != CUDA_SUCCESS)
        return;
    fill(&runtime_drivers[0], find, CU_GET_PROC_ADDRESS_DEFAULT);
    fill(&runtime_drivers[1], find, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (legacy->cuInit)
        load_result = legacy->cuInit(0);
}

CUresult runtime_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_result;
}

static CUresult use_device(int device) {
    if (device < 0 || device >= DEVICE_LIMIT)
        return CUDA_ERROR_INVALID_DEVICE;
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&primary_lock);
    if (!primaries[device])
        result = legacy->cuDevicePrimaryCtxRetain(&primaries[device], device);
    CUcontext context = primaries[device];
    resets_seen = resets;
    pthread_mutex_unlock(&primary_lock);
    if (result == CUDA_SUCCESS)
        current_device = device;
    return result ?: legacy->cuCtxSetCurrent(context);
}

static CUresult reset_device(void) {
    pthread_mutex_lock(&primary_lock);
    if (primaries[current_device])
        legacy->cuDevicePrimaryCtxRelease(current_device);
    primaries[current_device] = NULL;
    CUresult result = legacy->cuDevicePrimaryCtxReset(current_device);
    resets++;
    pthread_mutex_unlock(&primary_lock);
    return result;
}

CUresult runtime_enter(void) {
    CUcontext context = NULL;
    CUresult result = runtime_load() ?: legacy->cuCtxGetCurrent(&context);
    if (result != CUDA_SUCCESS || (context && resets_seen == resets))
        return result;
    return use_device(current_device);
}

cudaError_t runtime_leave(CUresult result) {
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

RUNTIME_EXPORT cudaError_t cudaSetDevice(int device) {
    return runtime_leave(runtime_load() ?: use_device(device));
}

RUNTIME_EXPORT cudaError_t cudaGetDevice(int *device) {
    *device = current_device;
    return runtime_leave(runtime_load());
}

RUNTIME_EXPORT cudaError_t cudaGetDeviceCount(int *count) {
    *count = 0;
    return runtime_leave(runtime_load() ?: legacy->cuDeviceGetCount(count));
}

RUNTIME_EXPORT cudaError_t cudaDeviceReset(void) {
    return runtime_leave(runtime_load() ?: reset_device());
}

RUNTIME_EXPORT cudaError_t cudaDriverGetVersion(int *version) {
    return runtime_leave(runtime_load() ?: legacy->cuDriverGetVersion(version));
}

RUNTIME_EXPORT cudaError_t cudaRuntimeGetVersion(int *version) {
    *version = RUNTIME_VERSION;
    return cudaSuccess;
}

RUNTIME_EXPORT cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

RUNTIME_EXPORT const char *cudaGetErrorString(cudaError_t error) {
    const char *text = "no usable driver";
    if (legacy->cuGetErrorName)
        legacy->cuGetErrorName((CUresult)error, &text);
    return text;
}

RUNTIME_EXPORT const char *cudaGetErrorName(cudaError_t error) {
    return cudaGetErrorString(error);
}

RUNTIME_EXPORT cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}
