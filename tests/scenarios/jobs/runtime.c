// Calls each family of runtime functions, as a program or, with PLUGIN, as a library for `lookups`.
// It prints `call NAME DRIVER_NAME` for each call that a trace should show under one of the two.
#include "tests/scenarios/jobs/check.h"

#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdlib.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define __cudaLaunchKernel __cudaLaunchKernel_ptsz // NOLINT(bugprone-reserved-identifier)
#endif

// What nvcc makes of <<<...>>>.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void **, size_t, cudaStream_t);

#define CALL(function, driver_function, ...)          \
    do {                                              \
        CHECK(function(__VA_ARGS__));                 \
        puts("call " #function " " #driver_function); \
    } while (0)

enum { BYTES = 4096 };

static const dim3 one = {1, 1, 1};

static void launches(cudaKernel_t kernel) {
    cudaLaunchConfig_t config = {.gridDim = one, .blockDim = one};
    CALL(cudaLaunchKernel, cuLaunchKernel, kernel, one, one, NULL, 0, NULL);
    CALL(__cudaLaunchKernel, cuLaunchKernel, kernel, one, one, NULL, 0, NULL);
    CALL(cudaLaunchKernelExC, cuLaunchKernelEx, &config, kernel, NULL);
    CALL(cudaLaunchCooperativeKernel, cuLaunchCooperativeKernel, kernel, one, one, NULL, 0, NULL);
}

static void graphs(cudaKernel_t kernel) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreate(&stream));
    CALL(cudaStreamBeginCapture, cuStreamBeginCapture, stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 3; i++)
        CALL(cudaLaunchKernel, cuLaunchKernel, kernel, one, one, NULL, 0, stream);
    CALL(cudaStreamEndCapture, cuStreamEndCapture, stream, &graph);
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    CALL(cudaGraphLaunch, cuGraphLaunch, exec, stream);
    CALL(cudaStreamSynchronize, cuStreamSynchronize, stream);
}

static void linear_memory(void) {
    void *memory;
    size_t pitch;
    struct cudaPitchedPtr volume;
    cudaMemPool_t pool;
    CALL(cudaMallocPitch, cuMemAllocPitch, &memory, &pitch, 100, 4);
    CALL(cudaFree, cuMemFree, memory);
    CALL(cudaMalloc3D, cuMemAllocPitch, &volume, (struct cudaExtent){100, 4, 2});
    CALL(cudaFree, cuMemFree, volume.ptr);
    CALL(cudaMallocManaged, cuMemAllocManaged, &memory, BYTES, cudaMemAttachGlobal);
    CALL(cudaFree, cuMemFree, memory);
    CALL(cudaMallocAsync, cuMemAllocAsync, &memory, BYTES, NULL);
    CALL(cudaFreeAsync, cuMemFreeAsync, memory, NULL);
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CALL(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync, &memory, BYTES, pool, NULL);
    CALL(cudaFreeAsync, cuMemFreeAsync, memory, NULL);
    CALL(cudaMallocHost, cuMemHostAlloc, &memory, BYTES);
    CALL(cudaFreeHost, cuMemFreeHost, memory);
    CALL(cudaHostAlloc, cuMemHostAlloc, &memory, BYTES, 0);
    CALL(cudaFreeHost, cuMemFreeHost, memory);
}

static void arrays(void) {
    struct cudaChannelFormatDesc format = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaExtent extent = {8, 8, 8};
    cudaArray_t array;
    cudaMipmappedArray_t mipmaps;
    CALL(cudaMallocArray, cuArray3DCreate, &array, &format, 16, 16, 0);
    CALL(cudaFreeArray, cuArrayDestroy, array);
    CALL(cudaMalloc3DArray, cuArray3DCreate, &array, &format, extent, 0);
    CALL(cudaFreeArray, cuArrayDestroy, array);
    CALL(cudaMallocMipmappedArray, cuMipmappedArrayCreate, &mipmaps, &format, extent, 2, 0);
    CALL(cudaFreeMipmappedArray, cuMipmappedArrayDestroy, mipmaps);
}

// Leaves its block allocated.
static void transfers(void) {
    static char host[BYTES];
    void *memory;
    CALL(cudaMalloc, cuMemAlloc, &memory, BYTES);
    CALL(cudaMemcpy, cuMemcpyHtoD, memory, host, BYTES, cudaMemcpyHostToDevice);
    CALL(cudaMemcpyAsync, cuMemcpyDtoHAsync, host, memory, BYTES, cudaMemcpyDeviceToHost, NULL);
    CALL(cudaMemset, cuMemsetD8, memory, 0, BYTES);
    CALL(cudaMemsetAsync, cuMemsetD8Async, memory, 0, BYTES, NULL);
    CALL(cudaDeviceSynchronize, cuCtxSynchronize, );
}

// Each copy of the runtime has its own last error, which shows which one the call reached.
static void failure(void) {
    void *memory;
    EXPECT_RESULT(cudaMalloc(&memory, (size_t)1 << 60), cudaErrorMemoryAllocation);
    puts("call cudaMalloc cuMemAlloc");
    EXPECT_RESULT(cudaGetLastError(), cudaErrorMemoryAllocation);
}

static cudaKernel_t load(void) {
    cudaLibrary_t library;
    cudaKernel_t kernel;
    CHECK(cudaLibraryLoadData(&library, PTX_EMPTY("scale"), NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cudaLibraryGetKernel(&kernel, library, "scale"));
    return kernel;
}

static void sweep(void) {
    int version;
    CHECK(cudaRuntimeGetVersion(&version));
    printf("runtime %d\n", version / 1000);
    cudaKernel_t kernel = load();
    launches(kernel);
    graphs(kernel);
    linear_memory();
    arrays();
    transfers();
    failure();
}

#ifdef PLUGIN

EXPORT void plugin_run(void) {
    sweep();
}

// Some libraries start CUDA as they are loaded, while their thread holds the loader's lock.
__attribute__((constructor)) static void run_early(void) {
    if (getenv("PLUGIN_RUNS_EARLY"))
        sweep();
}

// Not a tail call: the lookup's scope is that of the library that it returns to.
EXPORT int plugin_finds(const char *name) {
    return dlsym(RTLD_DEFAULT, name) != NULL;
}

#else

// Four launches before the region, eight in it and four after.
static void region(void) {
    cudaKernel_t kernel = load();
    launches(kernel);
    CHECK(cudaProfilerStart());
    launches(kernel);
    launches(kernel);
    CHECK(cudaProfilerStop());
    launches(kernel);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1)
        region();
    else
        sweep();
    return 0;
}

#endif
