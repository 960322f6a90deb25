#include "collector/windows/plans.h"

#include <stdio.h>

#include "collector/base/clock.h"
#include "collector/base/patient_lock.h"
#include "collector/log.h"
#include "collector/steps/recent_calls.h"
#include "collector/steps/steps.h"
#include "collector/windows/plan.h"
#include "collector/windows/windows.h"

#define NEAR_TICK_NS (2 * MILLISECOND)
#define BUSY_TICK_NS (20 * MILLISECOND)
#define IDLE_TICK_NS (50 * MILLISECOND)
// A job that has launched for this long without a step is not traced in hope of one any longer.
#define SEARCH_LIMIT_NS (120 * SECOND)
#define SLOW_STEP_REST_NS (30 * SECOND)
enum { PLANS_LIMIT = 32, AUTO_FIRST_STEP = 100, AUTO_STEPS = 5, STEPS_AFTER_SLOW = 3 };

enum { MOST_PLANS_OF_A_REQUEST = 4 };

// Guards what follows. Taken before the windows' lock, and only by our own threads.
static struct patient_lock lock;
static struct plan plans[PLANS_LIMIT];
static size_t plan_count; // those beyond are unused
static struct pace pace;
static bool chosen, finished, has_stages;
static uint64_t busy_ns; // spent launching since the last step
static uint64_t last_tick_ns, rest_until_ns;

#define EACH_PLAN(plan)                                                \
    for (struct plan *plan = plans; plan < plans + plan_count; plan++) \
        if (plan->kind != PLAN_NONE)

bool plans_has_sibling(const struct plan *one) {
    EACH_PLAN (plan) {
        if (plan != one && plan->request == one->request)
            return true;
    }
    return false;
}

static size_t free_places(void) {
    size_t count = PLANS_LIMIT;
    EACH_PLAN (plan)
        count--;
    return count;
}

// A plan from the settings has `request` NULL, and was ready from the start. There must be room.
static struct plan *add(enum plan_kind kind, enum window_cause cause, const struct spans *spans,
                        const struct plan_request *request) {
    struct plan *plan = plans;
    while (plan->kind != PLAN_NONE)
        plan++;
    if (plan == plans + plan_count)
        plan_count++;
    *plan = (struct plan){.kind = kind, .cause = cause, .spans = *spans};
    plan->record = request ? request->record : state.settings.record;
    if (request) {
        plan->request = request->id;
        plan->waiting_since_ns = clock_now_ns();
        snprintf(plan->label, sizeof plan->label, "%s", request->label);
    } else {
        plan->ready_ns = state.start_ns;
        for (size_t i = 0; i < spans->count; i++)
            plan->spans.items[i].relative = false;
    }
    return plan;
}

static void add_stages(const struct stage_window *stages, const struct plan_request *request) {
    for (enum stage stage = STAGE_PREFILL; stage <= STAGE_DECODE; stage++) {
        if (!stages[stage].count)
            continue;
        struct spans spans = {1, {{.first = stages[stage].skip, .length = stages[stage].count}}};
        struct plan *plan = add(PLAN_STAGE, WINDOW_STAGE, &spans, request);
        plan->stage = stage;
        if (!plan->label[0])
            snprintf(plan->label, sizeof plan->label,
                     stage == STAGE_PREFILL ? "prefill" : "decode");
    }
}

static void add_automatic(void) {
    struct spans spans = {0};
    for (uint64_t first = AUTO_FIRST_STEP; first < INT64_MAX / 10; first *= 10)
        spans.items[spans.count++] = (struct span){.first = first, .length = AUTO_STEPS};
    add(PLAN_STEPS, WINDOW_AUTO, &spans, NULL);
}

static bool waits_for_steps(const struct plan *plan) {
    return plan->kind != PLAN_TIME && plan->cause != WINDOW_AUTO && !plan->request;
}

static bool has_lost_steps(void) {
    return busy_ns > SEARCH_LIMIT_NS && busy_ns > pace_patience_ns(&pace);
}

// Tells the job's threads which step to insist on, and then looks whether they are past it: one
// of the two sees the other.
static unsigned needed_tracing(uint64_t now_ns) {
    unsigned what = 0, insisted = 0;
    uint64_t edges = steps_edge_count(), first = SPAN_FOREVER;
    EACH_PLAN (plan) {
        uint64_t next = plan_next_step(plan, edges + 1);
        first = clock_earlier(first, next);
        insisted |= next == SPAN_FOREVER ? 0 : plan->record | TRACING_ON;
    }
    steps_insist_on(first, insisted);
    edges = steps_edge_count();
    EACH_PLAN (plan) {
        bool hopeless = has_lost_steps() && !plan->is_open && !plan->request;
        if ((!hopeless && plan_needs_tracing(plan, &pace, now_ns)) ||
            (edges && plan_next_step(plan, pace.next) <= edges))
            what |= plan->record | TRACING_ON;
    }
    return what;
}

static void add_from_settings(void) {
    const struct settings *settings = &state.settings;
    if (settings->steps.count)
        add(PLAN_STEPS, WINDOW_STEPS, &settings->steps, NULL);
    add_stages(settings->stages, NULL);
    if (settings->capture == CAPTURE_AUTO)
        add_automatic();
}

unsigned plans_start(bool is_chosen) {
    unsigned what = 0;
    WHILE_HOLDING (&lock) {
        chosen = is_chosen;
        last_tick_ns = state.start_ns;
        if (chosen)
            add_from_settings();
        what = needed_tracing(state.start_ns);
    }
    return what;
}

void plans_choose(bool is_chosen) {
    WHILE_HOLDING (&lock) {
        chosen = is_chosen;
        if (chosen && !finished && free_places() >= MOST_PLANS_OF_A_REQUEST)
            add_from_settings();
        EACH_PLAN (plan) {
            if (plan->request)
                continue;
            plan->ready_ns = 0;
            plan->waiting_since_ns = clock_now_ns();
            if (!chosen && plan->is_open)
                plan_stop(plan, WINDOW_STOPPED);
            if (!chosen)
                plan->kind = PLAN_NONE;
        }
        windows_trace_for_plans(needed_tracing(clock_now_ns()), false);
    }
    bell_ring(&state.step_bell);
}

static void add_request(const struct plan_request *request) {
    static const struct spans from_now = {1, {{.length = SPAN_FOREVER, .relative = true}}};
    bool names_stages = request->stages[STAGE_PREFILL].count || request->stages[STAGE_DECODE].count;
    if (request->steps.count)
        add(PLAN_STEPS, WINDOW_STEPS, &request->steps, request);
    add_stages(request->stages, request);
    if (request->time.count || (!request->steps.count && !names_stages))
        add(PLAN_TIME, WINDOW_TIME, request->time.count ? &request->time : &from_now, request)
            ->done_below = clock_now_ns() - state.start_ns;
    windows_trace_for_plans(needed_tracing(clock_now_ns()), false);
    bell_ring(&state.step_bell);
}

static bool has_passed(const struct spans *spans, uint64_t point) {
    for (size_t i = 0; i < spans->count; i++)
        if (spans->items[i].relative)
            return false;
    return spans->count && spans_next_inside(spans, point) == SPAN_FOREVER;
}

static const char *refusal_of(const struct plan_request *request) {
    if (finished)
        return "the process is ending";
    if (has_passed(&request->steps, pace.next))
        return "those steps have passed; +5 asks for the next five";
    if (has_passed(&request->time, clock_now_ns() - state.start_ns))
        return "that time has passed";
    return free_places() <= MOST_PLANS_OF_A_REQUEST ? "too many requests are under way" : NULL;
}

const char *plans_submit(const struct plan_request *request) {
    const char *refusal = "the process is not responding";
    WHILE_HOLDING (&lock) {
        refusal = refusal_of(request);
        if (!refusal)
            add_request(request);
    }
    return refusal;
}

unsigned plans_stop(void) {
    unsigned count = windows_stop();
    WHILE_HOLDING (&lock) {
        EACH_PLAN (plan) {
            if (plan->is_open || plan->request || plan->kind == PLAN_STAGE) {
                count += plan_stop(plan, WINDOW_STOPPED);
            } else if (plan_needs_tracing(plan, &pace, clock_now_ns())) {
                plan_skip_window(plan, &pace);
                count++;
            }
        }
    }
    bell_ring(&state.step_bell);
    return count;
}

struct plans_status plans_status(void) {
    struct plans_status status = {.tracing = windows_has_open()};
    WHILE_HOLDING (&lock) {
        status.steps = pace.next;
        status.last_step_ns = pace_last_end_ns(&pace);
        status.typical_ns = pace_median_ns(&pace.all);
        status.source = pace.last.source;
        status.stage = pace.last.stage;
        EACH_PLAN (plan) {
            status.tracing |= plan->is_open;
            status.waiting |= !plan->is_open && plan->cause != WINDOW_AUTO;
        }
    }
    return status;
}

void plans_judge_step(struct record_step *step) {
    struct coverage coverage = windows_coverage(step->start_ns, step->start_ns + step->duration_ns);
    WHILE_HOLDING (&lock) {
        bool in_window = coverage.in_window;
        EACH_PLAN (plan) {
            bool in_its_time =
                plan->kind == PLAN_TIME && plan->is_open &&
                step->start_ns >= plan->window.start_ns &&
                step->start_ns + step->duration_ns - state.start_ns <= plan->done_below;
            in_window |= (in_its_time || plan_takes(plan, step)) && !(coverage.flags & WINDOW_LATE);
        }
        step->flags = in_window ? STEP_TRACED : coverage.slowed ? STEP_SLOWED : 0;
        uint64_t percent = state.settings.slow_step_percent;
        if (percent && pace_is_slow(&pace, step, percent))
            step->flags |= STEP_SLOW;
    }
}

static void follow_slow_step(const struct record_step *step) {
    uint64_t now_ns = clock_now_ns(), end_ns = step->start_ns + step->duration_ns;
    if (!chosen || now_ns < rest_until_ns || !free_places())
        return;
    rest_until_ns = now_ns + SLOW_STEP_REST_NS;
    uint64_t first_ns = recent_calls_write(end_ns);
    if (first_ns)
        window_log_finish(&(struct record_window){.start_ns = first_ns,
                                                  .end_ns = end_ns,
                                                  .number = window_log_next_number(),
                                                  .cause = WINDOW_SLOW_STEP,
                                                  .flags = WINDOW_NO_GPU});
    struct plan_request next = {.steps = {1, {{.length = STEPS_AFTER_SLOW, .relative = true}}},
                                .record = state.settings.record};
    add(PLAN_STEPS, WINDOW_SLOW_STEP, &next.steps, &next);
}

void plans_add_step(const struct record_step *step) {
    WHILE_HOLDING (&lock) {
        pace_add(&pace, step);
        busy_ns = 0;
        has_stages |= step->stage == STAGE_PREFILL || step->stage == STAGE_DECODE;
        EACH_PLAN (plan)
            plan_add_step(plan, step);
        if (step->flags & STEP_SLOW)
            follow_slow_step(step);
    }
}

static void warn_if_nothing_found(void) {
    static bool warned;
    EACH_PLAN (plan) {
        if (warned || !waits_for_steps(plan))
            continue;
        warned = !pace.next || (plan->kind == PLAN_STAGE && !has_stages);
        if (!pace.next)
            log_warn("no step was found, so no step or stage was traced; say what ends a step with "
                     "GPUSHIM_STEP_ON, or trace by time with GPUSHIM_TIME");
        else if (warned)
            log_warn("steps were found, but no stages; say what marks them with GPUSHIM_STAGE_ON");
    }
}

uint64_t plans_tick(bool busy) {
    uint64_t now_ns = clock_now_ns(), period_ns = busy ? BUSY_TICK_NS : IDLE_TICK_NS;
    WHILE_HOLDING (&lock) {
        busy_ns += busy ? now_ns - last_tick_ns : 0;
        last_tick_ns = now_ns;
        if (has_lost_steps())
            warn_if_nothing_found();
        EACH_PLAN (plan) {
            plan_tick(plan, &pace, now_ns);
            if ((!plan->ready_ns && plan_needs_tracing(plan, &pace, now_ns)) ||
                (state.settings.drive && busy))
                period_ns = NEAR_TICK_NS;
        }
        unsigned what = needed_tracing(now_ns);
        windows_trace_for_plans(what, false);
        // The job may have insisted on a step just as that switched tracing off.
        if (!what && (what = needed_tracing(now_ns)))
            windows_trace_for_plans(what, true);
    }
    return now_ns + period_ns;
}

void plans_finish(void) {
    WHILE_HOLDING (&lock) {
        warn_if_nothing_found();
        finished = true;
        EACH_PLAN (plan) {
            bool is_open_ended = plan->is_open && !plan->window.steps_wanted;
            plan_stop(plan, is_open_ended ? 0 : WINDOW_STOPPED);
            plan->kind = PLAN_NONE;
        }
    }
}
