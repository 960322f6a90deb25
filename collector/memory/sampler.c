#include "collector/memory/sampler.h"

#include "collector/base/clock.h"
#include "collector/base/proc.h"
#include "collector/cuda/sensors.h"
#include "collector/memory/nvml.h"
#include "collector/memory/tensor_totals.h"
#include "collector/output/output.h"
#include "collector/state.h"

// Even an unchanged value is repeated, so that every segment and every stretch of time has one.
#define REPEAT_NS (10 * SECOND)

static struct record_memory written[ACCOUNTS];

static uint64_t at_least(uint64_t peak_bytes, uint64_t level_bytes) {
    return peak_bytes > level_bytes ? peak_bytes : level_bytes;
}

static struct record_memory take(uint16_t device, uint64_t now_ns) {
    struct nvml_reading reading = nvml_latest(device);
    struct tensor_totals level = tensors_totals(device), peak = tensors_take_peak(device);
    uint64_t live_bytes = accounts_live_bytes(device);
    return (struct record_memory){
        .time_ns = now_ns,
        .live_bytes = live_bytes,
        .peak_bytes = at_least(accounts_take_peak(device), live_bytes),
        .used_bytes = device == DEVICE_HOST ? proc_resident_bytes() : reading.used_bytes,
        .device = device,
        .process_bytes = reading.process_bytes,
        .allocated_bytes = level.allocated_bytes,
        .reserved_bytes = level.reserved_bytes,
        .peak_allocated_bytes = at_least(peak.allocated_bytes, level.allocated_bytes),
        .peak_reserved_bytes = at_least(peak.reserved_bytes, level.reserved_bytes)};
}

static bool is_unchanged(const struct record_memory *sample, const struct record_memory *last) {
    return sample->live_bytes == last->live_bytes && sample->peak_bytes == last->live_bytes &&
           sample->used_bytes == last->used_bytes && sample->process_bytes == last->process_bytes &&
           sample->allocated_bytes == last->allocated_bytes &&
           sample->peak_allocated_bytes == last->allocated_bytes &&
           sample->reserved_bytes == last->reserved_bytes &&
           sample->peak_reserved_bytes == last->reserved_bytes;
}

void sampler_take(bool every_device) {
    if (state.blind)
        return;
    sensors_sample();
    if (!state_records(RECORDS_MEMORY))
        return;
    uint64_t now_ns = clock_now_ns();
    for (int i = 0; i < ACCOUNTS; i++) {
        uint16_t device = accounts_device(i);
        if (device < DEVICES_LIMIT && !devices_description(device))
            continue;
        struct record_memory sample = take(device, now_ns);
        const struct record_memory *last = &written[i];
        if (!every_device && last->time_ns && now_ns < last->time_ns + REPEAT_NS &&
            is_unchanged(&sample, last))
            continue;
        written[i] = sample;
        output_add(RECORD_MEMORY, &sample);
    }
}
