// Times a rotating sample of a job's launches with CUDA events, to see how near that comes to
// CUPTI's records. The job calls sampler_begin, runs, waits for the GPU, and calls sampler_end.
// Its threads must launch in the legacy stream, and not at the same time.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scripts/bench/native/cupti_calls.h"
#include "scripts/bench/native/driver.h"

enum way {
    AROUND,  // an event on each side of the launch
    HELD,    // the same, with the stream held until all three are queued
    RECORDS, // CUPTI's records of every kernel
};
enum { PERIOD = 13, MOST_SAMPLES = 8192 };

static struct sample {
    CUevent start, end;
    char *name;
    uint64_t host_ns;
} samples[MOST_SAMPLES], *current;
static size_t sample_count, launch_count;
static enum way way;
static FILE *output;
static CUpti_SubscriberHandle subscriber;
static volatile uint32_t *released;
static uint32_t ticket;
static __typeof__(cuEventRecord) *record_event;
static __typeof__(cuStreamWaitValue32) *wait_for_value;

static void open_sample(const char *name) {
    current = &samples[sample_count++];
    current->name = strdup(name);
    uint64_t start_ns = now_ns();
    if (way == HELD)
        CHECK(wait_for_value(NULL, (CUdeviceptr)released, ++ticket, CU_STREAM_WAIT_VALUE_GEQ));
    CHECK(record_event(current->start, NULL));
    current->host_ns = now_ns() - start_ns;
}

static void close_sample(void) {
    uint64_t start_ns = now_ns();
    CHECK(record_event(current->end, NULL));
    *released = ticket;
    current->host_ns += now_ns() - start_ns;
    current = NULL;
}

// Now and then a pair has no launch in it, and no name: that shows what the events add.
static void on_launch(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                      const void *data) {
    (void)unused, (void)domain, (void)id;
    const CUpti_CallbackData *call = data;
    if (call->callbackSite == CUPTI_API_EXIT) {
        if (current)
            close_sample();
    } else if (++launch_count % PERIOD == 0 && sample_count < MOST_SAMPLES) {
        bool is_empty = sample_count % 16 == 0;
        open_sample(is_empty ? "" : call->symbolName);
        if (is_empty)
            close_sample();
    }
}

static void take_record(const CUpti_Activity *record) {
    const CUpti_ActivityKernel5 *kernel = (const void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        fprintf(output, "%llu\t0\t%s\n", (unsigned long long)(kernel->end - kernel->start),
                kernel->name);
}

static void prepare(void) {
    driver_start();
    record_event = REAL(cuEventRecord);
    CHECK(REAL(cuMemHostAlloc)((void **)&released, sizeof *released, CU_MEMHOSTALLOC_DEVICEMAP));
    *released = 0;
    for (struct sample *sample = samples; sample < samples + MOST_SAMPLES; sample++) {
        CHECK(REAL(cuEventCreate)(&sample->start, CU_EVENT_DEFAULT));
        CHECK(REAL(cuEventCreate)(&sample->end, CU_EVENT_DEFAULT));
    }
}

// Each line of the file is a GPU time, the host time that taking it added, and a kernel's name.
EXPORT void sampler_begin(enum way chosen, const char *path) {
    if (!released)
        prepare();
    way = chosen;
    if (way == HELD)
        wait_for_value = REAL(cuStreamWaitValue32);
    output = fopen(path, "w");
    if (!output)
        driver_fail("cannot write", path);
    if (way == RECORDS) {
        cupti_take_records(take_record, false);
        CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        return;
    }
    CUPTI(cuptiSubscribe, &subscriber, on_launch, NULL);
    CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
          CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx);
}

EXPORT void sampler_end(void) {
    if (way == RECORDS) {
        CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    } else {
        CUPTI(cuptiUnsubscribe, subscriber);
    }
    for (struct sample *sample = samples; sample < samples + sample_count; sample++) {
        float ms = 0;
        CHECK(REAL(cuEventElapsedTime)(&ms, sample->start, sample->end));
        fprintf(output, "%.0f\t%llu\t%s\n", ms * 1e6, (unsigned long long)sample->host_ns,
                sample->name);
        free(sample->name);
    }
    sample_count = 0;
    fclose(output);
}
