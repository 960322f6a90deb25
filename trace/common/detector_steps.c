#include "trace/common/detector_steps.h"

enum { MARK_REACH = 16 };

// A range tells of a step only if it holds one of its launches; a mark does if it lies in it.
static void count_range(struct steps *steps, const struct entry *range) {
    if (!range->amount || steps->open.last_launch_ns + range->amount > range->time_ns)
        steps->open.traits |= range->traits;
}

static void count(struct steps *steps, const struct entry *entry) {
    struct queued_step *open = &steps->open;
    if (entry->kind == EVENT_RANGE) {
        count_range(steps, entry);
        stages_mark(&steps->stages, entry);
        return;
    }
    open->traits |= entry->traits;
    if (entry_is_launch(entry)) {
        open->step.launches++;
        open->last_launch_ns = entry->time_ns;
        if (!steps->stages.training)
            growth_add(&steps->growth, entry);
    } else if (entry->kind == EVENT_SYNC) {
        open->step.sync_ns += entry->amount;
    } else if (entry->kind == EVENT_MEMORY) {
        steps->live_bytes = entry->amount;
        if (entry->amount > open->step.peak_bytes)
            open->step.peak_bytes = entry->amount;
    } else if (entry->kind == EVENT_STAGE && entry->amount < STAGE_LIMIT) {
        steps->told = (enum stage)entry->amount;
    }
}

void steps_count_to(struct steps *steps, uint64_t place) {
    for (; steps->counted < place; steps->counted++)
        count(steps, history_at(&steps->history, steps->counted));
}

static void open_step(struct steps *steps, uint64_t number, uint64_t start_ns) {
    steps->done = steps->counted;
    steps->open = (struct queued_step){
        .step = {.number = number, .start_ns = start_ns, .peak_bytes = steps->live_bytes}};
}

// Just before the call began, but after whatever ended before it.
static uint64_t time_before(const struct history *history, uint64_t place, uint64_t floor_ns) {
    const struct entry *entry = history_at(history, place);
    uint64_t lead_ns = (uint64_t)entry->span_ns + 1;
    uint64_t time_ns = entry->time_ns > lead_ns ? entry->time_ns - lead_ns : 0;
    if (place > history_kept(history, 0) && history_at(history, place - 1)->time_ns > floor_ns)
        floor_ns = history_at(history, place - 1)->time_ns;
    return time_ns > floor_ns ? time_ns : floor_ns;
}

void steps_start_at(struct steps *steps, uint64_t place) {
    if (place < steps->counted || steps->resumed)
        return;
    steps_count_to(steps, place);
    growth_forget_step(&steps->growth);
    open_step(steps, steps->open.step.number,
              time_before(&steps->history, place, steps->open.step.start_ns));
}

// A range around a step ends just after it.
static void mark_from(struct steps *steps, uint64_t place) {
    const struct history *history = &steps->history;
    for (uint64_t at = place; at < history->end && at < place + MARK_REACH; at++) {
        const struct entry *entry = history_at(history, at);
        if (entry_is_launch(entry))
            return;
        if (entry->kind == EVENT_RANGE)
            stages_mark(&steps->stages, entry);
    }
}

void steps_end_at_time(struct steps *steps, uint64_t place, uint64_t end_ns,
                       enum step_source source) {
    steps_count_to(steps, place);
    struct queued_step *open = &steps->open;
    open->step.end_ns = end_ns > open->step.start_ns ? end_ns : open->step.start_ns;
    open->step.source = source;
    open->step.stage = steps->told;
    open->growth = growth_end_step(&steps->growth);
    stages_add(&steps->stages, open);
    mark_from(steps, place);
    steps->source = source;
    steps->traits = open->traits;
    steps->resumed = false;
    open_step(steps, open->step.number + 1, open->step.end_ns);
}

void steps_end_at(struct steps *steps, uint64_t place, enum step_source source) {
    steps_end_at_time(steps, place, history_at(&steps->history, place - 1)->time_ns, source);
}

void steps_skip(struct steps *steps, uint64_t now_ns) {
    steps_count_to(steps, steps->history.end);
    growth_forget_step(&steps->growth);
    open_step(steps, steps->open.step.number, now_ns);
}

void steps_take_back(struct steps *steps) {
    steps->resumed = steps->stages.given < steps->stages.added;
    stages_take_back(&steps->stages, &steps->open.step);
    steps->source = SOURCE_NONE;
}
