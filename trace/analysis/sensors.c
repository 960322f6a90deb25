#include "trace/analysis/sensors.h"

// A GPU with nothing to do lowers its clocks, which holds up no one.
enum { THROTTLE_IDLE = 1 };

static void hold_until(struct sensed *sensed, uint64_t time_ns) {
    const struct record_sensor *last = &sensed->last;
    bool reasons_known = last->flags & SENSOR_THROTTLES_KNOWN;
    if (!sensed->selected)
        return;
    sensed->selected = false;
    sensed->max_clock_mhz = (uint32_t)greater(sensed->max_clock_mhz, last->max_clock_mhz);
    sensed->temperature_c = (uint32_t)greater(sensed->temperature_c, last->temperature_c);
    if (reasons_known && last->throttles & THROTTLE_IDLE)
        return;
    double held_ns = (double)greater(1, floored_difference(time_ns, last->time_ns));
    sensed->clock += held_ns * last->clock_mhz;
    sensed->clock_ns += last->clock_mhz ? held_ns : 0;
    sensed->power += held_ns * last->power_mw;
    sensed->power_ns += last->power_mw ? held_ns : 0;
    sensed->reasons_known_ns += reasons_known ? held_ns : 0;
    for (unsigned bit = 0; reasons_known && bit < THROTTLE_REASONS; bit++)
        sensed->reason_ns[bit] += last->throttles >> bit & 1 ? held_ns : 0;
}

void sensors_add(struct sensors *sensors, const struct cursor *cursor) {
    for (size_t row = 0, pick = 0; row < cursor->batch.rows; row++) {
        struct record_sensor sample;
        batch_record(&cursor->batch, row, &sample);
        size_t index = idmap_add(&sensors->ordinals, sample.device);
        LIST_RESERVE(sensors->devices, index + 1);
        struct sensed *sensed = &sensors->devices.items[index];
        hold_until(sensed, sample.time_ns);
        sensed->last = sample;
        sensed->selected = pick < cursor->picks.count && cursor->picks.items[pick].row == row;
        pick += sensed->selected;
    }
}

static struct maybe mean_over(double sum, double time_ns) {
    return time_ns > 0 ? known((uint64_t)(sum / time_ns + 0.5)) : (struct maybe){0};
}

struct condition sensors_condition(struct sensors *sensors, uint64_t device, uint64_t end_ns) {
    size_t index = idmap_find(&sensors->ordinals, device);
    if (index == IDMAP_ABSENT)
        return (struct condition){0};
    struct sensed *sensed = &sensors->devices.items[index];
    hold_until(sensed, end_ns);
    uint64_t throttles = 0;
    for (unsigned bit = 0; bit < THROTTLE_REASONS; bit++)
        throttles |= (uint64_t)(10 * sensed->reason_ns[bit] >= sensed->reasons_known_ns) << bit;
    return (struct condition){
        .clock_mhz = mean_over(sensed->clock, sensed->clock_ns),
        .max_clock_mhz = known_if(sensed->max_clock_mhz, sensed->max_clock_mhz),
        .power_mw = mean_over(sensed->power, sensed->power_ns),
        .temperature_c = known_if(sensed->temperature_c, sensed->temperature_c),
        .throttles = known_if(sensed->reasons_known_ns > 0, throttles)};
}

void sensors_free(struct sensors *sensors) {
    idmap_free(&sensors->ordinals);
    free(sensors->devices.items);
}

struct sentence sensors_reasons(uint64_t throttles) {
    static const char *const reasons[THROTTLE_REASONS] = {
        "idle",          "clock setting", "power cap",         "hardware slowdown",
        "sync boost",    "temperature",   "hardware overheat", "power brake",
        "display clock", "board limit",   "reliability"};
    struct sentence sentence = {0};
    for (unsigned bit = 0; bit < THROTTLE_REASONS; bit++)
        if (throttles >> bit & 1)
            sentence_add(&sentence, "%s%s", *sentence.text ? ", " : "", reasons[bit]);
    return sentence;
}
