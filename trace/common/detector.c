#include "trace/common/detector.h"

#include "trace/common/detector_traits.h"

struct detector {
    const struct settings *settings;
    step_handler *handle;
    void *context;
    struct found_step step;
    uint64_t live_bytes;
    unsigned traits;
    bool replayed;
    enum stage told;
};

size_t detector_bytes(void) {
    return sizeof(struct detector);
}

struct detector *detector_init(void *memory, const struct settings *settings, uint64_t start_ns,
                               step_handler *handle, void *context) {
    struct detector *detector = memory;
    *detector = (struct detector){
        .settings = settings, .handle = handle, .context = context, .step.start_ns = start_ns};
    return detector;
}

static enum stage stage_of(const struct detector *detector) {
    const struct stage_rule *rules = detector->settings->stage_on;
    if (detector->traits & TRAIT_PREFILL_RULE ||
        (detector->replayed && rules[STAGE_PREFILL].kind == STAGE_ON_GRAPH))
        return STAGE_PREFILL;
    if (detector->traits & TRAIT_DECODE_RULE ||
        (detector->replayed && rules[STAGE_DECODE].kind == STAGE_ON_GRAPH))
        return STAGE_DECODE;
    if (detector->told)
        return detector->told;
    return rules[STAGE_PREFILL].kind || rules[STAGE_DECODE].kind ? STAGE_UNKNOWN : STAGE_NONE;
}

static void end_step(struct detector *detector, const struct step_event *edge) {
    struct found_step *step = &detector->step;
    step->number = edge->amount;
    step->end_ns = edge->time_ns;
    step->source = edge->identity;
    step->stage = stage_of(detector);
    detector->handle(detector->context, step);
    *step = (struct found_step){.start_ns = edge->time_ns, .peak_bytes = detector->live_bytes};
    detector->traits = 0;
    detector->replayed = false;
}

void detector_feed(struct detector *detector, const struct step_event *event) {
    struct found_step *step = &detector->step;
    detector->traits |= event->traits;
    detector->replayed |= event->kind == EVENT_GRAPH;
    step->launches += event->kind == EVENT_LAUNCH || event->kind == EVENT_GRAPH;
    if (event->kind == EVENT_SYNC)
        step->sync_ns += event->span_ns;
    if (event->kind == EVENT_MEMORY)
        detector->live_bytes = event->amount;
    if (detector->live_bytes > step->peak_bytes)
        step->peak_bytes = detector->live_bytes;
    if (event->kind == EVENT_STAGE && event->amount < STAGE_LIMIT)
        detector->told = event->amount;
    if (event->kind == EVENT_EDGE)
        end_step(detector, event);
}

// A step ends only at an edge, so neither of these ends one.
void detector_idle(struct detector *detector, uint64_t now_ns) {
    (void)detector;
    (void)now_ns;
}

void detector_finish(struct detector *detector) {
    (void)detector;
}
