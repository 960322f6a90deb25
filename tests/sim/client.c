// A CUPTI client that holds the simulation to what was measured on a real GPU. Its argument names
// the behaviour to check.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 64 << 10 };

static CUfunction empty, spin;
static atomic_bool refusing;
static atomic_uint records, untimed, disordered, last_correlation;

static void request(uint8_t **buffer, size_t *size_bytes, size_t *record_limit) {
    *buffer = refusing ? NULL : malloc(BUFFER_BYTES);
    *size_bytes = BUFFER_BYTES;
    *record_limit = 0;
}

static void complete(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                     size_t valid_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    uint64_t previous_ns = 0;
    for (CUpti_Activity *record = NULL;
         cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS; records++) {
        const CUpti_ActivityKernel10 *kernel = (const CUpti_ActivityKernel10 *)record;
        untimed += kernel->start == 0 && kernel->end == 0;
        disordered += kernel->start < previous_ns;
        previous_ns = kernel->start;
    }
    free(buffer);
}

static void called(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)user, (void)domain, (void)id;
    last_correlation = ((const CUpti_CallbackData *)data)->correlationId;
}

static void attach(void) {
    CUpti_SubscriberHandle subscriber;
    CHECK(cuptiSubscribe(&subscriber, called, NULL));
    CHECK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                              CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
    CHECK(cuptiActivityRegisterCallbacks(request, complete));
    CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

static void launch(CUfunction function, int count, uint64_t duration_ns) {
    for (int i = 0; i < count; i++)
        CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&duration_ns}, NULL));
}

static void unfinished_work_waits_for_a_forced_flush(void) {
    launch(empty, 3, 0);
    CHECK(cuCtxSynchronize());
    launch(spin, 1, UINT64_C(1000000000000));
    CHECK(cuptiActivityFlushAll(0));
    EXPECT_RESULT(records, 0);
    CHECK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    EXPECT(records == 4 && untimed == 1);
}

static void full_buffers_come_unasked_and_out_of_order(void) {
    launch(empty, 1000, 0);
    while (records == 0)
        usleep(1000);
    CHECK(cuCtxSynchronize());
    CHECK(cuptiActivityFlushAll(0));
    EXPECT(records == 1000 && untimed == 0 && disordered > 0);
}

static void one_subscriber_whose_ids_restart(void) {
    CUpti_SubscriberHandle second;
    EXPECT_RESULT(cuptiSubscribe(&second, called, NULL),
                  CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    launch(empty, 5, 0);
    EXPECT_RESULT(last_correlation, 5);
    CHECK(cuptiFinalize());
    attach();
    launch(empty, 1, 0);
    EXPECT_RESULT(last_correlation, 1);
}

static void a_null_buffer(void) {
    refusing = true;
    launch(empty, 1, 0);
}

static void expect_entry(const char *base, int version, cuuint64_t flags, const char *symbol) {
    void *found;
    CHECK(cuGetProcAddress(base, &found, version, flags, NULL));
    EXPECT(found && found == dlsym(RTLD_DEFAULT, symbol));
}

static void entry_points_follow_version_and_flags(void) {
    const cuuint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    expect_entry("cuCtxSynchronize", 12080, 0, "cuCtxSynchronize");
    expect_entry("cuCtxSynchronize", 13000, per_thread, "cuCtxSynchronize_v2");
    expect_entry("cuMemcpyHtoD", 13000, 0, "cuMemcpyHtoD_v2");
    expect_entry("cuMemcpyHtoD", 13000, per_thread, "cuMemcpyHtoD_v2_ptds");
    expect_entry("cuGetProcAddress", 13000, 0, "cuGetProcAddress_v2");
}

static void each_kind_of_handle_has_its_own_name_function(void) {
    CUlibrary library;
    CUkernel kernel;
    const char *name;
    CHECK(cuLibraryLoadData(&library, PTX_EMPTY("k"), NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "k"));
    EXPECT_RESULT(cuFuncGetName(&name, (CUfunction)kernel), CUDA_ERROR_INVALID_HANDLE);
    EXPECT_RESULT(cuKernelGetName(&name, (CUkernel)empty), CUDA_ERROR_INVALID_HANDLE);
    CHECK(cuKernelGetName(&name, kernel));
    CHECK(strcmp(name, "k"));
}

static void a_query_spoils_a_capture(void) {
    CUstream stream;
    CUgraph graph;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_RESULT(cuStreamQuery(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_RESULT(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static CUfunction load(const char *ptx, const char *name) {
    CUmodule module;
    CUfunction function;
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&function, module, name));
    return function;
}

int main(int argc, char **argv) {
    CUcontext context;
    EXPECT(argc == 2);
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    empty = load(PTX_EMPTY("empty"), "empty");
    spin = load(PTX_SPIN, "spin");
    attach();
#define BEHAVIOUR(function)              \
    if (strcmp(argv[1], #function) == 0) \
    return function(), 0
    BEHAVIOUR(unfinished_work_waits_for_a_forced_flush);
    BEHAVIOUR(full_buffers_come_unasked_and_out_of_order);
    BEHAVIOUR(one_subscriber_whose_ids_restart);
    BEHAVIOUR(a_null_buffer);
    BEHAVIOUR(entry_points_follow_version_and_flags);
    BEHAVIOUR(each_kind_of_handle_has_its_own_name_function);
    BEHAVIOUR(a_query_spoils_a_capture);
    return JOB_FAILED;
}
