// CUPTI's functions: attaching to the driver, the one subscriber, and the injected failures.
#include "tests/sim/cupti/state.h"

#include <stdio.h>

#include "collector/cuda/driver_newer.h"

// As measured on an H100. Both also wait for all running kernels, and hold up launches meanwhile.
enum { ATTACH_NS = 15000000, DETACH_NS = 3000000 };

struct faults faults;
_Atomic uint32_t current_attachment;
_Atomic uint64_t enabled_kinds;
_Atomic size_t dropped_records;
atomic_bool zeros_promised;

static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;
static const struct tool_table *driver;
static _Atomic uint32_t next_correlation;
static atomic_bool inherited, wanted[NEWER_CALLBACKS_LIMIT];

// Each subscription has a handle of its own, so that an earlier one's is refused.
static struct CUpti_Subscriber_st { char unused; } handles[64];

static struct {
    _Atomic CUpti_SubscriberHandle handle;
    _Atomic CUpti_CallbackFunc callback;
    _Atomic(void *) user_data;
} subscriber;

static void note_fork(void) {
    inherited = current_attachment != 0;
}

__attribute__((constructor)) static void load_faults(void) {
    faults.zero_every = sim_number("SIM_CUPTI_ZERO", 0);
    faults.reverse_every = sim_number("SIM_CUPTI_REVERSE", 0);
    faults.drop_every = sim_number("SIM_CUPTI_DROP", 0);
    faults.stuck_buffer = sim_number("SIM_CUPTI_STUCK", 0);
    faults.backlog_limit = sim_number("SIM_CUPTI_BACKLOG", UINT64_MAX);
    faults.skew_ns = (int64_t)sim_number("SIM_CUPTI_SKEW_NS", 0);
    faults.version = (uint32_t)sim_number("SIM_CUPTI_VERSION", CUPTI_API_VERSION);
    faults.first_id = (uint32_t)sim_number("SIM_CUPTI_FIRST_ID", 1);
    faults.silent = sim_number("SIM_CUPTI_SILENT", 0);
    faults.failing = getenv("SIM_CUPTI_FAIL");
    faults.failing_after = sim_number("SIM_CUPTI_FAIL_AFTER", 0);
    driver = tool_table_find();
    pthread_atfork(NULL, NULL, note_fork);
}

static bool fails(const char *function) {
    static _Atomic uint64_t calls;
    if (inherited) {
        fprintf(stderr, "simulated CUPTI: %s in a forked child\n", function);
        abort();
    }
    if (!faults.failing || strcmp(function, faults.failing) != 0 || calls++ < faults.failing_after)
        return false;
    if (driver)
        driver->log("fault");
    return true;
}

#define MAY_FAIL()                      \
    do {                                \
        if (fails(__func__))            \
            return CUPTI_ERROR_UNKNOWN; \
    } while (0)

static void notify(struct call *call, CUpti_ApiCallbackSite site) {
    CUpti_CallbackFunc callback = subscriber.callback;
    if (!callback || !wanted[call->callback_id] || call->attachment != current_attachment)
        return;
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionName = call->name,
                               .functionParams = call->laid_out_parameters,
                               .functionReturnValue = site == CUPTI_API_EXIT ? &call->result : NULL,
                               .symbolName = call->kernel_name,
                               .context = call->context,
                               .correlationData = &call->user_data,
                               .correlationId = call->correlation};
    callback(subscriber.user_data, CUPTI_CB_DOMAIN_DRIVER_API, call->callback_id, &data);
}

static void enter(struct call *call) {
    call->attachment = current_attachment;
    if (!call->attachment) {
        call->tool = NULL;
        return;
    }
    while (call->correlation == 0)
        call->correlation = next_correlation++;
    notify(call, CUPTI_API_ENTER);
}

static void leave(struct call *call) {
    notify(call, CUPTI_API_EXIT);
}

static void context_ending(void) {
    buffers_flush(false);
}

static bool records(void) {
    return enabled_kinds >> CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL & 1;
}

// Takes the control lock, unless it fails.
static bool lock_attached(void) {
    static const struct tool tool = {enter, buffers_submit, leave, context_ending, records};
    static uint32_t attachments;
    if (!driver)
        return false;
    pthread_mutex_lock(&control_lock);
    if (!current_attachment) {
        driver->halt(ATTACH_NS);
        next_correlation = faults.first_id;
        clock_reset();
        current_attachment = ++attachments;
        driver->attach(&tool);
        driver->log("attach");
    }
    return true;
}

#define ATTACHED(expression)                    \
    ({                                          \
        MAY_FAIL();                             \
        if (!lock_attached())                   \
            return CUPTI_ERROR_NOT_INITIALIZED; \
        CUptiResult result = (expression);      \
        pthread_mutex_unlock(&control_lock);    \
        result;                                 \
    })

static void want_all(bool enable) {
    for (size_t id = 0; id < NEWER_CALLBACKS_LIMIT; id++)
        wanted[id] = enable;
}

static bool subscribed(CUpti_SubscriberHandle handle) {
    return handle == subscriber.handle && subscriber.callback;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                             void *user_data) {
    if (!handle || !callback)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (subscriber.callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber.user_data = user_data;
    subscriber.callback = callback;
    static size_t count;
    *handle = &handles[count++ % (sizeof handles / sizeof *handles)];
    subscriber.handle = *handle;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                      void *user_data) {
    return ATTACHED(subscribe(handle, callback, user_data));
}

SIM_EXPORT CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *handle,
                                         CUpti_CallbackFunc callback, void *user_data,
                                         CUpti_SubscriberParams *parameters) {
    (void)parameters;
    return ATTACHED(subscribe(handle, callback, user_data));
}

SIM_EXPORT CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    MAY_FAIL();
    if (!subscribed(handle))
        return CUPTI_ERROR_INVALID_PARAMETER;
    want_all(false);
    subscriber.callback = NULL;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                           CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    MAY_FAIL();
    bool ours = domain == CUPTI_CB_DOMAIN_DRIVER_API;
    unsigned limit =
        faults.version >= 130200 ? NEWER_CALLBACKS_LIMIT : CUPTI_DRIVER_TRACE_CBID_SIZE;
    if (!subscribed(handle) || (ours && (id == 0 || id >= limit)))
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (ours)
        wanted[id] = enable;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle,
                                         CUpti_CallbackDomain domain) {
    MAY_FAIL();
    if (!subscribed(handle))
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
        want_all(enable);
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiFinalize(void) {
    MAY_FAIL();
    sim_wait_until(sim_now_ns() + sim_number("SIM_CUPTI_FINALIZE_MS", 0) * 1000000);
    pthread_mutex_lock(&control_lock);
    if (atomic_exchange(&current_attachment, 0)) {
        driver->attach(NULL);
        enabled_kinds = 0;
        subscriber.callback = NULL;
        want_all(false);
        driver->halt(DETACH_NS);
        buffers_stop();
        buffers_share(false);
        zeros_promised = false;
        driver->log("detach");
    }
    pthread_mutex_unlock(&control_lock);
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiGetVersion(uint32_t *version) {
    MAY_FAIL();
    *version = faults.version;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
    MAY_FAIL();
#define NAME(constant)     \
    case constant:         \
        *text = #constant; \
        return CUPTI_SUCCESS;
    switch (result) {
        NAME(CUPTI_SUCCESS)
        NAME(CUPTI_ERROR_INVALID_PARAMETER)
        NAME(CUPTI_ERROR_INVALID_OPERATION)
        NAME(CUPTI_ERROR_INVALID_KIND)
        NAME(CUPTI_ERROR_NOT_INITIALIZED)
        NAME(CUPTI_ERROR_MAX_LIMIT_REACHED)
        NAME(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        NAME(CUPTI_ERROR_UNKNOWN)
    default:
        return CUPTI_ERROR_INVALID_PARAMETER;
    }
}

SIM_EXPORT CUptiResult cuptiGetTimestamp(uint64_t *time_ns) {
    MAY_FAIL();
    *time_ns = sim_clock_ns(CLOCK_REALTIME);
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
    return ATTACHED(clock_adopt(clock));
}

SIM_EXPORT CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                                      CUpti_BuffersCallbackCompleteFunc complete) {
    if (!request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    return ATTACHED((buffers_start(request, complete), CUPTI_SUCCESS));
}

static CUptiResult enable_kind(CUpti_ActivityKind kind) {
    enabled_kinds |= UINT64_C(1) << kind;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    if (record_size(kind) == 0)
        return CUPTI_ERROR_INVALID_KIND;
    return ATTACHED(enable_kind(kind));
}

SIM_EXPORT CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
    return cuptiActivityEnable(kind);
}

SIM_EXPORT CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    MAY_FAIL();
    if (record_size(kind) == 0)
        return CUPTI_ERROR_INVALID_KIND;
    enabled_kinds &= ~(UINT64_C(1) << kind);
    return CUPTI_SUCCESS;
}

// The other attributes size device buffers, of which there are none here.
SIM_EXPORT CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size,
                                                 void *value) {
    MAY_FAIL();
    if (!size || !value)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER)
        buffers_share(*(const uint8_t *)value == 0);
    if (attribute == CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER)
        zeros_promised = *(const uint8_t *)value;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    MAY_FAIL();
    if (!buffers_started())
        return CUPTI_ERROR_INVALID_OPERATION;
    buffers_flush(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_bytes,
                                                  CUpti_Activity **record) {
    MAY_FAIL();
    if (!buffer || !record)
        return CUPTI_ERROR_INVALID_PARAMETER;
    uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;
    if (next >= buffer + valid_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

SIM_EXPORT CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream,
                                                         size_t *dropped) {
    MAY_FAIL();
    *dropped = context || stream ? 0 : atomic_exchange(&dropped_records, 0);
    return CUPTI_SUCCESS;
}
