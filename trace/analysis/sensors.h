// The condition of a process's GPUs over time. Each sample holds until the next. Zeroed, a set is
// empty. One thread a set.
#ifndef GPUSHIM_ANALYSIS_SENSORS_H
#define GPUSHIM_ANALYSIS_SENSORS_H

#include "trace/analysis/words.h"
#include "trace/model/cursor.h"

struct condition {
    struct maybe clock_mhz, max_clock_mhz, power_mw; // means while the GPU was not idle
    struct maybe temperature_c;                      // the highest
    struct maybe throttles; // NVML's bits of the reasons that held for a tenth of that time
};

enum { THROTTLE_REASONS = 11 };

struct sensed {
    struct record_sensor last;
    bool selected; // that sample
    double clock, clock_ns, power, power_ns, reasons_known_ns, reason_ns[THROTTLE_REASONS];
    uint32_t max_clock_mhz, temperature_c;
};

struct sensors {
    struct idmap ordinals;
    LIST(struct sensed) devices;
};

// Takes the cursor's current batch of samples.
void sensors_add(struct sensors *sensors, const struct cursor *cursor);
struct condition sensors_condition(struct sensors *sensors, uint64_t device, uint64_t end_ns);
void sensors_free(struct sensors *sensors);

// The reasons among these bits, with commas between.
struct sentence sensors_reasons(uint64_t throttles);

#endif
