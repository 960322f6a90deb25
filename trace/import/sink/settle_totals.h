// Adds up, from an import's records in order of time, what our own collector counts as it goes:
// each step's launches, time blocked and memory, and the framework's peaks. Main thread.
#ifndef GPUSHIM_IMPORT_SINK_SETTLE_TOTALS_H
#define GPUSHIM_IMPORT_SINK_SETTLE_TOTALS_H

#include "trace/import/sink/chunks.h"
#include "trace/model/idmap.h"
#include "trace/model/number.h"

struct device_totals {
    uint64_t allocated_bytes, reserved_bytes;
    struct record_tensor_peak peak;
};

// Zeroed but for `chunks`, it is at the start.
struct settled_totals {
    struct chunks *chunks;
    bool in_step;
    struct record_step step;
    LIST(struct record_step) steps; // those that are over; the caller frees them
    uint64_t step_launches, step_sync_ns, launches, overlapping_steps;

    struct idmap devices;
    LIST(struct device_totals) by_device;
    struct device_totals gpus;
    struct maybe host_bytes;
};

// Comes before each record, with its time.
void settle_totals_reach(struct settled_totals *totals, uint64_t time_ns);

void settle_totals_step(struct settled_totals *totals, const struct record_step *step);
void settle_totals_call(struct settled_totals *totals, const struct record_call *call);
void settle_totals_tensor(struct settled_totals *totals, const struct record_tensor *tensor);
void settle_totals_finish(struct settled_totals *totals);

#endif
