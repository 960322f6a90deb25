// A cheaper clock for calls that are only watched: the processor's counter, where the kernel
// itself trusts that, and otherwise the trace clock.
#ifndef GPUSHIM_COLLECTOR_CALLS_TICKS_H
#define GPUSHIM_COLLECTOR_CALLS_TICKS_H

#include <stdatomic.h>

#include "collector/base/clock.h"
#include "collector/base/processor.h"
#include "collector/base/slots.h"

// Marks a reading as the counter's.
#define TICKS_MARK (UINT64_C(1) << 63)

extern atomic_bool ticks_are_usable __attribute__((visibility("hidden")));

// Any thread.
static inline uint64_t ticks_now(void) {
    return LIKELY(atomic_load_explicit(&ticks_are_usable, memory_order_relaxed))
               ? processor_counter() | TICKS_MARK
               : clock_now_ns();
}

// Any thread. It reads both clocks, and is less exact than ticks_to_ns.
uint64_t ticks_to_ns_afresh(uint64_t reading);

// Once, on a thread with private descriptors.
void ticks_check(void);

// The step thread, often: readings are converted by the line through its latest calibrations.
void ticks_calibrate(void);
uint64_t ticks_to_ns(uint64_t reading);

#endif
