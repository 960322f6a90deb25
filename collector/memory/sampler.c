#include "collector/memory/sampler.h"

#include "collector/clock.h"
#include "collector/memory/accounts.h"
#include "collector/memory/nvml.h"
#include "collector/output.h"
#include "collector/proc.h"
#include "collector/state.h"

// Even an unchanged value is repeated, so that every segment and every stretch of time has one.
#define REPEAT_NS (10 * SECOND)

static struct record_memory written[ACCOUNTS];

static uint64_t used_bytes(uint16_t device) {
    if (device == DEVICE_HOST)
        return proc_resident_bytes();
    return device == DEVICE_ALL ? 0 : nvml_used_bytes(device);
}

void sampler_take(bool every_device) {
    if (!state_records(RECORDS_MEMORY))
        return;
    uint64_t now_ns = clock_now_ns();
    for (int i = 0; i < ACCOUNTS; i++) {
        uint16_t device = accounts_device(i);
        if (device < DEVICES_LIMIT && !devices_description(device))
            continue;
        struct record_memory sample = {.time_ns = now_ns,
                                       .live_bytes = accounts_live_bytes(device),
                                       .used_bytes = used_bytes(device),
                                       .device = device};
        sample.peak_bytes = accounts_take_peak(device);
        if (sample.peak_bytes < sample.live_bytes)
            sample.peak_bytes = sample.live_bytes;
        const struct record_memory *last = &written[i];
        if (!every_device && last->time_ns && now_ns < last->time_ns + REPEAT_NS &&
            sample.live_bytes == last->live_bytes && sample.peak_bytes == last->live_bytes &&
            sample.used_bytes == last->used_bytes)
            continue;
        written[i] = sample;
        output_add(RECORD_MEMORY, &sample);
    }
}
