// What the parts of the simulated driver share, and the macros that define its entry points.
// Any thread. Launches and copies between known places take no lock; the rest take `driver_lock`.
#ifndef GPUSHIM_SIM_DRIVER_H
#define GPUSHIM_SIM_DRIVER_H

// NVIDIA's headers then declare every version of each function, so the compiler checks ours.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaProfiler.h>
#include <cupti_driver_cbid.h>
#include <generated_cuda_meta.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "collector/cuda/driver_newer.h"
#include "tests/sim/result.h"
#include "tests/sim/tool.h"

#define LOCKED(expression)                     \
    ({                                         \
        pthread_mutex_lock(&driver_lock);      \
        CUresult locked_result = (expression); \
        pthread_mutex_unlock(&driver_lock);    \
        locked_result;                         \
    })

struct options {
    int devices, version;
    int gpus[SIM_DEVICE_LIMIT]; // which of the machine's GPUs each ordinal is
    uint64_t device_bytes, kernel_ns, failing_allocation;
};

// Contexts and streams are never freed, so that a stale handle gives an error.
struct CUctx_st {
    int device;
    uint32_t id;
    atomic_bool active;
    unsigned retained;         // of one that was created, its attachments
    _Atomic uint64_t fault_ns; // when a kernel makes an illegal access, or 0
    struct CUstream_st *legacy_stream;
};

struct CUstream_st {
    _Alignas(64) _Atomic uint64_t tail_ns; // when its last work ends
    _Atomic uint64_t queued, checkpoint_ns;
    _Atomic(struct CUgraph_st *) capture;
    _Atomic(struct waiter *) waiter; // holds the stream beyond `tail_ns` while it runs
    CUcontext context;
    uint32_t id;
    bool blocking, destroyed;
    struct CUstream_st *next;
};

extern struct options options;
extern pthread_mutex_t driver_lock;

// entry.c
enum need { NEED_NOTHING, NEED_INIT, NEED_CONTEXT };

struct entry_point {
    const char *base;
    int version;
    bool per_thread;
    void *function;
    struct entry_point *next;
};

void entry_register(struct entry_point *entry);
CUresult call_enter(struct call *call, enum need need);
CUresult call_leave(struct call *call);
void tool_context_ending(void);
void driver_log(const char *event);

// context.c
CUcontext context_current(void);
CUresult context_fault(CUcontext context);
CUresult device_check(CUdevice device);
unsigned context_count(int device);

// stream.c
extern struct CUstream_st *streams; // under driver_lock
CUstream stream_new_locked(CUcontext context, bool blocking);
CUstream stream_resolve(CUstream stream, bool per_thread);
CUresult stream_submit(const struct call *call, CUstream stream, const struct work *work);
void stream_run(const struct call *call, CUstream stream, struct batch *batch, uint64_t total_ns);
void stream_run_one(const struct call *call, CUstream stream, struct work work, uint32_t graph);
CUresult stream_synchronize(CUstream stream);
CUresult context_synchronize(CUcontext context);
void streams_halt(uint64_t extra_ns);

// module.c
const char *module_launched_name(const struct call *call); // NULL for other calls

// graph.c
CUresult capture_add(CUstream stream, const struct work *work);
CUresult capture_check_unsafe_call(void);
CUresult capture_invalidate(CUstream stream);

// memory.c
struct place memory_place(CUdeviceptr address);
CUresult memory_charge_locked(int device, uint64_t bytes);
void memory_refund_locked(int device, uint64_t bytes);
void memory_drop_context_locked(CUcontext context);
uint64_t memory_used_bytes(int device);

// waiter.c
struct waiter *waiter_new(void *const *parameters); // NULL while another runs
void waiter_start(struct waiter *waiter, uint64_t start_ns);
CUresult waiter_release(CUdeviceptr flag);
void waiter_await(const struct waiter *waiter);

// virtual.c
bool virtual_find_locked(CUdeviceptr address, int *device);

#define ENTRY_DEFINE(need, base_text, since, symbol, threaded, parameters, laid_out, expression) \
    SIM_EXPORT CUresult symbol parameters {                                                      \
        __attribute__((unused)) const bool per_thread = threaded;                                \
        struct call call = {.callback_id = CUPTI_DRIVER_TRACE_CBID_##symbol, .name = #symbol};   \
        call.laid_out_parameters = laid_out;                                                     \
        call.result = call_enter(&call, need);                                                   \
        if (call.result == CUDA_SUCCESS)                                                         \
            call.result = (expression);                                                          \
        return call_leave(&call);                                                                \
    }                                                                                            \
    __attribute__((constructor)) static void register_##symbol(void) {                           \
        static struct entry_point entry = {base_text, since, threaded, (void *)symbol, NULL};    \
        entry_register(&entry);                                                                  \
    }

// Exports `base` + `suffix`, which cuGetProcAddress gives for `base` from CUDA version `since`.
// The expression may use `call`.
#define ENTRY(need, base, suffix, since, parameters, expression) \
    ENTRY_DEFINE(NEED_##need, #base, since, base##suffix, false, parameters, NULL, expression)

// The same, with a twin for the per-thread default stream. The expression may also use ON(stream).
#define STREAM_ENTRY(base, suffix, twin, since, parameters, arguments, expression) \
    ENTRY_DEFINE(NEED_CONTEXT, #base, since, base##suffix, false, parameters,      \
                 LAID_OUT(base##suffix, arguments), expression)                    \
    ENTRY_DEFINE(NEED_CONTEXT, #base, since, base##suffix##twin, true, parameters, \
                 LAID_OUT(base##suffix##twin, arguments), expression)

// The same, for a function whose parameters CUPTI's header may not lay out.
#define NEWER_ENTRY(base, suffix, since, parameters, expression)                                \
    ENTRY_DEFINE(NEED_CONTEXT, #base, since, base##suffix, false, parameters, NULL, expression) \
    ENTRY_DEFINE(NEED_CONTEXT, #base, since, base##suffix##_ptsz, true, parameters, NULL,       \
                 expression)

#define LAID_OUT(symbol, arguments) (&(symbol##_params){LISTED arguments})
#define LISTED(...) __VA_ARGS__

#define ON(stream) stream_resolve(stream, per_thread)

// An entry point lists all of the real one's parameters, and many do not matter here.
#pragma GCC diagnostic ignored "-Wunused-parameter"

// The number of the tool's attachment, from 1: the current one, or else the next.
uint32_t tool_attachment(void);

#endif
