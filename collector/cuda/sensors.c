#include "collector/cuda/sensors.h"

#include <pthread.h>

#include "collector/base/clock.h"
#include "collector/base/loader.h"
#include "collector/cuda/devices.h"
#include "collector/output/output.h"

#define PERIOD_NS SECOND
// An unchanged reading is left out for this long, as with memory.
#define REPEAT_NS (10 * SECOND)

enum { CLOCK_OF_MULTIPROCESSORS = 1, CLOCK_OF_MEMORY = 2, SENSOR_OF_DIE = 0 };

typedef int plain_getter(void *device, unsigned *value);
typedef int chosen_getter(void *device, int which, unsigned *value);

static struct {
    chosen_getter *clock, *max_clock, *temperature;
    plain_getter *power, *power_limit;
    int (*reasons)(void *device, unsigned long long *bits);
    int (*reasons_by_old_name)(void *device, unsigned long long *bits);
} nvml;

// Shared by the NVML and flush threads, and never held across a call of NVML's.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct record_sensor unwritten[DEVICES_LIMIT];

void sensors_prepare(void *library) {
    static const struct loader_function functions[] = {
        {"nvmlDeviceGetClockInfo", &nvml.clock, true},
        {"nvmlDeviceGetMaxClockInfo", &nvml.max_clock, true},
        {"nvmlDeviceGetTemperature", &nvml.temperature, true},
        {"nvmlDeviceGetPowerUsage", &nvml.power, true},
        {"nvmlDeviceGetEnforcedPowerLimit", &nvml.power_limit, true},
        {"nvmlDeviceGetCurrentClocksEventReasons", &nvml.reasons, true},
        {"nvmlDeviceGetCurrentClocksThrottleReasons", &nvml.reasons_by_old_name, true}};
    loader_fill(library, functions, sizeof functions / sizeof *functions);
    if (!nvml.reasons)
        nvml.reasons = nvml.reasons_by_old_name;
}

static unsigned get(plain_getter *getter, void *device) {
    unsigned value;
    return getter && getter(device, &value) == 0 ? value : 0;
}

static unsigned get_one(chosen_getter *getter, void *device, int which) {
    unsigned value;
    return getter && getter(device, which, &value) == 0 ? value : 0;
}

static struct record_sensor take(void *device, const struct record_sensor *last) {
    unsigned long long reasons;
    bool has_reasons = nvml.reasons && nvml.reasons(device, &reasons) == 0;
    return (struct record_sensor){
        .clock_mhz = get_one(nvml.clock, device, CLOCK_OF_MULTIPROCESSORS),
        .max_clock_mhz = last->max_clock_mhz
                             ? last->max_clock_mhz
                             : get_one(nvml.max_clock, device, CLOCK_OF_MULTIPROCESSORS),
        .memory_clock_mhz = get_one(nvml.clock, device, CLOCK_OF_MEMORY),
        .power_mw = get(nvml.power, device),
        .power_limit_mw = get(nvml.power_limit, device),
        .temperature_c = get_one(nvml.temperature, device, SENSOR_OF_DIE),
        .throttles = has_reasons ? reasons : 0,
        .flags = has_reasons ? SENSOR_THROTTLES_KNOWN : 0};
}

static bool are_alike(const struct record_sensor *a, const struct record_sensor *b) {
    return a->clock_mhz == b->clock_mhz && a->memory_clock_mhz == b->memory_clock_mhz &&
           a->power_mw == b->power_mw && a->power_limit_mw == b->power_limit_mw &&
           a->temperature_c == b->temperature_c && a->throttles == b->throttles &&
           a->flags == b->flags;
}

void sensors_read(int ordinal, void *device) {
    static uint64_t due_ns[DEVICES_LIMIT];
    static struct record_sensor kept[DEVICES_LIMIT];
    uint64_t now_ns = clock_now_ns();
    if (now_ns < due_ns[ordinal])
        return;
    due_ns[ordinal] = now_ns + PERIOD_NS;
    struct record_sensor *last = &kept[ordinal], reading = take(device, last);
    if (are_alike(&reading, last) && (!last->time_ns || now_ns < last->time_ns + REPEAT_NS))
        return;
    reading.time_ns = now_ns;
    reading.device = (uint16_t)ordinal;
    pthread_mutex_lock(&lock);
    unwritten[ordinal] = *last = reading;
    pthread_mutex_unlock(&lock);
}

void sensors_sample(void) {
    for (int ordinal = 0; ordinal < DEVICES_LIMIT; ordinal++) {
        if (!devices_description(ordinal))
            continue;
        pthread_mutex_lock(&lock);
        struct record_sensor reading = unwritten[ordinal];
        unwritten[ordinal].time_ns = 0;
        pthread_mutex_unlock(&lock);
        if (reading.time_ns)
            output_add(RECORD_SENSOR, &reading);
    }
}
