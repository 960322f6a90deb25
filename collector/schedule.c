#include "collector/schedule.h"

#include "collector/clock.h"

#define AUTO_OPENING_NS (60 * SECOND)
// Loading and attaching CUPTI take some tens of milliseconds, once the GPU has caught up.
#define TIME_LEAD_NS (300 * MILLISECOND)
#define STEP_LEAD_NS (100 * MILLISECOND)
enum { AUTO_FIRST_STEP = 100, AUTO_STEP_COUNT = 5 };

static bool is_automatic(const struct schedule *schedule) {
    return schedule->settings->capture == CAPTURE_AUTO && !schedule->paused;
}

// Five steps at each power of ten from 100.
static uint64_t next_automatic_step(uint64_t step) {
    uint64_t first = AUTO_FIRST_STEP;
    while (step >= first + AUTO_STEP_COUNT) {
        if (first > SPAN_FOREVER / 10)
            return SPAN_FOREVER;
        first *= 10;
    }
    return step > first ? step : first;
}

enum window_cause schedule_cause(const struct schedule *schedule) {
    const struct settings *settings = schedule->settings;
    if (schedule->profiling && settings->capture != CAPTURE_RANGE)
        return WINDOW_PROFILER_API;
    if (schedule->in_range)
        return WINDOW_RANGE;
    if (spans_contain(&settings->steps, schedule->step))
        return WINDOW_STEPS;
    if (spans_contain(&settings->time, schedule->elapsed_ns))
        return WINDOW_TIME;
    if (settings->capture == CAPTURE_ALL && !schedule->paused)
        return WINDOW_ALL;
    if (is_automatic(schedule) && (schedule->elapsed_ns < AUTO_OPENING_NS ||
                                   next_automatic_step(schedule->step) == schedule->step))
        return WINDOW_AUTO;
    return WINDOW_NONE;
}

// Before the first step has ended, nothing says that steps will ever be found.
static bool step_is_near(const struct schedule *schedule, uint64_t step) {
    if (step == SPAN_FOREVER || !schedule->step)
        return false;
    return step - schedule->step <= 1 + STEP_LEAD_NS / (schedule->last_step_ns + 1);
}

static uint64_t time_lead_starts_ns(const struct schedule *schedule) {
    uint64_t opens_ns = spans_next_inside(&schedule->settings->time, schedule->elapsed_ns);
    if (opens_ns == SPAN_FOREVER)
        return SPAN_FOREVER;
    return opens_ns > TIME_LEAD_NS ? opens_ns - TIME_LEAD_NS : 0;
}

bool schedule_opens_soon(const struct schedule *schedule) {
    return time_lead_starts_ns(schedule) <= schedule->elapsed_ns ||
           step_is_near(schedule, spans_next_inside(&schedule->settings->steps, schedule->step)) ||
           (is_automatic(schedule) && step_is_near(schedule, next_automatic_step(schedule->step)));
}

uint64_t schedule_next_ns(const struct schedule *schedule) {
    uint64_t next_ns = spans_next_edge(&schedule->settings->time, schedule->elapsed_ns);
    uint64_t lead_ns = time_lead_starts_ns(schedule);
    if (lead_ns > schedule->elapsed_ns)
        next_ns = clock_earlier(next_ns, lead_ns);
    if (is_automatic(schedule) && schedule->elapsed_ns < AUTO_OPENING_NS)
        next_ns = clock_earlier(next_ns, AUTO_OPENING_NS);
    return next_ns;
}

bool schedule_has_windows(const struct settings *settings) {
    return settings->capture != CAPTURE_WATCH || settings->steps.count || settings->time.count;
}
