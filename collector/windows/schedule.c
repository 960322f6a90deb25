#include "collector/windows/schedule.h"

#define AUTO_OPENING_NS (60 * SECOND)

static bool is_opening(const struct schedule *schedule) {
    return schedule->settings->capture == CAPTURE_AUTO && !schedule->paused &&
           schedule->elapsed_ns < AUTO_OPENING_NS;
}

enum window_cause schedule_cause(const struct schedule *schedule) {
    const struct settings *settings = schedule->settings;
    if (schedule->profiling && settings->capture != CAPTURE_RANGE)
        return WINDOW_PROFILER_API;
    if (schedule->in_range)
        return WINDOW_RANGE;
    if (spans_contain(&settings->time, schedule->elapsed_ns))
        return WINDOW_TIME;
    if (settings->capture == CAPTURE_ALL && !schedule->paused)
        return WINDOW_ALL;
    return is_opening(schedule) ? WINDOW_AUTO : WINDOW_NONE;
}

static uint64_t lead_starts_ns(const struct schedule *schedule) {
    uint64_t opens_ns = spans_next_inside(&schedule->settings->time, schedule->elapsed_ns);
    if (opens_ns == SPAN_FOREVER)
        return SPAN_FOREVER;
    return opens_ns > SCHEDULE_LEAD_NS ? opens_ns - SCHEDULE_LEAD_NS : 0;
}

bool schedule_opens_soon(const struct schedule *schedule) {
    return lead_starts_ns(schedule) <= schedule->elapsed_ns &&
           !spans_contain(&schedule->settings->time, schedule->elapsed_ns);
}

uint64_t schedule_next_ns(const struct schedule *schedule) {
    uint64_t next_ns = spans_next_edge(&schedule->settings->time, schedule->elapsed_ns);
    uint64_t lead_ns = lead_starts_ns(schedule);
    if (lead_ns > schedule->elapsed_ns)
        next_ns = clock_earlier(next_ns, lead_ns);
    return is_opening(schedule) ? clock_earlier(next_ns, AUTO_OPENING_NS) : next_ns;
}

bool schedule_has_windows(const struct settings *settings) {
    return settings->capture != CAPTURE_WATCH || settings->steps.count || settings->time.count ||
           settings->stages[STAGE_PREFILL].count || settings->stages[STAGE_DECODE].count ||
           settings->slow_step_percent;
}
