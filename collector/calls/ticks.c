#include "collector/calls/ticks.h"

#include <string.h>

#include "collector/base/proc.h"
#include "collector/base/slots.h"

#define LEAST_BASELINE_NS (20 * MILLISECOND)
#define LONG_BASELINE_NS SECOND
#define TIGHT_PAIR_NS MICROSECOND
enum { PAIR_TRIES = 4 };

HOT_FLAG atomic_bool ticks_are_usable;
static atomic_bool is_trusted;

struct pair {
    uint64_t ticks, time_ns;
};
// The rate is measured from `oldest`, which is kept between one and two long baselines back.
static struct pair oldest, older, latest;
static _Atomic double ns_per_tick;

void ticks_check(void) {
    char name[32];
    proc_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
              sizeof name);
    is_trusted = !strcmp(name, PROCESSOR_COUNTER_NAME "\n");
}

// False if the thread was held up between the readings each time.
static bool read_pair(struct pair *pair) {
    for (int i = 0; i < PAIR_TRIES; i++) {
        uint64_t before_ns = clock_now_ns(), ticks = processor_counter(), after_ns = clock_now_ns();
        if (after_ns - before_ns <= TIGHT_PAIR_NS) {
            *pair = (struct pair){ticks | TICKS_MARK, before_ns + (after_ns - before_ns) / 2};
            return true;
        }
    }
    return false;
}

void ticks_calibrate(void) {
    struct pair previous = latest;
    if (!is_trusted || !read_pair(&latest))
        return;
    // A counter that was reset, as by a suspend, starts a new line at the old rate.
    if (!oldest.time_ns || latest.ticks <= previous.ticks)
        oldest = older = latest;
    if (latest.time_ns - older.time_ns > LONG_BASELINE_NS) {
        oldest = older;
        older = latest;
    }
    if (latest.time_ns - oldest.time_ns < LEAST_BASELINE_NS)
        return;
    ns_per_tick = (double)(latest.time_ns - oldest.time_ns) / (double)(latest.ticks - oldest.ticks);
    if (!ticks_are_usable)
        ticks_are_usable = true;
}

// A reading that lands in the future would hold up all later events.
uint64_t ticks_to_ns(uint64_t reading) {
    if (!(reading & TICKS_MARK))
        return reading;
    double offset_ns = (double)(int64_t)(reading - latest.ticks) * ns_per_tick;
    if (offset_ns > (double)LONG_BASELINE_NS || -offset_ns > (double)latest.time_ns)
        return latest.time_ns;
    return latest.time_ns + (uint64_t)(int64_t)offset_ns;
}

uint64_t ticks_to_ns_afresh(uint64_t reading) {
    if (!(reading & TICKS_MARK))
        return reading;
    double age_ns = (double)(int64_t)((processor_counter() | TICKS_MARK) - reading) * ns_per_tick;
    uint64_t now_ns = clock_now_ns();
    return age_ns > 0 && age_ns < (double)now_ns ? now_ns - (uint64_t)age_ns : now_ns;
}
