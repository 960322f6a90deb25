// Makes the hooks from the table.
#include "collector/cuda/driver_table.h"

#include <cudaProfilerTypedefs.h>
#include <cudaTypedefs.h>

#include "collector/collector.h"
#include "collector/cuda/driver.h"
#include "collector/cuda/starts.h"
#include "collector/hang/errors.h"
#include "preload/driver_hooks.h"
#include "preload/effects.h"

// Whatever its route, a hook is `body` with `real` set. Its parameters are checked against
// NVIDIA's.
#define WRAPPERS(symbol, type, parameters, body)                                            \
    _Static_assert(__builtin_types_compatible_p(type, CUresult(*) parameters), #symbol);    \
    static _Atomic(void *) reals_##symbol[ROUTES];                                          \
    static CUresult link_##symbol parameters {                                              \
        type real = atomic_load(&reals_##symbol[ROUTE_LINK]);                               \
        if (!real)                                                                          \
            real = driver_hooks_link(reals_##symbol, #symbol, __builtin_return_address(0)); \
        if (!real)                                                                          \
            return CUDA_ERROR_NOT_INITIALIZED;                                              \
        body                                                                                \
    }                                                                                       \
    static CUresult handed_##symbol parameters {                                            \
        type real = atomic_load(&reals_##symbol[ROUTE_HANDED]);                             \
        body                                                                                \
    }                                                                                       \
    static CUresult handed_again_##symbol parameters {                                      \
        type real = atomic_load(&reals_##symbol[ROUTE_HANDED_AGAIN]);                       \
        body                                                                                \
    }                                                                                       \
    EXPORTED CUresult export_##symbol parameters __asm__(#symbol)                           \
        __attribute__((alias("link_" #symbol)));

#define RECORDING(symbol, category, null_stream, arguments, before, after)                 \
    struct call call;                                                                      \
    const bool quick =                                                                     \
        (category) == CALL_LAUNCH && quick_launch_enter(&call, &api_##symbol, CALL_FRAME); \
    if (!quick && !call_enter(&call, &api_##symbol, CALL_FRAME))                           \
        return real arguments;                                                             \
    __attribute__((unused)) CUstream usual = null_stream;                                  \
    const CUmemAllocationProp *where = NULL;                                               \
    before;                                                                                \
    CUresult status = real arguments;                                                      \
    if (quick ? status == CUDA_SUCCESS : call_returned(&call, (int)status)) {              \
        after;                                                                             \
    } else if ((category) == CALL_ALLOCATE && status == CUDA_ERROR_OUT_OF_MEMORY) {        \
        allocations_fail(SITE, call.amount,                                                \
                         where ? effects_device_of(where) : DEVICE_FOR(#symbol));          \
    }                                                                                      \
    if (!quick)                                                                            \
        call_leave(&call);                                                                 \
    else if (status != CUDA_SUCCESS)                                                       \
        quick_launch_fail(&call, (int)status);                                             \
    return status;

// A call is recorded under the name that the program's source has, without the suffixes.
#define HOOK(symbol, type, null_stream, name, category, passage, parameters, arguments, before, \
             after)                                                                             \
    FOR_LAUNCHES(category, HOT_DATA)                                                            \
    static struct api api_##symbol = {#name, CALL_##category, PASSAGE_##passage, 0};            \
    FOR_LAUNCHES(category, HOT_DATA) static _Atomic(void *) reals_##symbol[ROUTES];             \
    FOR_LAUNCHES(category, HOT) static CUresult handed_##symbol parameters;                     \
    WRAPPERS(symbol, type, parameters,                                                          \
             RECORDING(symbol, CALL_##category, null_stream, arguments, before, after))
#define ONE(name, suffix, since, ...) \
    HOOK(name##suffix, PFN_##name##_v##since, CU_STREAM_LEGACY, name, __VA_ARGS__)
#define TWO(twin, twin_since, name, suffix, since, ...)                                    \
    ONE(name, suffix, since, __VA_ARGS__)                                                  \
    HOOK(name##suffix##twin, PFN_##name##_v##twin_since##twin, CU_STREAM_PER_THREAD, name, \
         __VA_ARGS__)
DRIVER_TABLE(ONE, TWO)
#undef ONE
#undef TWO

// These three lead to the others, so they work before the collector has started.

static CUresult initialise(PFN_cuInit_v2000 real, unsigned flags) {
    // NVML may come this way itself.
    bool waits = !threads_local.ours;
    if (waits)
        starts_enter();
    CUresult status = real(flags);
    if (waits)
        starts_leave();
    if (status == CUDA_SUCCESS)
        collector_ready();
    return status;
}

static CUresult answered(CUresult status, const char *name, void **function, int version,
                         cuuint64_t flags) {
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (status == CUDA_SUCCESS && name && function && *function)
        *function = driver_hooks_wrap_answer(name, version, per_thread, *function);
    return status;
}

WRAPPERS(cuInit, PFN_cuInit_v2000, (unsigned flags), return initialise(real, flags);)
WRAPPERS(cuGetProcAddress, PFN_cuGetProcAddress_v11030,
         (const char *name, void **function, int version, cuuint64_t flags),
         return answered(real(name, function, version, flags), name, function, version, flags);)
WRAPPERS(cuGetProcAddress_v2, PFN_cuGetProcAddress_v12000,
         (const char *name, void **function, int version, cuuint64_t flags,
          CUdriverProcAddressQueryResult *why),
         return answered(real(name, function, version, flags, why), name, function, version,
                         flags);)

// A job that polls first hears of a kernel's fault from these. They are too many to record.
static CUresult polled(CUresult status, struct api *api) {
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY)
        errors_note(api, (int)status);
    return status;
}

static struct api event_query = {"cuEventQuery", CALL_OTHER, PASSAGE_FREE, 0};
static struct api stream_query = {"cuStreamQuery", CALL_OTHER, PASSAGE_FREE, 0};
WRAPPERS(cuEventQuery, PFN_cuEventQuery_v2000, (CUevent e), return polled(real(e), &event_query);)
WRAPPERS(cuStreamQuery, PFN_cuStreamQuery_v2000, (CUstream s),
         return polled(real(s), &stream_query);)
WRAPPERS(cuStreamQuery_ptsz, PFN_cuStreamQuery_v7000_ptsz, (CUstream s),
         return polled(real(s), &stream_query);)

#define ROW(symbol, name, since, per_thread)                                          \
    {#symbol,                                                                         \
     #name,                                                                           \
     since,                                                                           \
     per_thread,                                                                      \
     {(void *)link_##symbol, (void *)handed_##symbol, (void *)handed_again_##symbol}, \
     reals_##symbol,                                                                  \
     DRIVER_LIBRARY},
#define ONE(name, suffix, since, ...) ROW(name##suffix, name, since, false)
#define TWO(twin, twin_since, name, suffix, since, ...) \
    ONE(name, suffix, since, ) ROW(name##suffix##twin, name, twin_since, true)
#define POLLS ONE(cuEventQuery, , 2000, ) TWO(_ptsz, 7000, cuStreamQuery, , 2000, )
const struct driver_hook driver_hooks[] = {ONE(cuInit, , 2000, ) ONE(
    cuGetProcAddress, , 11030, ) ONE(cuGetProcAddress, _v2, 12000, ) POLLS DRIVER_TABLE(ONE, TWO)};
const size_t driver_hook_count = sizeof driver_hooks / sizeof *driver_hooks;
