#include "collector/windows/plan.h"

#include <inttypes.h>
#include <string.h>

#include "collector/calls/gate.h"
#include "collector/log.h"
#include "collector/windows/schedule.h"
#include "collector/windows/windows.h"

// Steps are told up to a few steps late, and the one before a window must bear the attaching.
enum { LEAD_STEPS = 3, EDGES_WALKED_LIMIT = 4 * SPANS_LIMIT };

static bool is_relative(const struct plan *plan) {
    for (size_t i = 0; i < plan->spans.count; i++)
        if (plan->spans.items[i].relative)
            return true;
    return false;
}

static void anchor(struct plan *plan, uint64_t origin) {
    for (struct span *span = plan->spans.items; span < plan->spans.items + plan->spans.count;
         span++) {
        if (!span->relative)
            continue;
        span->first += origin;
        span->length = clock_earlier(span->length, SPAN_FOREVER - span->first);
        span->relative = false;
    }
}

static uint64_t next_wanted(const struct plan *plan, uint64_t from) {
    return spans_next_inside(&plan->spans, from > plan->done_below ? from : plan->done_below);
}

// Spans that touch make one window.
static uint64_t end_of_run(const struct plan *plan, uint64_t point) {
    for (int i = 0; i < EDGES_WALKED_LIMIT && point != SPAN_FOREVER; i++) {
        if (!spans_contain(&plan->spans, point))
            return point;
        point = spans_next_edge(&plan->spans, point);
    }
    return SPAN_FOREVER;
}

static void open_window(struct plan *plan, uint64_t point, uint64_t start_ns) {
    uint64_t end = end_of_run(plan, point);
    plan->window = (struct record_window){
        .start_ns = start_ns,
        .end_ns = start_ns,
        .number = window_log_next_number(),
        .cause = (uint8_t)plan->cause,
        .request = plan->request,
        .record = (uint8_t)(plan->record == state.settings.record ? 0 : plan->record),
        .steps_wanted = plan->kind == PLAN_TIME || end == SPAN_FOREVER ? 0 : end - point,
        .stage = (uint8_t)plan->stage,
        .label = {plan->label, (uint32_t)strlen(plan->label)}};
    plan->done_below = end;
    plan->is_open = true;
}

static void open_piece(struct plan *plan, uint64_t start_ns) {
    plan->window.start_ns = start_ns;
    struct record_window piece = plan->window;
    piece.end_ns = 0;
    window_log_write(&piece);
    plan->piece_is_open = true;
}

static void close_piece(struct plan *plan) {
    if (plan->piece_is_open)
        window_log_write(&plan->window);
    plan->piece_is_open = false;
}

static void close_window(struct plan *plan, uint8_t flags, bool ends_plan) {
    ends_plan |= next_wanted(plan, 0) == SPAN_FOREVER;
    plan->window.flags |= flags;
    if (ends_plan && plan->request && !plans_has_sibling(plan))
        plan->window.flags |= WINDOW_LAST;
    window_log_finish(&plan->window);
    plan->is_open = plan->piece_is_open = false;
    if (ends_plan)
        plan->kind = PLAN_NONE;
}

static void add_coverage(struct plan *plan, uint64_t start_ns, uint64_t end_ns) {
    static bool warned;
    uint8_t flags = windows_coverage(start_ns, end_ns).flags;
    if (!(plan->record & RECORDS_GPU))
        flags |= WINDOW_NO_GPU;
    plan->window.flags |= flags;
    if (!(flags & WINDOW_LATE) || warned || state.settings.drive)
        return;
    warned = true;
    log_warn("window %u lacks some records: it began before its steps could be told, or before "
             "CUPTI could attach, which needs an idle GPU and no capture",
             plan->window.number);
}

// Which point of its spans a step is, or SPAN_FOREVER if the plan has no use for it.
static uint64_t point_of(const struct plan *plan, const struct record_step *step) {
    if (plan->kind != PLAN_STEPS && (plan->kind != PLAN_STAGE || step->stage != plan->stage))
        return SPAN_FOREVER;
    bool counts_from_ready = plan->kind == PLAN_STAGE || is_relative(plan);
    if (counts_from_ready && (!plan->ready_ns || step->start_ns < plan->ready_ns))
        return SPAN_FOREVER;
    return plan->kind == PLAN_STAGE ? plan->stage_steps : step->number;
}

// `auto` was not asked for these steps, so it passes over those that it has or could not get whole.
static bool is_redundant(const struct plan *plan, const struct record_step *step) {
    if (plan->cause != WINDOW_AUTO)
        return false;
    struct coverage coverage = windows_coverage(step->start_ns, step->start_ns + step->duration_ns);
    return coverage.in_window || coverage.flags & WINDOW_LATE || windows_are_paused();
}

bool plan_takes(const struct plan *plan, const struct record_step *step) {
    uint64_t point = point_of(plan, step);
    if (point == SPAN_FOREVER)
        return false;
    if (plan->is_open)
        return point < plan->done_below;
    bool is_first_of_relative = is_relative(plan) && spans_contain(&plan->spans, 0);
    return (is_first_of_relative || next_wanted(plan, point) == point) && !is_redundant(plan, step);
}

static void take_step(struct plan *plan, uint64_t point, const struct record_step *step) {
    uint64_t end_ns = step->start_ns + step->duration_ns;
    if (!plan->is_open)
        open_window(plan, point, step->start_ns);
    // Whatever the job did between two steps is in neither.
    if (step->start_ns != plan->window.end_ns)
        close_piece(plan);
    add_coverage(plan, step->start_ns, end_ns);
    if (!plan->piece_is_open)
        open_piece(plan, step->start_ns);
    plan->window.end_ns = end_ns;
    plan->window.steps_got++;
    if (point + 1 >= plan->done_below)
        close_window(plan, 0, false);
}

// For a window that never had a step: the trace must still say that it was asked for.
static void end_empty(struct plan *plan, uint8_t flags) {
    open_window(plan, next_wanted(plan, 0), clock_now_ns());
    close_window(plan, flags, true);
}

// A stage that does not come must not keep the job traced for ever. Idle time costs nothing, so
// only the steps of other stages count.
static bool is_asleep(const struct plan *plan) {
    return !plan->is_open &&
           plan->other_steps_ns >= clock_add(state.settings.deadline_ns, plan->patience_ns);
}

static void pass_over(struct plan *plan, const struct record_step *step) {
    close_piece(plan);
    // This step of its stage went by untraced. The next may be as far off again.
    if (step->stage == plan->stage && is_asleep(plan)) {
        plan->waiting_since_ns = clock_now_ns();
        plan->patience_ns = 2 * plan->other_steps_ns;
    }
    plan->other_steps_ns =
        step->stage == plan->stage ? 0 : plan->other_steps_ns + step->duration_ns;
    if (is_asleep(plan))
        plan->ready_ns = 0;
}

void plan_add_step(struct plan *plan, const struct record_step *step) {
    uint64_t point = point_of(plan, step);
    if (point == SPAN_FOREVER) {
        if (plan->kind == PLAN_STAGE)
            pass_over(plan, step);
        return;
    }
    plan->other_steps_ns = 0;
    plan->waiting_since_ns = clock_now_ns();
    anchor(plan, point);
    if (plan->is_open && point >= plan->done_below)
        close_window(plan, 0, false);
    if (plan_takes(plan, step))
        take_step(plan, point, step);
    plan->stage_steps++;
    if (plan->kind == PLAN_NONE || plan->is_open || next_wanted(plan, point + 1) != SPAN_FOREVER)
        return;
    if (plan->request)
        end_empty(plan, WINDOW_LATE);
    plan->kind = PLAN_NONE;
}

static void close_time(struct plan *plan, uint64_t end_ns, uint8_t flags, bool ends_plan) {
    plan->window.end_ns = end_ns;
    add_coverage(plan, plan->window.start_ns, end_ns);
    close_window(plan, flags, ends_plan);
}

static void tick_time(struct plan *plan, uint64_t now_ns) {
    if (is_relative(plan) && !plan->ready_ns)
        return;
    anchor(plan, plan->ready_ns - state.start_ns);
    uint64_t elapsed_ns = now_ns - state.start_ns;
    if (plan->is_open && elapsed_ns >= plan->done_below)
        close_time(plan, state.start_ns + plan->done_below, 0, false);
    if (plan->kind == PLAN_NONE || plan->is_open)
        return;
    uint64_t opens_ns = next_wanted(plan, plan->ready_ns ? plan->ready_ns - state.start_ns : 0);
    if (opens_ns == SPAN_FOREVER) {
        end_empty(plan, WINDOW_LATE);
    } else if (opens_ns <= elapsed_ns && plan->ready_ns) {
        open_window(plan, opens_ns, state.start_ns + opens_ns);
        open_piece(plan, plan->window.start_ns);
    }
}

static void expire(struct plan *plan, const struct pace *pace) {
    // Steps with no end go on in a new window, after an evaluation or a checkpoint.
    if (plan->is_open && plan->kind == PLAN_STEPS && !plan->window.steps_wanted)
        plan->done_below = pace->next;
    if (plan->is_open)
        close_window(plan, WINDOW_EXPIRED, plan->request != 0);
    else
        end_empty(plan, WINDOW_EXPIRED);
    const struct record_window *window = &plan->window;
    if (window->cause == WINDOW_AUTO || !window->steps_wanted)
        return;
    log_warn("window %u%s%s got %" PRIu64 " of %" PRIu64 " steps: no other came within "
             "GPUSHIM_DEADLINE",
             window->number, plan->label[0] ? ", " : "", plan->label, window->steps_got,
             window->steps_wanted);
}

void plan_tick(struct plan *plan, const struct pace *pace, uint64_t now_ns) {
    if (!plan->ready_ns && !is_asleep(plan) &&
        (windows_are_ready() || now_ns > plan->waiting_since_ns + GATE_WAIT_NS))
        plan->ready_ns = now_ns;
    if (plan->kind == PLAN_TIME) {
        tick_time(plan, now_ns);
        return;
    }
    // Steps from the settings are waited for however long they take to come.
    bool is_waiting = plan->is_open || plan->request || plan->cause == WINDOW_SLOW_STEP;
    if (is_waiting && now_ns >= clock_add(plan->waiting_since_ns, state.settings.deadline_ns) &&
        now_ns - plan->waiting_since_ns >= pace_patience_ns(pace))
        expire(plan, pace);
}

uint64_t plan_next_step(const struct plan *plan, uint64_t from) {
    bool by_number = plan->kind == PLAN_STEPS && !is_relative(plan) &&
                     !(plan->cause == WINDOW_AUTO && windows_are_paused());
    return by_number ? next_wanted(plan, from) : SPAN_FOREVER;
}

// An outside profiler keeps all that it is started for, and may allow one start only.
static bool drives_step(const struct pace *pace, uint64_t number, uint64_t now_ns) {
    if (number <= pace->next)
        return true;
    uint64_t step_ns = pace_median_ns(&pace->all);
    bool job_gives_edges =
        pace->last.source == SOURCE_API ||
        (state.settings.step_on != STEP_ON_AUTO && state.settings.step_on != STEP_ON_OPTIMIZER);
    return !job_gives_edges && step_ns &&
           number - pace->next <=
               1 + clock_earlier((now_ns - pace_last_end_ns(pace)) / step_ns, LEAD_STEPS);
}

bool plan_needs_tracing(const struct plan *plan, const struct pace *pace, uint64_t now_ns) {
    if (plan->kind == PLAN_STAGE)
        return !is_asleep(plan);
    if (plan->is_open || is_relative(plan))
        return true;
    if (plan->kind == PLAN_TIME)
        return next_wanted(plan, 0) <= now_ns - state.start_ns + SCHEDULE_LEAD_NS;
    uint64_t number = plan_next_step(plan, pace->next);
    if (number == SPAN_FOREVER)
        return false;
    if (state.settings.drive)
        return drives_step(pace, number, now_ns);
    if (number - pace->next <= LEAD_STEPS)
        return true;
    // Until the pace is known, a step that was asked for may come at any moment.
    uint64_t wait_ns = pace_least_wait_ns(pace, number);
    return wait_ns ? wait_ns <= SCHEDULE_LEAD_NS : plan->cause != WINDOW_AUTO;
}

bool plan_stop(struct plan *plan, uint8_t flags) {
    bool ends_plan = plan->request != 0;
    if (plan->is_open && plan->kind == PLAN_TIME)
        close_time(plan, clock_now_ns(), flags, ends_plan);
    else if (plan->is_open)
        close_window(plan, flags, ends_plan);
    else if (ends_plan || plan->kind == PLAN_STAGE)
        end_empty(plan, flags);
    else
        return false;
    return true;
}

void plan_skip_window(struct plan *plan, const struct pace *pace) {
    plan->done_below = end_of_run(plan, next_wanted(plan, pace->next));
}
