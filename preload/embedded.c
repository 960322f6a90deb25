#include "preload/embedded.h"

#include <dlfcn.h>
#include <string.h>

#include "collector/base/patient_lock.h"
#include "collector/collector.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/driver.h"
#include "collector/log.h"
#include "collector/memory/nvml.h"
#include "collector/memory/tensors.h"
#include "collector/stacks/stacks.h"
#include "collector/torch/questions.h"
#include "collector/windows/windows.h"
#include "preload/driver_hooks.h"
#include "preload/rebinding.h"
#include "preload/scope.h"
#include "preload/stand_ins.h"
#include "preload/torch_hooks.h"

// Guards the changes to other libraries, and what follows. Never held with the GIL wanted.
static struct patient_lock lock;
static atomic_bool follows_tensors;

// Another copy has a flag of its own, which it raises before it looks, as we do.
__attribute__((visibility("default"))) bool gpushim_is_embedded(void);
static atomic_bool claimed;

bool gpushim_is_embedded(void) {
    return claimed;
}

static bool is_embedded_copy(const struct loaded_object *object, void *unused) {
    (void)unused;
    bool (*is_embedded)(void) = libc_lookup_in(object->elf, "gpushim_is_embedded");
    return is_embedded && !scope_is_ours(is_embedded) && is_embedded();
}

static void *choose_cupti_hook(const char *name, const struct loaded_object *caller) {
    const struct driver_hook *hook = driver_hooks_find(name);
    void *real = hook ? loader_symbol_from(caller, name) : NULL;
    return real ? driver_hooks_wrap_always(hook, real) : NULL;
}

struct client_search {
    size_t from;
    struct loaded_object found;
};

static bool is_cupti_client(const struct loaded_object *object, void *context) {
    struct client_search *search = context;
    search->found = *object;
    return object->order >= search->from && libc_lookup_needs(object->elf, "libcupti.so");
}

// These hooks stay for good: they cost nothing unless another profiler calls CUPTI.
static void watch_cupti_clients(void) {
    static size_t objects_seen;
    if (scope_has_shrunk()) {
        stacks_after_unload();
        objects_seen = 0;
    }
    struct client_search search = {.from = objects_seen};
    for (; loader_each(is_cupti_client, &search); search.from = search.found.order + 1)
        if (loader_keep(&search.found))
            rebinding_apply(&search.found, "cupti", choose_cupti_hook);
    objects_seen = search.found.order + 1;
}

void embedded_watch_profilers(void) {
    WHILE_HOLDING (&lock)
        watch_cupti_clients();
}

static const char *claim(const char *dir) {
    if (!dir || !*dir || strlen(dir) >= SETTING_PATH_BYTES)
        return "the folder's path must have from 1 to 4095 bytes";
    claimed = true;
    if (loader_each(is_embedded_copy, NULL)) {
        claimed = false;
        return COLLECTOR_OTHER_COPY;
    }
    stand_ins_install();
    collector_embed(dir);
    return NULL;
}

const char *embedded_prepare(const char *dir) {
    const char *problem = "another thread is stuck in gpushim";
    WHILE_HOLDING (&lock) {
        problem = state.embedded ? NULL : claim(dir);
        if (!problem)
            watch_cupti_clients();
    }
    return problem;
}

// Loading the driver does not start it.
static const char *start_collector(void) {
    if (state_phase() == PHASE_RUNNING)
        return NULL;
    if (!loader_find_name(DRIVER_LIBRARY, &(struct loaded_object){0}) &&
        !dlopen(DRIVER_LIBRARY ".1", RTLD_LAZY | RTLD_LOCAL)) {
        loader_forget_error();
        return "there is no NVIDIA driver: " DRIVER_LIBRARY ".1 cannot be loaded";
    }
    collector_ready();
    return collector_start() ? NULL : log_last_warning();
}

// A blocking stream's capture makes the question about the legacy stream fail, and is none the
// worse. That covers the per-thread stream, which must not be asked: asking creates it, and the
// driver then crashes a forked child of this thread as it exits.
static bool sees_capture(void) {
    CUcontext context = NULL;
    if (driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context)
        return false;
    return driver.cuStreamIsCapturing(CU_STREAM_LEGACY, &(CUstreamCaptureStatus){0}) ==
               CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           questions_is_capturing();
}

static void ask_for_totals(void) {
    struct tensor_totals totals;
    uint32_t life;
    stand_ins_saw_free();
    for (int device = 0; follows_tensors && device < DEVICES_LIMIT; device++)
        if (contexts_at(device, &life) && questions_totals((unsigned)device, &totals))
            tensors_report_totals(totals, (unsigned)device);
}

static void follow_memory(void) {
    if (!windows_are_tracing(RECORDS_MEMORY))
        return;
    WHILE_HOLDING (&lock)
        follows_tensors = follows_tensors || torch_hooks_rebind(true);
    ask_for_totals();
    state.blind = false;
    nvml_wake();
}

static void rest_unless_tracing(void) {
    WHILE_HOLDING (&lock) {
        if (windows_are_tracing(RECORDS_MEMORY))
            continue;
        state.blind = true;
        if (atomic_exchange(&follows_tensors, false))
            torch_hooks_rebind(false);
    }
}

// What became of the last window's tensors, or of a capture that outlasted CUPTI, was not seen.
static void forget_the_past(void) {
    WHILE_HOLDING (&lock) {
        watch_cupti_clients();
        if (!follows_tensors)
            tensors_forget();
        if (windows_cover() != COVER_ON)
            contexts_captures = 0;
    }
}

struct verdict embedded_open(const char *label, unsigned record, enum window_cause cause) {
    const char *problem = start_collector();
    if (problem)
        return (struct verdict){VERDICT_FAILED, problem};
    forget_the_past();
    if (record & RECORDS_GPU && windows_cover() != COVER_ON && sees_capture())
        return (struct verdict){VERDICT_FAILED, PROGRAM_WINDOWS_IN_CAPTURE};
    // We would not see the end of a context that the job made itself, so it is kept only as long
    // as attaching needs it.
    CUcontext own = contexts_discover();
    if (own)
        contexts_add(own, driver_current_device(), false);
    struct verdict verdict = program_windows_open(label, record, cause, follow_memory);
    if (own)
        contexts_remove(own);
    if (verdict.kind != VERDICT_OK)
        rest_unless_tracing();
    return verdict;
}

struct verdict embedded_close(const char *label, enum window_cause cause) {
    if (state_phase() == PHASE_RUNNING)
        contexts_discover();
    struct verdict verdict = program_windows_close(label, cause);
    rest_unless_tracing();
    return verdict;
}

// The allocator does not report that it has emptied its cache, and the next step starts from there.
bool embedded_end_step(void) {
    if (state_phase() != PHASE_RUNNING || !windows_are_tracing(TRACING_ON))
        return false;
    if (stand_ins_saw_free())
        ask_for_totals();
    return true;
}
