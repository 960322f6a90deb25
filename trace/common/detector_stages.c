#include "trace/common/detector_stages.h"

enum {
    STEADY_STEPS = 3, // after a fall in size, so many alike are a run of decoding
    FIRST_STEPS = 8,  // what may be a language model is given so many steps to show stages
    PREFILL_RUN = 16, // a longer run of equal steps is not taken for chunks of a prompt
    MARK_TRAITS = TRAIT_PREFILL | TRAIT_DECODE | TRAIT_PREFILL_RULE | TRAIT_DECODE_RULE,
};

static struct queued_step *queued(struct stages *stages, uint64_t index) {
    return &stages->queue[index % STAGES_QUEUE];
}

static bool has_rule(const struct stages *stages, enum stage stage) {
    return stages->settings->stage_on[stage].kind != STAGE_ON_AUTO;
}

static bool matches_rule(const struct stages *stages, const struct queued_step *step,
                         enum stage stage) {
    if (stages->settings->stage_on[stage].kind == STAGE_ON_GRAPH)
        return step->traits & TRAIT_REPLAY;
    return step->traits & (stage == STAGE_PREFILL ? TRAIT_PREFILL_RULE : TRAIT_DECODE_RULE);
}

// Prefill comes first, since a mixed batch counts as that.
static enum stage declared(const struct stages *stages, const struct queued_step *step) {
    if (matches_rule(stages, step, STAGE_PREFILL))
        return STAGE_PREFILL;
    if (matches_rule(stages, step, STAGE_DECODE))
        return STAGE_DECODE;
    if (step->step.stage || !stages->marked)
        return step->step.stage;
    return step->traits & TRAIT_PREFILL  ? STAGE_PREFILL
           : step->traits & TRAIT_DECODE ? STAGE_DECODE
                                         : STAGE_NONE;
}

static bool is_sure_at_once(const struct stages *stages, const struct queued_step *step) {
    return stages->last != STAGE_PREFILL || step->growth == GROWTH_UP ||
           step->growth == GROWTH_NONE || step->traits & TRAIT_REPLAY || stages->decodes_by_graph;
}

static bool has_fallen(const struct queued_step *step) {
    return step->growth == GROWTH_DOWN || step->growth == GROWTH_FAR_DOWN;
}

// Decoding never grows much unless a prefill comes between. After a prefill, a smaller step is
// decoding if the next is like it, and another prefill if the next is smaller again.
static enum stage by_evidence(const struct stages *stages, const struct queued_step *step,
                              const struct queued_step *next) {
    bool next_falls = next && has_fallen(next);
    if (step->growth == GROWTH_UP)
        return STAGE_PREFILL;
    if (step->growth == GROWTH_UNKNOWN)
        return next_falls ? STAGE_PREFILL : STAGE_UNKNOWN;
    if (step->growth == GROWTH_TO_GRAPH ||
        (stages->decodes_by_graph && step->traits & TRAIT_REPLAY))
        return step->growth == GROWTH_TO_GRAPH ? STAGE_DECODE : stages->last;
    if (step->growth == GROWTH_NONE && stages->last == STAGE_UNKNOWN && stages->last_fell)
        return STAGE_DECODE;
    if (step->growth == GROWTH_NONE)
        return stages->last == STAGE_PREFILL && stages->last_run >= PREFILL_RUN ? STAGE_UNKNOWN
                                                                                : stages->last;
    if (stages->last == STAGE_DECODE)
        return STAGE_DECODE;
    if (stages->decodes_by_graph || next_falls)
        return STAGE_PREFILL;
    bool settles = next && (next->growth == GROWTH_NONE ||
                            (next->growth == GROWTH_TO_GRAPH && next->traits & TRAIT_SETUP));
    return settles ? STAGE_DECODE : STAGE_UNKNOWN;
}

static enum stage stage_of(struct stages *stages, const struct queued_step *step,
                           const struct queued_step *next) {
    enum stage seen = by_evidence(stages, step, next), told = declared(stages, step);
    if (step->growth == GROWTH_UNKNOWN && next && next->growth == GROWTH_TO_GRAPH)
        seen = STAGE_PREFILL;
    stages->last_run = seen == stages->last ? stages->last_run + 1 : 0;
    stages->last_fell = has_fallen(step);
    stages->last = seen ? seen : STAGE_UNKNOWN;
    stages->decodes_by_graph |= step->growth == GROWTH_TO_GRAPH;
    if (told)
        return told;
    if (stages->staged && !stages->training && !stages->marked)
        return has_rule(stages, stages->last) ? STAGE_UNKNOWN : stages->last;
    return stages->marked || has_rule(stages, STAGE_PREFILL) || has_rule(stages, STAGE_DECODE)
               ? STAGE_UNKNOWN
               : STAGE_NONE;
}

static void give(struct stages *stages) {
    struct queued_step *step = queued(stages, stages->given++);
    const struct queued_step *next =
        stages->given < stages->added ? queued(stages, stages->given) : NULL;
    step->step.stage = stage_of(stages, step, next);
    stages->handle(stages->context, &step->step);
}

static bool may_generate(const struct stages *stages) {
    const struct stage_window *asked = stages->settings->stages;
    return stages->traits & (TRAIT_SAMPLING | TRAIT_ATTENTION) || asked[STAGE_PREFILL].count ||
           asked[STAGE_DECODE].count;
}

// Generation is a large step and then a run of small ones. So is any job's warm-up before it
// replays a graph, so that counts only once tokens are sampled, or when it comes again.
static void weigh_stages(struct stages *stages, const struct queued_step *step) {
    bool steady = step->growth == GROWTH_NONE;
    bool to_graph = step->growth == GROWTH_TO_GRAPH;
    stages->steady += steady;
    if (step->growth == GROWTH_FAR_DOWN || (to_graph && !(step->traits & TRAIT_SETUP)))
        stages->since_fall = 1;
    else if (stages->since_fall)
        stages->since_fall = steady || to_graph ? stages->since_fall + 1 : 0;
    if (stages->since_fall < STEADY_STEPS)
        return;
    stages->since_fall = 0;
    stages->falls++;
    bool mostly_steady = stages->steady * 2 >= stages->added;
    stages->staged |= mostly_steady && (stages->falls > 1 || may_generate(stages));
}

void stages_add(struct stages *stages, const struct queued_step *step) {
    if (stages->added - stages->given == STAGES_QUEUE)
        give(stages);
    *queued(stages, stages->added++) = *step;
    stages->traits |= step->traits;
    stages->training |= step->step.source == SOURCE_OPTIMIZER || step->traits & TRAIT_BACKWARD;
    // Images and audio are decoded too.
    stages->marked |=
        step->traits & TRAIT_PREFILL || (step->traits & TRAIT_DECODE && step->traits & TRAIT_STEP);
    weigh_stages(stages, step);
}

void stages_mark(struct stages *stages, const struct entry *range) {
    stages->marked |= (range->traits & TRAIT_PREFILL) != 0;
    for (uint64_t i = stages->added; i > stages->given; i--) {
        struct queued_step *step = queued(stages, i - 1);
        if (step->last_launch_ns + range->amount <= range->time_ns)
            break;
        step->traits |= range->traits & MARK_TRAITS;
    }
}

static bool awaits_mark(const struct stages *stages) {
    const struct stage_rule *rules = stages->settings->stage_on;
    return stages->marked || rules[STAGE_PREFILL].kind == STAGE_ON_NVTX ||
           rules[STAGE_DECODE].kind == STAGE_ON_NVTX;
}

static bool can_give(struct stages *stages, enum release release) {
    const struct queued_step *step = queued(stages, stages->given);
    bool is_last = stages->given + 1 == stages->added;
    if (release == RELEASE_ALL || declared(stages, step))
        return true;
    if (awaits_mark(stages))
        return !is_last || release == RELEASE_IDLE;
    if (stages->training || (has_rule(stages, STAGE_PREFILL) && has_rule(stages, STAGE_DECODE)))
        return true;
    if (!stages->staged)
        return !may_generate(stages) || stages->added >= FIRST_STEPS;
    return !is_last || is_sure_at_once(stages, step);
}

void stages_release(struct stages *stages, enum release release) {
    while (stages->given < stages->added && can_give(stages, release))
        give(stages);
}

void stages_take_back(struct stages *stages, struct found_step *into) {
    for (; stages->added > stages->given; stages->added--) {
        const struct found_step *step = &queued(stages, stages->added - 1)->step;
        into->number = step->number;
        into->start_ns = step->start_ns;
        into->launches += step->launches;
        into->sync_ns += step->sync_ns;
        if (step->peak_bytes > into->peak_bytes)
            into->peak_bytes = step->peak_bytes;
    }
}
