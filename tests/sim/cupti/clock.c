// The client's clock, in which records are delivered. It may count ticks, as PyTorch's does.
#include "tests/sim/cupti/state.h"

static _Atomic int64_t offset_ns; // from CLOCK_MONOTONIC
static _Atomic CUpti_TimestampCallbackFunc tick_clock;
static _Atomic uint64_t adopted_ns;

static int64_t wall_offset_ns(void) {
    return (int64_t)(sim_clock_ns(CLOCK_REALTIME) - sim_now_ns());
}

void clock_reset(void) {
    offset_ns = wall_offset_ns();
    tick_clock = NULL;
}

CUptiResult clock_adopt(CUpti_TimestampCallbackFunc clock) {
    if (!clock)
        return CUPTI_ERROR_INVALID_PARAMETER;
    uint64_t before_ns = sim_now_ns(), theirs = clock(), after_ns = sim_now_ns();
    bool same = before_ns <= theirs && theirs <= after_ns;
    offset_ns = same ? 0 : (int64_t)(theirs - before_ns);
    bool wall = (uint64_t)llabs(offset_ns - wall_offset_ns()) < SIM_SECOND_NS;
    adopted_ns = before_ns;
    tick_clock = same || wall ? NULL : clock;
    return CUPTI_SUCCESS;
}

struct clock_line clock_line(void) {
    struct clock_line line = {adopted_ns, adopted_ns + (uint64_t)(offset_ns + faults.skew_ns), 1};
    CUpti_TimestampCallbackFunc clock = tick_clock;
    if (clock)
        line.rate = (double)(clock() - line.origin) / (double)(sim_now_ns() - line.origin_ns);
    return line;
}

uint64_t clock_convert(struct clock_line line, uint64_t time_ns) {
    int64_t passed_ns = (int64_t)(time_ns - line.origin_ns);
    int64_t passed = line.rate == 1 ? passed_ns : (int64_t)((double)passed_ns * line.rate);
    return line.origin + (uint64_t)passed;
}
