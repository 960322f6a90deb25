// Chooses among the sources of steps. A better one takes over at once; a lesser one only when the
// better has plainly stopped.
#include "trace/common/detector.h"

#include "trace/common/detector_optimizer.h"
#include "trace/common/detector_recurrence.h"

enum { FIRST_RANGES = 4, SETTLE_EVERY = 16 };

#define SETTLE_NS (MILLISECONDS(1) / 4)
#define IDLE_NS MILLISECONDS(100)
#define SEARCH_IDLE_NS MILLISECONDS(500)
#define FOREVER_NS UINT64_MAX

struct detector {
    enum step_rule rule;
    bool by_edges; // nothing but EVENT_EDGE ends a step
    uint64_t last_ns, settled_ns, launch_ns, busy_ns, range_end_ns, range_launch_ns;
    uint64_t capture_place, live_bytes;
    bool awaits_edge;
    struct found_step in_window; // what has happened since the window opened, while it does
    struct optimizer optimizer;
    struct recurrence recurrence;
    struct steps steps;
    struct survey survey;
};

size_t detector_bytes(void) {
    return sizeof(struct detector);
}

struct detector *detector_init(void *memory, const struct settings *settings, uint64_t start_ns,
                               step_handler *handle, void *context) {
    struct detector *detector = memory;
    detector->rule = settings->step_on;
    detector->by_edges = detector->rule != STEP_ON_AUTO && detector->rule != STEP_ON_OPTIMIZER;
    detector->last_ns = detector->steps.open.step.start_ns = start_ns;
    struct stages *stages = &detector->steps.stages;
    stages->settings = settings;
    stages->handle = handle;
    stages->context = context;
    return detector;
}

static bool is_provisional(const struct detector *detector) {
    const struct steps *steps = &detector->steps;
    return detector->recurrence.token && detector->recurrence.substance & TRAIT_BACKWARD &&
           steps->traits & TRAIT_BACKWARD && !steps->stages.given &&
           steps->stages.added < MOST_ACCUMULATED;
}

// The first few ranges may turn out to be parts of a step that the job ends by gpushim_step.
static bool may_release(const struct detector *detector, bool idle) {
    const struct steps *steps = &detector->steps;
    if (detector->by_edges)
        return true;
    return !detector->awaits_edge && !is_provisional(detector) &&
           (idle || steps->source != SOURCE_NVTX || steps->stages.given ||
            steps->stages.added > FIRST_RANGES);
}

static void displace_recurrence(struct detector *detector) {
    struct steps *steps = &detector->steps;
    if (is_provisional(detector))
        steps_take_back(steps);
    else if (detector->recurrence.token)
        recurrence_follow(&detector->recurrence, steps, FOREVER_NS);
    recurrence_drop(&detector->recurrence, &steps->history);
}

static void count_in_window(struct found_step *step, const struct step_event *event) {
    step->launches += event->kind <= EVENT_GRAPH;
    step->sync_ns += event->kind == EVENT_SYNC ? event->span_ns : 0;
    if (event->kind == EVENT_MEMORY && event->amount > step->peak_bytes)
        step->peak_bytes = event->amount;
}

static void start_with_window(struct detector *detector) {
    struct steps *steps = &detector->steps;
    uint64_t number = steps->open.step.number;
    if (steps->open.step.start_ns > detector->in_window.start_ns)
        return;
    steps_count_to(steps, steps->history.end);
    steps->open.step = detector->in_window;
    steps->open.step.number = number;
}

static void end_by_edge(struct detector *detector, const struct step_event *edge) {
    struct steps *steps = &detector->steps;
    if (!detector->by_edges && (!steps->stages.given || detector->awaits_edge))
        steps_take_back(steps);
    if (detector->awaits_edge && edge->identity == SOURCE_API)
        start_with_window(detector);
    detector->awaits_edge = false;
    detector->by_edges = true;
    if (edge->amount < steps->open.step.number) { // a lesser source has used its number
        steps_skip(steps, edge->time_ns);
        return;
    }
    steps->open.step.number = edge->amount;
    steps_end_at_time(steps, steps->history.end, edge->time_ns,
                      edge->identity < SOURCE_LIMIT ? edge->identity : SOURCE_NONE);
}

// Not one that is idle, that holds earlier steps, or that holds just the optimizer's part of one.
static bool is_step(const struct detector *detector, const struct step_event *range) {
    const struct optimizer *optimizer = &detector->optimizer;
    uint64_t start_ns = range->time_ns - range->span_ns;
    if (!range->span_ns)
        return detector->busy_ns > detector->range_end_ns;
    if (detector->launch_ns <= start_ns || start_ns < detector->range_launch_ns)
        return false;
    return !(optimizer->backward_ns > detector->range_end_ns &&
             optimizer->backward_ns <= start_ns && optimizer->last_ns > start_ns);
}

static void end_by_range(struct detector *detector, const struct step_event *range) {
    struct steps *steps = &detector->steps;
    const struct history *history = &steps->history;
    uint64_t start_ns = range->time_ns - range->span_ns;
    if (is_provisional(detector))
        steps_take_back(steps);
    recurrence_drop(&detector->recurrence, history);
    struct stretch pending = steps_pending(steps, history->end);
    uint64_t start = pending.to - 1;
    while (range->span_ns && start > pending.from &&
           history_at(history, start - 1)->time_ns > start_ns)
        start--;
    bool is_kept = start > pending.from || pending.from == steps->done;
    if (range->span_ns && start_ns >= steps->open.step.start_ns) {
        if (is_kept)
            steps_start_at(steps, start);
        steps->open.step.start_ns = start_ns;
    }
    steps_end_at(steps, history->end, SOURCE_NVTX);
    optimizer_yield(&detector->optimizer);
    detector->range_end_ns = range->time_ns;
    detector->range_launch_ns = detector->launch_ns;
}

// Once steps have had updates, a cycle without them is evaluation, unless the whole step has gone
// into a graph: one captured since the last update, in a job that replayed none before.
static void search(struct detector *detector, enum urgency urgency, uint64_t now_ns) {
    struct steps *steps = &detector->steps;
    struct optimizer *optimizer = &detector->optimizer;
    struct recurrence *recurrence = &detector->recurrence;
    if (detector->rule != STEP_ON_AUTO || steps->source == SOURCE_NVTX)
        return;
    bool updates = steps->source == SOURCE_OPTIMIZER || optimizer->count > 1 ||
                   (optimizer->count && optimizer->names_backward);
    if (updates && (detector->capture_place <= optimizer->last_place ||
                    (steps->source == SOURCE_OPTIMIZER && steps->traits & TRAIT_REPLAY)))
        return;
    if (!recurrence_is_due(recurrence, steps, urgency, now_ns))
        return;
    if (updates &&
        history_traits(&steps->history, steps_pending(steps, steps->history.end)) & TRAIT_REPLAY)
        optimizer_settle(optimizer, steps, &detector->survey, FOREVER_NS);
    if (!recurrence_search(recurrence, steps, &detector->survey, urgency, updates))
        return;
    optimizer->count = 0;
    recurrence_follow(recurrence, steps, now_ns - detector->last_ns);
}

static void settle(struct detector *detector, enum urgency urgency, uint64_t now_ns) {
    struct steps *steps = &detector->steps;
    uint64_t quiet_ns = now_ns - detector->last_ns;
    detector->settled_ns = now_ns;
    if (detector->optimizer.count)
        optimizer_settle(&detector->optimizer, steps, &detector->survey, quiet_ns);
    if (detector->recurrence.token)
        recurrence_follow(&detector->recurrence, steps, quiet_ns);
    if (urgency != URGENCY_IDLE || quiet_ns >= SEARCH_IDLE_NS)
        search(detector, urgency, now_ns);
}

static void notice(struct detector *detector, const struct step_event *event) {
    const struct history *history = &detector->steps.history;
    if (event->kind <= EVENT_GRAPH) {
        detector->launch_ns = event->time_ns;
        if (!(event->traits & TRAIT_FILLING))
            detector->busy_ns = event->time_ns;
        if (optimizer_feed(&detector->optimizer, history))
            displace_recurrence(detector);
    } else if (event->kind == EVENT_CAPTURE) {
        detector->capture_place = history->end;
    } else if (event->kind == EVENT_RANGE && event->traits & TRAIT_STEP &&
               detector->rule == STEP_ON_AUTO && event->span_ns <= event->time_ns &&
               is_step(detector, event)) {
        end_by_range(detector, event);
    }
}

void detector_feed(struct detector *detector, const struct step_event *event) {
    struct steps *steps = &detector->steps;
    struct history *history = &steps->history;
    detector->last_ns = event->time_ns;
    if (event->kind == EVENT_MEMORY)
        detector->live_bytes = event->amount;
    if (detector->awaits_edge)
        count_in_window(&detector->in_window, event);
    if (event->kind == EVENT_EDGE) {
        end_by_edge(detector, event);
    } else {
        if (history->end - steps->counted == HISTORY_ENTRIES)
            steps_count_to(steps, steps->counted + 1);
        const struct entry *entry = history_add(history, event);
        if (event->kind == EVENT_RANGE)
            stages_mark(&steps->stages, entry);
        if (!detector->by_edges) {
            notice(detector, event);
            // Looking after each event would double their cost.
            if (history->end % SETTLE_EVERY == 0 ||
                event->time_ns - detector->settled_ns >= SETTLE_NS)
                settle(detector, URGENCY_NONE, event->time_ns);
        }
    }
    if (steps->stages.given < steps->stages.added && may_release(detector, false))
        stages_release(&steps->stages, RELEASE_SURE);
}

void detector_idle(struct detector *detector, uint64_t now_ns) {
    if (now_ns < detector->last_ns || now_ns - detector->last_ns < IDLE_NS)
        return;
    if (!detector->by_edges)
        settle(detector, URGENCY_IDLE, now_ns);
    bool long_idle = now_ns - detector->last_ns >= 10 * SEARCH_IDLE_NS;
    if (may_release(detector, true))
        stages_release(&detector->steps.stages, long_idle ? RELEASE_ALL : RELEASE_IDLE);
}

void detector_begin_window(struct detector *detector, uint64_t now_ns) {
    if (may_release(detector, true))
        stages_release(&detector->steps.stages, RELEASE_ALL);
    detector->awaits_edge = true;
    detector->in_window =
        (struct found_step){.start_ns = now_ns, .peak_bytes = detector->live_bytes};
}

void detector_end_window(struct detector *detector) {
    detector->awaits_edge = false;
}

bool detector_awaits_edge(const struct detector *detector) {
    return detector->awaits_edge;
}

void detector_hand_in(struct detector *detector) {
    if (detector->by_edges)
        stages_release(&detector->steps.stages, RELEASE_ALL);
}

void detector_finish(struct detector *detector) {
    detector->last_ns = 0;
    if (!detector->by_edges)
        settle(detector, URGENCY_END, FOREVER_NS);
    stages_release(&detector->steps.stages, RELEASE_ALL);
}
