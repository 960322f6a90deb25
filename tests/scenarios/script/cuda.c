// Verbs that start CUDA, run work and wait for it. A kernel is loaded when it is first named.
#include "tests/scenarios/script/script.h"

#include <cudaProfiler.h>

#include "collector/cuda/driver_newer.h"

enum { BUFFER_BYTES = 1 << 20 };

struct kernel {
    const char *word;
    CUmodule module;
    CUfunction function;
    struct kernel *next;
};

static CUdevice device;
static CUcontext context;
static unsigned generation;
static CUdeviceptr buffer;
static pthread_mutex_t kernels_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel *kernels;
static _Atomic uint64_t launches, kernels_run;
static _Thread_local struct {
    unsigned generation;
    CUstream stream, side;
    CUgraphExec graph;
    bool capturing;
    uint64_t captured;
} own;

CUdevice own_device(void) {
    return device;
}

CUstream own_stream(void) {
    if (own.generation != generation) {
        own.generation = generation;
        own.graph = NULL;
        own.side = NULL;
        CHECK(cuCtxSetCurrent(context));
        CHECK(cuStreamCreate(&own.stream, CU_STREAM_NON_BLOCKING));
    }
    return own.stream;
}

static void forget_kernels(bool unload) {
    for (struct kernel *kernel; (kernel = kernels); free(kernel)) {
        kernels = kernel->next;
        if (unload)
            CHECK(cuModuleUnload(kernel->module));
    }
}

static void adopt(CUcontext fresh) {
    context = fresh;
    generation++;
    buffer = 0;
    forget_kernels(false);
    own_stream();
}

static void start_driver(const struct statement *s) {
    (void)s;
    CHECK(cuInit(0));
}

static void use_primary(int ordinal) {
    CUcontext primary;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, ordinal));
    CHECK(cuDevicePrimaryCtxRetain(&primary, device));
    adopt(primary);
}

static void init(const struct statement *s) {
    (void)s;
    use_primary(0);
}

static void use_device(const struct statement *s) {
    use_primary((int)number(s, 0));
}

static void init_fails(const struct statement *s) {
    (void)s;
    EXPECT(cuInit(0) != CUDA_SUCCESS);
    EXPECT(cuCtxSynchronize() != CUDA_SUCCESS);
    EXPECT(cuMemAlloc(&(CUdeviceptr){0}, 1) != CUDA_SUCCESS);
}

static void create_context(const struct statement *s) {
    (void)s;
    CUcontext created;
    CHECK(cuCtxCreate(&created, NULL, 0, device));
    adopt(created);
}

static void destroy_context(const struct statement *s) {
    (void)s;
    CHECK(cuCtxDestroy(context));
}

// By version, for functions that the header hides, or that the driver may lack.
static void *function_as_of(const char *name, int version) {
    void *function = NULL;
    CHECK(cuGetProcAddress(name, &function, version, 0, NULL));
    EXPECT(function);
    return function;
}

static void attach_context(const struct statement *s) {
    (void)s;
    CHECK(((CUresult(*)(CUcontext *, unsigned))function_as_of("cuCtxAttach", 2000))(&context, 0));
}

// FUNCTION takes the context, and is the first version of its name.
static void end_context_by(const struct statement *s) {
    CHECK(((CUresult(*)(CUcontext))function_as_of(s->words[0], 2000))(context));
}

// The simulated driver needs no resources for it.
static void in_green_context(const struct statement *s) {
    CUgreenCtx green;
    CUcontext converted;
    CHECK(cuGreenCtxCreate(&green, NULL, device, CU_GREEN_CTX_DEFAULT_STREAM));
    CHECK(cuCtxFromGreenCtx(&converted, green));
    adopt(converted);
    script_run(s->block);
    CHECK(cuGreenCtxDestroy(green));
}

static void reset(const struct statement *s) {
    (void)s;
    CHECK(cuDevicePrimaryCtxReset(device));
}

static void release(const struct statement *s) {
    (void)s;
    CHECK(cuDevicePrimaryCtxRelease(device));
}

static void expect_no_context(const struct statement *s) {
    (void)s;
    int count, active;
    unsigned flags;
    CHECK(cuDeviceGetCount(&count));
    for (CUdevice each = 0; each < count; each++) {
        CHECK(cuDevicePrimaryCtxGetState(each, &flags, &active));
        EXPECT(!active);
    }
}

// Undoes the `\3c` escapes that the simulated driver reads in PTX.
static char *plain_name(const char *word) {
    char *name = strdup(word), *end = name;
    EXPECT(name);
    for (; *word; word += *word == '\\' ? 3 : 1)
        *end++ = (char)(*word == '\\' ? strtol((char[]){word[1], word[2], 0}, NULL, 16) : *word);
    *end = '\0';
    return name;
}

static struct kernel *load_kernel(const char *word) {
    struct kernel *kernel = calloc(1, sizeof *kernel);
    char *ptx, *name = plain_name(word);
    EXPECT(kernel && asprintf(&ptx, PTX_EMPTY("%s"), word) > 0);
    CHECK(cuModuleLoadData(&kernel->module, strcmp(word, "spin") == 0 ? PTX_SPIN : ptx));
    CHECK(cuModuleGetFunction(&kernel->function, kernel->module, name));
    free(ptx);
    free(name);
    kernel->word = word;
    kernel->next = kernels;
    return kernels = kernel;
}

static CUfunction find_kernel(const char *word) {
    own_stream();
    pthread_mutex_lock(&kernels_lock);
    struct kernel *kernel = kernels;
    while (kernel && strcmp(kernel->word, word) != 0)
        kernel = kernel->next;
    CUfunction function = (kernel ? kernel : load_kernel(word))->function;
    pthread_mutex_unlock(&kernels_lock);
    return function;
}

static void load(const struct statement *s) {
    find_kernel(s->words[0]);
}

static void unload(const struct statement *s) {
    (void)s;
    forget_kernels(true);
}

static void launch_some(CUfunction function, uint64_t count, void **parameters) {
    for (uint64_t left = count; left > 0; left--)
        CHECK(cuLaunchKernel(function, 2, 1, 1, 32, 1, 1, 0, own.stream, parameters, NULL));
    if (own.capturing) {
        own.captured += count;
    } else {
        launches += count;
        kernels_run += count;
    }
}

static void launch(const struct statement *s) {
    launch_some(find_kernel(s->words[0]), number(s, 1), NULL);
}

static void spin(const struct statement *s) {
    uint64_t duration_ns = number(s, 0) * 1000;
    launch_some(find_kernel("spin"), 1, (void *[]){&duration_ns});
}

// Lasts a nanosecond longer each time, so a simulated trace tells exactly which ones it holds,
// though all are the same launch to a step detector.
static void stamp(const struct statement *s) {
    static _Atomic uint64_t earlier;
    uint64_t duration_ns = number(s, 0) * 1000 + earlier++;
    launch_some(find_kernel("spin"), 1, (void *[]){&duration_ns});
}

static void launch_badly(const struct statement *s) {
    static _Thread_local CUfunction function; // so that later calls hold no lock
    if (!function)
        function = find_kernel(s->words[0]);
    EXPECT(cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, own.stream, NULL, NULL) != CUDA_SUCCESS);
}

static CUgraph end_capture(const struct statement *s) {
    CUgraph graph;
    own.capturing = true;
    own.captured = 0;
    script_run(s->block);
    own.capturing = false;
    CHECK(cuStreamEndCapture(own.stream, &graph));
    return graph;
}

static void fill_capture(const struct statement *s) {
    CUgraph graph = end_capture(s);
    if (own.graph)
        CHECK(cuGraphExecDestroy(own.graph));
    CHECK(cuGraphInstantiate(&own.graph, graph, 0));
    CHECK(cuGraphDestroy(graph));
}

static void capture(const struct statement *s) {
    CHECK(cuStreamBeginCapture(own_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
    fill_capture(s);
}

static void capture_as_of_old(const struct statement *s) {
    CHECK(((CUresult(*)(CUstream))function_as_of("cuStreamBeginCapture", 10000))(own_stream()));
    fill_capture(s);
}

// The simulated driver does not compare it with the earlier capture.
static void recapture(const struct statement *s) {
    PFN_cuStreamBeginRecaptureToGraph_v13030 begin =
        function_as_of("cuStreamBeginRecaptureToGraph", 13030);
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(begin(own_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
    fill_capture(s);
}

static void update(const struct statement *s) {
    CHECK(cuStreamBeginCapture(own_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUgraph graph = end_capture(s);
    CHECK(cuGraphExecUpdate(own.graph, graph, &(CUgraphExecUpdateResultInfo){0}));
    CHECK(cuGraphDestroy(graph));
}

static void upload(const struct statement *s) {
    (void)s;
    CHECK(cuGraphUpload(own.graph, own.stream));
}

static void replay_badly(const struct statement *s) {
    (void)s;
    CUgraph graph;
    CHECK(cuStreamBeginCapture(own_stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(cuGraphLaunch(own.graph, own.stream) != CUDA_SUCCESS);
    EXPECT(cuStreamEndCapture(own.stream, &graph) != CUDA_SUCCESS);
}

static void replay(const struct statement *s) {
    uint64_t count = number(s, 0);
    for (uint64_t left = count; left > 0; left--)
        CHECK(cuGraphLaunch(own.graph, own.stream));
    launches += count;
    kernels_run += count * own.captured;
}

static CUdeviceptr shared_buffer(uint64_t bytes) {
    EXPECT(bytes <= BUFFER_BYTES);
    own_stream();
    pthread_mutex_lock(&kernels_lock);
    if (!buffer)
        CHECK(cuMemAlloc(&buffer, BUFFER_BYTES));
    pthread_mutex_unlock(&kernels_lock);
    return buffer;
}

static void copy(const struct statement *s) {
    static const char source[BUFFER_BYTES];
    CUdeviceptr target = shared_buffer(number(s, 0));
    CHECK(cuMemcpyHtoDAsync(target, source, number(s, 0), own.stream));
}

static void copy_with_attributes(const struct statement *s) {
    PFN_cuMemcpyWithAttributesAsync_v13020 queue =
        function_as_of("cuMemcpyWithAttributesAsync", 13020);
    CUdeviceptr place = shared_buffer(2 * number(s, 0));
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CHECK(queue(place, place + number(s, 0), number(s, 0), &attributes, own.stream));
}

static void fill(const struct statement *s) {
    CUdeviceptr target = shared_buffer(number(s, 0));
    CHECK(cuMemsetD8Async(target, 1, number(s, 0), own.stream));
}

static void sync_stream(const struct statement *s) {
    (void)s;
    CHECK(cuStreamSynchronize(own_stream()));
}

static void sync_context(const struct statement *s) {
    (void)s;
    own_stream();
    CHECK(cuCtxSynchronize());
}

static void sync_event(const struct statement *s) {
    (void)s;
    CUevent event;
    CUstream stream = own_stream();
    CHECK(cuEventCreate(&event, 0));
    CHECK(cuEventRecord(event, stream));
    CHECK(cuEventSynchronize(event));
    CHECK(cuEventDestroy(event));
}

static void order_streams(CUstream first, CUstream second) {
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CHECK(cuEventRecord(event, first));
    CHECK(cuStreamWaitEvent(second, event, 0));
    CHECK(cuEventDestroy(event));
}

// Runs a block on a second stream, after the work so far and before all that follows.
static void aside(const struct statement *s) {
    CUstream usual = own_stream();
    if (!own.side)
        CHECK(cuStreamCreate(&own.side, CU_STREAM_NON_BLOCKING));
    order_streams(usual, own.side);
    own.stream = own.side;
    script_run(s->block);
    own.stream = usual;
    order_streams(own.side, usual);
}

static void start(const struct statement *s) {
    (void)s;
    own_stream();
    CHECK(cuProfilerStart());
}

static void stop(const struct statement *s) {
    (void)s;
    own_stream();
    CHECK(cuProfilerStop());
}

static void say_counts(const struct statement *s) {
    (void)s;
    printf("launches %llu\nkernels %llu\n", (unsigned long long)launches,
           (unsigned long long)kernels_run);
}

const struct verb cuda_verbs[] = {
    {"init", "", init},
    {"init-driver", "", start_driver},
    {"init-fails", "", init_fails},
    {"device", "ORDINAL", use_device},
    {"create-context", "", create_context},
    {"destroy-context", "", destroy_context},
    {"attach-context", "", attach_context},
    {"end-context-by", "FUNCTION", end_context_by},
    {"green", "[...]", in_green_context},
    {"reset", "", reset},
    {"release-primary", "", release},
    {"expect-no-context", "", expect_no_context},
    {"load", "KERNEL", load},
    {"unload", "", unload},
    {"launch", "KERNEL COUNT", launch},
    {"launch-badly", "KERNEL", launch_badly},
    {"spin", "US", spin},
    {"stamp", "US", stamp},
    {"capture", "[...]", capture},
    {"capture-old", "[...]", capture_as_of_old},
    {"recapture", "[...]", recapture},
    {"update", "[...]", update},
    {"upload", "", upload},
    {"replay", "COUNT", replay},
    {"replay-badly", "", replay_badly},
    {"copy", "BYTES", copy},
    {"copy-with-attributes", "BYTES", copy_with_attributes},
    {"memset", "BYTES", fill},
    {"sync", "", sync_stream},
    {"sync-context", "", sync_context},
    {"sync-event", "", sync_event},
    {"aside", "[...]", aside},
    {"start", "", start},
    {"stop", "", stop},
    {"say-counts", "", say_counts},
    {0},
};
