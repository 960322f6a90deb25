// Calls each family of driver functions by one route: `link`, `dlsym` or `proc` (cuGetProcAddress).
// It prints `call NAME` for each call that a trace should show. It also runs on a real GPU.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define STREAM_FLAG CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
#else
#define STREAM_FLAG CU_GET_PROC_ADDRESS_LEGACY_STREAM
#endif

enum { BYTES = 4096, WIDTH = 256, HEIGHT = BYTES / WIDTH, GRANULE_BYTES = 2 << 20 };

static const char *route;
static int asked_version = CUDA_VERSION;
static CUcontext context;
static CUstream stream;
static CUdeviceptr first, second;
static char host[BYTES];

static void *find(const char *base, const char *symbol, void *linked) {
    if (strcmp(route, "link") == 0)
        return linked;
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *found = NULL;
    EXPECT(library);
    if (strcmp(route, "dlsym") == 0) {
        found = dlsym(library, symbol);
    } else {
        CUresult (*get)(const char *, void **, int, cuuint64_t, CUdriverProcAddressQueryResult *) =
            dlsym(library, "cuGetProcAddress_v2");
        CHECK(get("cuGetProcAddress", (void **)&get, CUDA_VERSION, 0, NULL));
        CHECK(get(base, &found, asked_version, STREAM_FLAG, NULL));
    }
    EXPECT(found);
    return found;
}

// The header's macros turn `function` into the exported symbol, but not `#function`.
#define TEXT(symbol) #symbol
#define QUIET(function, ...) \
    CHECK(((__typeof__(function) *)find(#function, TEXT(function), function))(__VA_ARGS__))
#define CALL(function, ...)                                                                      \
    do {                                                                                         \
        CHECK(((__typeof__(function) *)find(#function, TEXT(function), function))(__VA_ARGS__)); \
        puts("call " #function);                                                                 \
    } while (0)

static CUfunction load(const char *ptx, const char *name) {
    CUmodule module;
    CUfunction function;
    QUIET(cuModuleLoadData, &module, ptx);
    QUIET(cuModuleGetFunction, &function, module, name);
    return function;
}

static void launches(void) {
    CUlibrary library;
    CUkernel kernel;
    QUIET(cuLibraryLoadData, &library, PTX_EMPTY("from_library"), NULL, NULL, 0, NULL, NULL, 0);
    QUIET(cuLibraryGetKernel, &kernel, library, "from_library");
    CUfunction plain = load(PTX_EMPTY("plain"), "plain");
    CUfunction configured = load(PTX_EMPTY("configured"), "configured");
    CUfunction cooperative = load(PTX_EMPTY("cooperative"), "cooperative");
    CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, NULL, NULL, 0};
    CALL(cuLaunchKernel, plain, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
    CALL(cuLaunchKernel, (CUfunction)kernel, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
    CALL(cuLaunchKernelEx, &config, configured, NULL, NULL);
    CALL(cuLaunchCooperativeKernel, cooperative, 1, 1, 1, 32, 1, 1, 0, NULL, NULL);
}

static void graphs(void) {
    CUfunction node = load(PTX_EMPTY("node"), "node");
    CUgraph graph;
    CUgraphExec exec;
    CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int i = 0; i < 3; i++)
        CALL(cuLaunchKernel, node, 1, 1, 1, 32, 1, 1, 0, stream, NULL, NULL);
    CALL(cuStreamEndCapture, stream, &graph);
    QUIET(cuGraphInstantiateWithFlags, &exec, graph, 0);
    CALL(cuGraphLaunch, exec, stream);
    CALL(cuGraphLaunch, exec, NULL);
    QUIET(cuGraphDestroy, graph);
}

static void linear_copies(void) {
    CALL(cuMemcpy, first, second, BYTES);
    CALL(cuMemcpyAsync, first, second, BYTES, NULL);
    CALL(cuMemcpyHtoD, first, host, BYTES);
    CALL(cuMemcpyHtoDAsync, first, host, BYTES, NULL);
    CALL(cuMemcpyDtoH, host, first, BYTES);
    CALL(cuMemcpyDtoHAsync, host, first, BYTES, NULL);
    CALL(cuMemcpyDtoD, first, second, BYTES);
    CALL(cuMemcpyDtoDAsync, first, second, BYTES, NULL);
    CALL(cuMemcpyPeer, first, context, second, context, BYTES);
    CALL(cuMemcpyPeerAsync, first, context, second, context, BYTES, NULL);
#if CUDA_VERSION >= 13000
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CALL(cuMemcpyBatchAsync, &first, &second, &(size_t){BYTES}, 1, &attributes, &(size_t){0}, 1,
         stream);
#endif
}

#define PLANE                                                                      \
    .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = first, .srcPitch = WIDTH,  \
    .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = second, .dstPitch = WIDTH, \
    .WidthInBytes = WIDTH
#define VOLUME \
    PLANE, .Height = HEIGHT / 2, .srcHeight = HEIGHT / 2, .dstHeight = HEIGHT / 2, .Depth = 2

static void shaped_copies(void) {
    CUDA_MEMCPY2D plane = {PLANE, .Height = HEIGHT};
    CUDA_MEMCPY3D volume = {VOLUME};
    CUDA_MEMCPY3D_PEER across = {VOLUME, .srcContext = context, .dstContext = context};
    CALL(cuMemcpy2D, &plane);
    CALL(cuMemcpy2DUnaligned, &plane);
    CALL(cuMemcpy2DAsync, &plane, NULL);
    CALL(cuMemcpy3D, &volume);
    CALL(cuMemcpy3DAsync, &volume, NULL);
    CALL(cuMemcpy3DPeer, &across);
    CALL(cuMemcpy3DPeerAsync, &across, NULL);
}

static void arrays(void) {
    CUarray line, other;
    CUmipmappedArray mipmaps;
    CUDA_ARRAY_DESCRIPTOR flat = {BYTES, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    CUDA_ARRAY3D_DESCRIPTOR general = {BYTES, 0, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
    CALL(cuArrayCreate, &line, &flat);
    CALL(cuArray3DCreate, &other, &general);
    CALL(cuMipmappedArrayCreate, &mipmaps, &general, 1);
    CALL(cuMemcpyHtoA, line, 0, host, BYTES);
    CALL(cuMemcpyHtoAAsync, line, 0, host, BYTES, NULL);
    CALL(cuMemcpyAtoH, host, line, 0, BYTES);
    CALL(cuMemcpyAtoHAsync, host, line, 0, BYTES, NULL);
    CALL(cuMemcpyDtoA, line, 0, first, BYTES);
    CALL(cuMemcpyAtoD, first, line, 0, BYTES);
    CALL(cuMemcpyAtoA, other, 0, line, 0, BYTES);
    CALL(cuArrayDestroy, line);
    CALL(cuArrayDestroy, other);
    CALL(cuMipmappedArrayDestroy, mipmaps);
}

static void memsets(void) {
    CALL(cuMemsetD8, first, 1, BYTES);
    CALL(cuMemsetD16, first, 1, BYTES / 2);
    CALL(cuMemsetD32, first, 1, BYTES / 4);
    CALL(cuMemsetD8Async, first, 1, BYTES, NULL);
    CALL(cuMemsetD16Async, first, 1, BYTES / 2, NULL);
    CALL(cuMemsetD32Async, first, 1, BYTES / 4, NULL);
    CALL(cuMemsetD2D8, first, WIDTH, 1, WIDTH, HEIGHT);
    CALL(cuMemsetD2D16, first, WIDTH, 1, WIDTH / 2, HEIGHT);
    CALL(cuMemsetD2D32, first, WIDTH, 1, WIDTH / 4, HEIGHT);
    CALL(cuMemsetD2D8Async, first, WIDTH, 1, WIDTH, HEIGHT, NULL);
    CALL(cuMemsetD2D16Async, first, WIDTH, 1, WIDTH / 2, HEIGHT, NULL);
    CALL(cuMemsetD2D32Async, first, WIDTH, 1, WIDTH / 4, HEIGHT, NULL);
}

static void allocations(void) {
    CUdeviceptr address;
    CUmemoryPool pool;
    size_t pitch;
    void *pinned;
    CALL(cuMemAllocPitch, &address, &pitch, WIDTH, HEIGHT, 4);
    CALL(cuMemFree, address);
    CALL(cuMemAllocAsync, &address, BYTES, NULL);
    CALL(cuMemFreeAsync, address, NULL);
    QUIET(cuDeviceGetDefaultMemPool, &pool, 0);
    CALL(cuMemAllocFromPoolAsync, &address, BYTES, pool, NULL);
    CALL(cuMemFreeAsync, address, NULL);
    CALL(cuMemAllocHost, &pinned, BYTES);
    CALL(cuMemFreeHost, pinned);
    CALL(cuMemHostAlloc, &pinned, BYTES, 0);
    CALL(cuMemFreeHost, pinned);
}

static void virtual_memory(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    QUIET(cuMemAddressReserve, &address, GRANULE_BYTES, 0, 0, 0);
    CALL(cuMemCreate, &handle, GRANULE_BYTES, &properties, 0);
    CALL(cuMemMap, address, GRANULE_BYTES, 0, handle, 0);
    CALL(cuMemUnmap, address, GRANULE_BYTES);
    CALL(cuMemRelease, handle);
}

static void waits(void) {
    CUevent event;
    QUIET(cuEventCreate, &event, 0);
    CALL(cuEventRecord, event, NULL);
    CALL(cuEventRecordWithFlags, event, NULL, 0);
    CALL(cuStreamWaitEvent, stream, event, 0);
    CALL(cuEventSynchronize, event);
    CALL(cuStreamSynchronize, NULL);
#if CUDA_VERSION >= 13000
    CALL(cuStreamSynchronize, stream);
    CHECK(((__typeof__(cuCtxSynchronize_v2) *)find("cuCtxSynchronize", "cuCtxSynchronize_v2",
                                                   cuCtxSynchronize_v2))(context));
    puts("call cuCtxSynchronize");
#endif
    asked_version = 12000; // the last whose cuCtxSynchronize takes no context
    CALL(cuCtxSynchronize, );
    asked_version = CUDA_VERSION;
    QUIET(cuEventDestroy, event);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    route = argv[1];
    QUIET(cuInit, 0);
    QUIET(cuDevicePrimaryCtxRetain, &context, 0);
    QUIET(cuCtxSetCurrent, context);
    QUIET(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CALL(cuMemAlloc, &first, BYTES);
    CALL(cuMemAlloc, &second, BYTES);
    launches();
    graphs();
    linear_copies();
    shaped_copies();
    arrays();
    memsets();
    allocations();
    virtual_memory();
    waits();
    CALL(cuMemFree, first);
    return 0;
}
