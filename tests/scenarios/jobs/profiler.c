// Stands in for another CUPTI client, such as torch.profiler or Nsight. It reaches CUPTI by link,
// or with BY_DLSYM by lookup, and fails the job if a call is refused or a buffer is not its own.
// When it stops it prints how many well-timed kernels it got. For one thread, apart from CUPTI's
// callbacks.
#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "tests/scenarios/jobs/check.h"

enum { BUFFER_BYTES = 12345 * 8, SECOND_NS = 1000000000 };

#ifdef BY_DLSYM
static void *look_up(const char *name) {
    void *library = dlopen("libcupti.so.13", RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    EXPECT(function);
    return function;
}
#define CUPTI(name) ((__typeof__(cupti##name) *)look_up("cupti" #name))
#else
#define CUPTI(name) cupti##name
#endif

static CUpti_SubscriberHandle subscriber;
static _Atomic uint64_t started_ns;
static atomic_ulong kernels, launches;

static uint64_t wall_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static void lend(uint8_t **buffer, size_t *size_bytes, size_t *record_limit) {
    EXPECT(*buffer = calloc(1, BUFFER_BYTES));
    *size_bytes = BUFFER_BYTES;
    *record_limit = 0;
}

// CUPTI's own clock is the wall clock: a record is of no use if it is still on someone else's.
static bool is_timed(const CUpti_ActivityKernel10 *kernel) {
    return started_ns - SECOND_NS < kernel->start && kernel->start <= kernel->end &&
           kernel->end < wall_ns() + SECOND_NS;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                      size_t used_bytes) {
    (void)context;
    (void)stream;
    EXPECT_RESULT(size_bytes, BUFFER_BYTES);
    __typeof__(cuptiActivityGetNextRecord) *next = CUPTI(ActivityGetNextRecord);
    for (CUpti_Activity *record = NULL; next(buffer, used_bytes, &record) == CUPTI_SUCCESS;) {
        EXPECT_RESULT(record->kind, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        kernels += is_timed((const CUpti_ActivityKernel10 *)record);
    }
    free(buffer);
}

// Says after how many launches the job started or stopped profiling.
static void hear(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)unused;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API ||
        ((const CUpti_CallbackData *)data)->callbackSite != CUPTI_API_ENTER)
        return;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel)
        launches++;
    else
        printf("%s %lu\n", id == CUPTI_DRIVER_TRACE_CBID_cuProfilerStart ? "started" : "stopped",
               atomic_load(&launches));
}

static void listen_to(CUpti_CallbackId id) {
    CHECK(CUPTI(EnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
}

EXPORT void subscribe(void) {
    CHECK(CUPTI(Subscribe)(&subscriber, hear, NULL));
    listen_to(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
}

EXPORT void enable(void) {
    started_ns = wall_ns();
    CHECK(CUPTI(ActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

EXPORT void record(void) {
    CHECK(CUPTI(ActivityRegisterCallbacks)(lend, take_back));
    enable();
}

// As torch.profiler does, it subscribes once and keeps the handle between its sessions.
EXPORT void resume(void) {
    static CUpti_SubscriberHandle kept;
    if (!kept)
        CHECK(CUPTI(Subscribe)(&kept, hear, NULL));
    CHECK(CUPTI(EnableCallback)(1, kept, CUPTI_CB_DOMAIN_RESOURCE,
                                CUPTI_CBID_RESOURCE_CONTEXT_CREATED));
    CHECK(CUPTI(ActivityRegisterTimestampCallback)(wall_ns));
    record();
}

// What it does next with this subscription, no hook would see.
EXPORT void subscribe_v2(void) {
    CHECK(CUPTI(Subscribe_v2)(&subscriber, hear, NULL, NULL));
}

EXPORT void unsubscribe(void) {
    CHECK(CUPTI(Unsubscribe)(subscriber));
    subscriber = NULL;
}

EXPORT void record_and_dump(void) {
    CHECK(CUPTI(ActivityRegisterCallbacks)(lend, take_back));
    started_ns = wall_ns();
    CHECK(CUPTI(ActivityEnableAndDump)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

EXPORT void promise_zeros(void) {
    CHECK(CUPTI(ActivitySetAttribute)(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &(size_t){1},
                                      &(uint8_t){1}));
}

static void flush_and_report(void) {
    CHECK(CUPTI(ActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    printf("their-kernels %lu\n", atomic_exchange(&kernels, 0));
    if (subscriber)
        printf("their-launches %lu\n", atomic_exchange(&launches, 0));
}

// Kineto's order: its last records are fetched after it has disabled them.
EXPORT void stop(void) {
    CHECK(CUPTI(ActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    flush_and_report();
    if (subscriber)
        CHECK(CUPTI(Unsubscribe)(subscriber));
    subscriber = NULL;
}

EXPORT void finalize(void) {
    flush_and_report();
    CHECK(CUPTI(Finalize)());
    subscriber = NULL;
}

// The driver calls this if CUDA_INJECTION64_PATH names us.
EXPORT int InitializeInjection(void) {
    subscribe();
    listen_to(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
    listen_to(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
    record();
    CHECK(atexit(flush_and_report));
    return 1;
}
