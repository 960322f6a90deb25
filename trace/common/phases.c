#include "trace/common/phases.h"

#include "trace/common/phases_cuts.h"

#include <string.h>

#define BIT(number) (1U << (number))

enum { TURNS_KEPT = 16 };

// An update, and when the job went on to something else.
struct turn {
    uint64_t update_ns, next_ns;
};

struct splitter {
    uint64_t last_ns;
    struct levels latest;
    uint32_t depths[STEP_PHASE_REST]; // how often the framework is in each phase
    enum step_phase guess;
    bool trains;
    struct turn turns[TURNS_KEPT];
    uint64_t turn_count, update_ns;
    struct phase_stretch last_step;
    size_t last_frees[EVENT_SYNC + 1]; // after the last step that ended with each kind of call
    struct cuts cuts;
    struct marks marks;
};

size_t phases_bytes(void) {
    return sizeof(struct splitter);
}

bool phases_is_autograd_thread(const char *name, size_t size) {
    static const char prefix[] = "pt_autograd_";
    return size >= strlen(prefix) && memcmp(name, prefix, strlen(prefix)) == 0;
}

static uint64_t greater(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static unsigned told_phases(const uint32_t depths[STEP_PHASE_REST]) {
    unsigned told = 0;
    for (enum step_phase phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_REST; phase++)
        told |= depths[phase] ? BIT(phase) : 0;
    return told;
}

static enum step_phase guess_of(const struct mark *mark, enum step_phase before) {
    if (mark->kind == EVENT_PHASE && !mark->amount && mark->told == BIT(STEP_PHASE_OPTIMIZER))
        return STEP_PHASE_REST;
    if (mark->by_autograd || mark_is_told(mark, STEP_PHASE_BACKWARD))
        return STEP_PHASE_BACKWARD;
    if (mark->told)
        return mark_is_told(mark, STEP_PHASE_FORWARD) ? STEP_PHASE_FORWARD : STEP_PHASE_OPTIMIZER;
    if (mark->kind == EVENT_COPY_TO_DEVICE && before != STEP_PHASE_FORWARD)
        return STEP_PHASE_REST;
    if (!mark_is_launch(mark))
        return before;
    if (mark->traits & TRAIT_UPDATE)
        return STEP_PHASE_OPTIMIZER;
    if (!(mark->traits & TRAIT_LIGHT))
        return STEP_PHASE_FORWARD;
    return before == STEP_PHASE_BACKWARD ? STEP_PHASE_OPTIMIZER : before;
}

static void note_turn(struct splitter *splitter, const struct mark *mark) {
    if (mark_is_launch(mark) && mark->guess == STEP_PHASE_OPTIMIZER &&
        (mark->told || mark->traits & TRAIT_UPDATE)) {
        splitter->update_ns = mark->time_ns;
    } else if (splitter->update_ns && mark->guess != STEP_PHASE_OPTIMIZER) {
        splitter->turns[splitter->turn_count++ % TURNS_KEPT] =
            (struct turn){splitter->update_ns, mark->time_ns};
        splitter->update_ns = 0;
    }
}

static void add(struct splitter *splitter, struct mark mark) {
    mark.time_ns = splitter->last_ns = greater(mark.time_ns, splitter->last_ns);
    mark.told |= told_phases(splitter->depths);
    mark.guess = splitter->guess = guess_of(&mark, splitter->guess);
    splitter->trains |= mark.guess == STEP_PHASE_BACKWARD || mark.told;
    note_turn(splitter, &mark);
    levels_apply(&splitter->latest, &mark);
    marks_add(&splitter->marks, mark);
}

static void add_level(struct splitter *splitter, struct mark mark, enum gauge gauge) {
    mark.rises = mark.amount > splitter->latest.bytes[gauge];
    add(splitter, mark);
}

static void add_tensors(struct splitter *splitter, struct mark mark, uint64_t reserved_bytes) {
    const struct levels *latest = &splitter->latest;
    if (reserved_bytes != latest->bytes[GAUGE_RESERVED] || latest->stale & BIT(GAUGE_RESERVED)) {
        struct mark reserved = mark;
        reserved.kind = MARK_RESERVED;
        reserved.amount = reserved_bytes;
        add_level(splitter, reserved, GAUGE_RESERVED);
    }
    add_level(splitter, mark, GAUGE_ALLOCATED);
}

// Only the host's level as a step ends is wanted, and no step ends between two of these.
static void add_host_level(struct splitter *splitter, struct mark mark) {
    struct marks *marks = &splitter->marks;
    marks->end -= marks->end > marks->first && marks->items[marks->end - 1].kind == mark.kind;
    add(splitter, mark);
}

// While events are being lost, an entry may never get its exit.
static void add_phase(struct splitter *splitter, struct mark mark, uint32_t phase) {
    const struct levels *latest = &splitter->latest;
    if (phase == STEP_PHASE_NONE || phase >= STEP_PHASE_REST ||
        (latest->stale & BIT(GAUGE_CALLS) && mark.time_ns <= latest->lost_until_ns))
        return;
    uint32_t *depth = &splitter->depths[phase];
    *depth = mark.amount ? *depth + 1 : *depth - (*depth > 0);
    mark.traits = (uint16_t)phase;
    mark.told = BIT(phase);
    add(splitter, mark);
}

void phases_feed(struct splitter *splitter, const struct step_event *event) {
    struct mark mark = {.time_ns = event->time_ns,
                        .amount = event->kind <= EVENT_SYNC ? event->span_ns : event->amount,
                        .thread = event->thread,
                        .traits = event->kind == EVENT_GRAPH    ? TRAIT_MODEL
                                  : event->kind == EVENT_LAUNCH ? event->traits
                                                                : 0,
                        .kind = event->kind,
                        .by_autograd = event->by_autograd};
    if (event->kind == EVENT_TENSORS)
        add_tensors(splitter, mark, event->span_ns);
    else if (event->kind == EVENT_MEMORY)
        add_level(splitter, mark, GAUGE_LIVE);
    else if (event->kind == EVENT_HOST_TENSORS)
        add_host_level(splitter, mark);
    else if (event->kind == EVENT_PHASE)
        add_phase(splitter, mark, event->identity);
    else
        add(splitter, mark);
}

void phases_lose(struct splitter *splitter, unsigned kinds, uint64_t until_ns) {
    unsigned gauges =
        (kinds & BIT(EVENT_TENSORS) ? BIT(GAUGE_ALLOCATED) | BIT(GAUGE_RESERVED) : 0) |
        (kinds & BIT(EVENT_HOST_TENSORS) ? BIT(GAUGE_HOST) : 0) |
        (kinds & BIT(EVENT_MEMORY) ? BIT(GAUGE_LIVE) : 0) |
        (kinds & ~(BIT(EVENT_TENSORS) | BIT(EVENT_HOST_TENSORS)) ? BIT(GAUGE_CALLS) : 0);
    if (gauges & BIT(GAUGE_CALLS))
        memset(splitter->depths, 0, sizeof splitter->depths);
    add(splitter, (struct mark){.time_ns = splitter->last_ns + 1,
                                .amount = greater(until_ns, splitter->latest.lost_until_ns),
                                .traits = (uint16_t)gauges,
                                .kind = MARK_LOSS});
}

// The levels over some marks.
struct course {
    uint64_t peaks_bytes[GAUGES];
    uint32_t allocations;
    unsigned stale; // the gauges that were so at any point
    bool miscounted;
};

static struct course follow(struct marks *marks, size_t to) {
    struct levels *levels = &marks->earlier;
    struct course course = {.stale = levels->stale};
    memcpy(course.peaks_bytes, levels->bytes, sizeof levels->bytes);
    while (marks->first < to) {
        const struct mark *mark = &marks->items[marks->first];
        if (mark->kind == EVENT_MEMORY) {
            course.allocations += mark->rises;
            course.miscounted |= levels->stale & BIT(GAUGE_LIVE);
        }
        enum gauge gauge = marks_drop_first(marks);
        course.peaks_bytes[gauge] = greater(course.peaks_bytes[gauge], levels->bytes[gauge]);
        course.stale |= levels->stale;
    }
    return course;
}

static void join(struct course *into, const struct course *from) {
    for (size_t gauge = 0; gauge < GAUGES; gauge++)
        into->peaks_bytes[gauge] = greater(into->peaks_bytes[gauge], from->peaks_bytes[gauge]);
    into->allocations += from->allocations;
    into->stale |= from->stale;
    into->miscounted |= from->miscounted;
}

static void set_sizes(struct split *split, const struct levels *end, const struct course *whole,
                      const struct course phases[STEP_PHASE_LIMIT]) {
    bool framework = (end->seen | whole->stale) & BIT(GAUGE_ALLOCATED);
    enum gauge allocated = framework ? GAUGE_ALLOCATED : GAUGE_LIVE;
    split->knows_host = end->seen & ~end->stale & BIT(GAUGE_HOST);
    split->host_bytes = split->knows_host ? end->bytes[GAUGE_HOST] : 0;
    split->knows_allocations = !whole->miscounted && !(whole->stale & BIT(GAUGE_CALLS));
    split->allocations = split->knows_allocations ? whole->allocations : 0;
    if (whole->stale & BIT(allocated))
        return;
    split->sizes = framework ? SIZES_OF_FRAMEWORK : SIZES_OF_CUDA;
    split->peak_allocated_bytes = whole->peaks_bytes[allocated];
    split->peak_reserved_bytes = whole->peaks_bytes[framework ? GAUGE_RESERVED : GAUGE_LIVE];
    split->allocated_bytes = end->bytes[allocated];
    for (size_t phase = STEP_PHASE_FORWARD; split->source && phase < STEP_PHASE_LIMIT; phase++)
        split->peaks_bytes[phase] = phases[phase].peaks_bytes[allocated];
}

static void set_times(struct split *split, const struct cuts *cuts) {
    split->stretches = cuts->stretches;
    split->stretch_count = cuts->count;
    for (const struct phase_stretch *at = cuts->stretches; at < cuts->stretches + cuts->count; at++)
        split->times_ns[at->phase] += at->end_ns - at->start_ns;
}

static bool is_free(const struct mark *mark) {
    return mark->kind == EVENT_TENSORS && !mark->rises;
}

static bool is_aftermath(const struct mark *mark) {
    return is_free(mark) || mark->kind == EVENT_PHASE || mark->kind == EVENT_HOST_TENSORS;
}

static bool work_follows(const struct mark *mark, const struct mark *limit) {
    while (mark < limit && !mark_is_launch(mark) && !mark->rises)
        mark++;
    return mark < limit;
}

// A step that ends with a call has yet to free that call's temporaries, or its gradients. Frees
// that no work follows may run on into the job's exit, so no more count than after the last such
// call.
static void take_last_frees(struct splitter *splitter, const struct mark *call,
                            struct split *split) {
    struct marks *marks = &splitter->marks;
    const struct mark *end = call + 1, *limit = marks->items + marks->end;
    while (end < limit && is_aftermath(end))
        end++;
    if (end < limit && end->kind == MARK_LOSS)
        return;
    size_t *usual = &splitter->last_frees[call->kind], count = 0;
    bool goes_on = work_follows(end, limit);
    for (const struct mark *mark = call + 1; mark < end && (goes_on || count < *usual); mark++) {
        count += is_free(mark);
        split->allocated_bytes = is_free(mark) ? mark->amount : split->allocated_bytes;
    }
    *usual = count;
    for (; count && is_free(&marks->items[marks->first]); count--)
        marks_drop_first(marks);
    marks->dropped_ns = call->time_ns;
}

// Uses up the step's marks.
static struct split split_marks(struct splitter *splitter, size_t count) {
    struct marks *marks = &splitter->marks;
    struct cuts *cuts = &splitter->cuts;
    size_t first = marks->first;
    struct split split = {.source =
                              cuts_find(cuts, marks->items + first, count, splitter->last_step)};
    struct course whole = follow(marks, first + (cuts->count ? 0 : count));
    struct course phases[STEP_PHASE_LIMIT] = {0};
    for (size_t i = 0; i < cuts->count; i++) {
        struct course part =
            follow(marks, first + (i + 1 < cuts->count ? cuts->places[i + 1] : count));
        join(&phases[cuts->stretches[i].phase], &part);
        join(&whole, &part);
    }
    if (whole.stale & BIT(GAUGE_CALLS))
        split.source = PHASES_UNKNOWN;
    if (split.source)
        set_times(&split, cuts);
    set_sizes(&split, &marks->earlier, &whole, phases);
    if (split.sizes == SIZES_OF_FRAMEWORK && count &&
        mark_is_call(&marks->items[first + count - 1]))
        take_last_frees(splitter, &marks->items[first + count - 1], &split);
    return split;
}

static bool is_clean_edge(const struct marks *marks, size_t place) {
    return place == marks->end || !marks->items[place].thinned;
}

struct split phases_split(struct splitter *splitter, uint64_t start_ns, uint64_t end_ns) {
    struct marks *marks = &splitter->marks;
    splitter->last_step = (struct phase_stretch){.start_ns = start_ns, .end_ns = end_ns};
    bool is_kept = marks->dropped_ns <= start_ns;
    marks_drop_to(marks, marks_after(marks, start_ns));
    size_t end = marks_after(marks, end_ns);
    if (is_kept && is_clean_edge(marks, marks->first) && is_clean_edge(marks, end))
        return split_marks(splitter, end - marks->first);
    marks_drop_to(marks, end);
    return (struct split){0};
}

// Steps are taken to have as many updates as the last one had.
static uint64_t steps_between(const struct splitter *splitter, uint64_t time_ns) {
    uint64_t in_last = 0, since = 0;
    for (const struct turn *turn = splitter->turns; turn < splitter->turns + TURNS_KEPT; turn++) {
        if (turn->update_ns > splitter->last_step.end_ns)
            since += turn->next_ns <= time_ns;
        else
            in_last += turn->update_ns > splitter->last_step.start_ns;
    }
    return since / greater(in_last, 1);
}

struct guess phases_guess(const struct splitter *splitter, uint64_t time_ns) {
    const struct marks *marks = &splitter->marks;
    size_t after = marks_after(marks, time_ns);
    if (!splitter->trains || time_ns < marks->dropped_ns)
        return (struct guess){0};
    return (struct guess){after > marks->first ? marks->items[after - 1].guess : STEP_PHASE_REST,
                          steps_between(splitter, time_ns)};
}
