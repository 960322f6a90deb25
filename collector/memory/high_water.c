#include "collector/memory/high_water.h"

#include "collector/base/slots.h"
#include "collector/calls/ticks.h"

enum { DEPARTED_LIMIT = 1 << 17, PEAK_TRIES = 4 };

HOT_DATA _Atomic uint32_t high_water_epochs[ACCOUNTS];

// The sizes can be off by what other threads did at the same instant.
static struct mark {
    _Atomic uint64_t time_ns, allocated_bytes, reserved_bytes, live_bytes;
    _Atomic(void *) departed; // slots
    atomic_size_t departed_count;
} marks[ACCOUNTS];

void high_water_raise(uint16_t device, uint64_t allocated_bytes, uint64_t reserved_bytes) {
    struct mark *mark = &marks[accounts_index(device)];
    uint64_t now_ns = clock_now_ns();
    mark->time_ns = 0;
    mark->allocated_bytes = allocated_bytes;
    mark->reserved_bytes = reserved_bytes;
    mark->live_bytes = accounts_live_bytes(device);
    mark->departed_count = 0;
    high_water_epochs[accounts_index(device)]++;
    mark->time_ns = now_ns;
}

void high_water_keep(struct ledger_slot *slot) {
    struct ledger_entry entry;
    if (!ledger_copy(slot, &entry))
        return;
    struct mark *mark = &marks[accounts_index(entry.device)];
    struct ledger_slot *list = slots_map_once(&mark->departed, DEPARTED_LIMIT * sizeof *list);
    entry.owner = ticks_now();
    entry.epoch = high_water_epoch(entry.device);
    size_t index = list ? mark->departed_count++ : DEPARTED_LIMIT;
    if (index < DEPARTED_LIMIT)
        ledger_overwrite(&list[index], &entry);
}

// The time is 0 while a peak is being written, and tells two peaks apart.
struct high_water_peak high_water_peak(uint16_t device) {
    struct mark *mark = &marks[accounts_index(device)];
    for (int i = 0; i < PEAK_TRIES; i++) {
        struct high_water_peak peak = {.time_ns = mark->time_ns};
        peak.epoch = high_water_epoch(device);
        peak.allocated_bytes = mark->allocated_bytes;
        peak.reserved_bytes = mark->reserved_bytes;
        peak.live_bytes = mark->live_bytes;
        if (peak.time_ns && peak.time_ns == mark->time_ns)
            return peak;
    }
    return (struct high_water_peak){0};
}

void high_water_each_departed(uint16_t device, ledger_visitor *visit, void *context) {
    struct mark *mark = &marks[accounts_index(device)];
    size_t count = mark->departed_count;
    struct ledger_slot *list = mark->departed;
    struct ledger_entry entry;
    for (size_t i = 0; i < count && i < DEPARTED_LIMIT; i++)
        if (ledger_copy(&list[i], &entry))
            visit(&list[i], &entry, context);
}
