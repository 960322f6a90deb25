// The private calls that nvcc's output makes: registering its kernels, and the halves of `<<<>>>`.
// Only the names are kept. As in the real runtime, a kernel reaches the driver at its first use.
#include "tests/sim/runtime/runtime.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>

enum { NESTING_LIMIT = 4 };

struct kernel {
    const void *function;
    const char *name;
    CUkernel handle;
};

struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    CUstream stream;
};

static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool any_registered;
static void *kernels;
static _Thread_local struct configuration configurations[NESTING_LIMIT];
static _Thread_local unsigned depth;

static int compare_kernels(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const struct kernel *)left)->function;
    uintptr_t b = (uintptr_t)((const struct kernel *)right)->function;
    return (a > b) - (a < b);
}

static CUkernel load_locked(struct kernel *kernel) {
    const struct driver *driver = &runtime_drivers[0];
    CUlibrary library;
    char *ptx;
    if (kernel->handle || asprintf(&ptx, ".version 8.0\n.entry %s()", kernel->name) < 0)
        return kernel->handle;
    if (driver->cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0) == CUDA_SUCCESS)
        driver->cuLibraryGetKernel(&kernel->handle, library, kernel->name);
    free(ptx);
    return kernel->handle;
}

CUfunction runtime_kernel(const void *function) {
    if (!any_registered)
        return (CUfunction)function;
    pthread_mutex_lock(&kernels_lock);
    struct kernel **found =
        tfind(&(struct kernel){.function = function}, &kernels, compare_kernels);
    const void *handle = found ? load_locked(*found) : function;
    pthread_mutex_unlock(&kernels_lock);
    return (CUfunction)handle;
}

RUNTIME_EXPORT void __cudaRegisterFunction(void **binary, const char *function, char *device_name,
                                           const char *name) {
    struct kernel *kernel = sim_new(sizeof *kernel);
    *kernel = (struct kernel){function, name, NULL};
    pthread_mutex_lock(&kernels_lock);
    *(struct kernel **)tsearch(kernel, &kernels, compare_kernels) = kernel;
    any_registered = true;
    pthread_mutex_unlock(&kernels_lock);
}

RUNTIME_EXPORT void **__cudaRegisterFatBinary(void *binary) {
    static void *handle;
    return &handle;
}

RUNTIME_EXPORT void __cudaRegisterFatBinaryEnd(void **binary) {
}
RUNTIME_EXPORT void __cudaUnregisterFatBinary(void **binary) {
}
RUNTIME_EXPORT void __cudaRegisterVar(void **binary) {
}

RUNTIME_EXPORT char __cudaInitModule(void **binary) {
    return 1;
}

// nvcc's output takes 0 as success here.
RUNTIME_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                                    CUstream stream) {
    if (depth == NESTING_LIMIT)
        return 1;
    configurations[depth++] = (struct configuration){grid, block, shared_bytes, stream};
    return 0;
}

RUNTIME_EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                                      CUstream *stream) {
    if (depth == 0)
        return cudaErrorMissingConfiguration;
    const struct configuration *top = &configurations[--depth];
    *grid = top->grid;
    *block = top->block;
    *shared_bytes = top->shared_bytes;
    *stream = top->stream;
    return cudaSuccess;
}

// clang-format off
QUERY_API(__cudaGetKernel, (cudaKernel_t *kernel, const void *function),
    STORE(kernel, (cudaKernel_t)runtime_kernel(function)))
// clang-format on
