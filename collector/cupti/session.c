// clang-format off
#include "collector/cuda/driver_table.h"
// clang-format on

#include <cupti_driver_cbid.h>

#include "collector/base/clock.h"
#include "collector/cupti/buffers.h"
#include "collector/cupti/graphs.h"
#include "collector/cupti/records.h"
#include "collector/cupti/session.h"
#include "collector/log.h"
#include "collector/state.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

// Callbacks only lend their correlation ids. CUPTI's own records of calls would cost far more.
#define ONE(name, suffix, ...) CUPTI_DRIVER_TRACE_CBID_##name##suffix,
#define TWO(twin, twin_since, name, suffix, ...) \
    ONE(name, suffix, ) CUPTI_DRIVER_TRACE_CBID_##name##suffix##twin,
static const CUpti_CallbackId callbacks[] = {DRIVER_WORK(ONE, TWO)};

static const CUpti_ActivityKind activities[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET};

static struct cupti_listener listener = {cupti_records_on_call, callbacks, COUNT(callbacks)};
static CUpti_SubscriberHandle subscriber;
static bool subscribed;
static size_t activities_enabled;
static uint64_t flush_count;

static atomic_bool is_attached, has_met_graphs;

void cupti_session_listen_with(struct cupti_listener other) {
    listener = other;
}

static bool enable_callbacks(const CUpti_CallbackId *ids, size_t count) {
    for (size_t i = 0; i < count; i++) {
        CUptiResult result =
            cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, ids[i]);
        // An older CUPTI does not know the newest functions, and neither does its driver.
        bool is_new = ids[i] > CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz;
        if (!(is_new && result == CUPTI_ERROR_INVALID_PARAMETER) &&
            !cupti_library_check(result, "cuptiEnableCallback"))
            return false;
    }
    return true;
}

static bool register_callbacks(void) {
    if (!cupti_buffers_init()) {
        log_warn("there is no address space for CUPTI's buffers; recording no GPU times");
        return false;
    }
    return CUPTI_CALL(cuptiActivityRegisterTimestampCallback, clock_now_ns) &&
           CUPTI_CALL(cuptiActivityRegisterCallbacks, cupti_buffers_lend, cupti_records_on_buffer);
}

// Subscribing comes first, because it fails if another profiler is there, and callbacks before
// activities, so that no record lacks its call.
bool cupti_session_enable(bool fresh) {
    if (fresh)
        cupti_records_begin_attachment();
    subscribed = CUPTI_CALL(cuptiSubscribe, &subscriber, listener.callback, NULL);
    if (subscribed)
        is_attached = true;
    if (!subscribed || !enable_callbacks(listener.ids, listener.count))
        return false;
    if (!state.embedded && !enable_callbacks(graphs_changes, graphs_change_count))
        return false;
    if (fresh && !register_callbacks())
        return false;
    // Whatever another profiler had dropped is not our loss.
    cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &(size_t){0});
    for (; activities_enabled < COUNT(activities); activities_enabled++)
        if (!CUPTI_CALL(cuptiActivityEnable, activities[activities_enabled]))
            return false;
    return true;
}

bool cupti_session_disable(void) {
    bool disabled = true;
    while (activities_enabled)
        disabled &= CUPTI_CALL(cuptiActivityDisable, activities[--activities_enabled]);
    if (subscribed)
        disabled &= CUPTI_CALL(cuptiUnsubscribe, subscriber);
    subscribed = false;
    return disabled;
}

bool cupti_session_rest(void) {
    graphs_expose();
    return cupti_session_disable();
}

uint64_t cupti_session_flush_count(void) {
    return flush_count;
}

bool cupti_session_flush(bool forced) {
    flush_count++;
    return CUPTI_CALL(cuptiActivityFlushAll, forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
}

bool cupti_session_may_finalize(void) {
    return !state.embedded && graphs_survive_finalizing();
}

bool cupti_session_is_attached(void) {
    return is_attached;
}

bool cupti_session_may_have_altered_graphs(void) {
    return is_attached || has_met_graphs;
}

void cupti_session_note_finalized(void) {
    if (is_attached && graphs_exist())
        has_met_graphs = true;
    is_attached = false;
    graphs_note_finalized();
}

bool cupti_session_finalize(void) {
    if (!cupti_library_check(cupti.cuptiFinalize(), "cuptiFinalize"))
        return false;
    cupti_session_note_finalized();
    size_t kept = cupti_buffers_write_off();
    if (kept)
        log_print(LOG_DEBUG, "CUPTI kept %zu buffers as it was detached", kept);
    return true;
}
