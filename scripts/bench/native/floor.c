// The least that a profiler built on CUPTI can cost: it asks for kernel records, counts them, and
// keeps nothing. The driver starts it through CUDA_INJECTION64_PATH. FLOOR_SETTING may name one of
// CUPTI's other ways to do that. At exit the count goes to the file that FLOOR_COUNT_FILE names.
// CUPTI calls it from any thread.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scripts/bench/native/cupti_calls.h"

static atomic_ullong kernels;

// A whole graph counts as one kernel.
static void count(const CUpti_Activity *record) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
        record->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
        atomic_fetch_add_explicit(&kernels, 1, memory_order_relaxed);
}

EXPORT unsigned long long floor_kernels(void) {
    CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return kernels;
}

static void write_count(void) {
    unsigned long long total = floor_kernels();
    const char *path = getenv("FLOOR_COUNT_FILE");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file)
        return;
    fprintf(file, "%llu\n", total);
    fclose(file);
}

static bool is_asked(const char *setting) {
    const char *asked = getenv("FLOOR_SETTING");
    return asked && strcmp(asked, setting) == 0;
}

static void set(CUpti_ActivityAttribute attribute, uint8_t value) {
    CUPTI(cuptiActivitySetAttribute, attribute, &(size_t){sizeof value}, &value);
}

// It needs a driver that has started, so the job calls it.
EXPORT void floor_trace_in_hardware(void) {
    CUPTI(cuptiActivityEnableHWTrace, 1);
}

EXPORT int InitializeInjection(void) {
    static bool started;
    if (started)
        return 1;
    started = true;
    if (is_asked("shared"))
        set(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, 0);
    if (is_asked("zeroed"))
        set(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, 1);
    if (is_asked("pinned"))
        set(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED, 1);
    cupti_take_records(count, is_asked("zeroed"));
    CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    if (is_asked("graphs"))
        CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    return atexit(write_count) == 0;
}
