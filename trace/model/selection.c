#include "trace/model/selection.h"

#include "trace/model/timeline.h"

// Filters that repeat can keep missing each other; past this many turns they are taken to meet.
enum { SEARCH_TURNS = 1 << 20 };

bool filter_by_steps(const struct filter *filter) {
    return filter && (filter->steps.count || filter->by_stage || filter->step_bounds.value);
}

static bool by_steps(const struct selection *selection) {
    return filter_by_steps(selection->filter);
}

static bool by_time(const struct selection *selection) {
    return selection->filter && selection->filter->time.count;
}

static bool by_windows(const struct selection *selection) {
    return selection->filter && selection->filter->window;
}

struct selection selection_between(const struct trace *trace, uint64_t from_ns, uint64_t to_ns) {
    return (struct selection){.trace = trace, .from_ns = from_ns, .to_ns = to_ns};
}

static void add_step_time(pair_list *times, uint64_t start_ns, uint64_t end_ns) {
    size_t last = times->count - 1;
    if (times->count && start_ns <= times->items[last].value)
        times->items[last].value = greater(times->items[last].value, end_ns);
    else if (start_ns < end_ns)
        *LIST_ADD(*times) = (struct pair){start_ns, end_ns};
}

static bool takes_step(const struct filter *filter, const struct record_step *step) {
    struct pair bounds = filter->step_bounds;
    return (!bounds.value || (step->number >= bounds.key && step->number < bounds.value)) &&
           (!filter->steps.count || spans_contain(&filter->steps, step->number)) &&
           (!filter->by_stage || lesser(step->stage, STAGE_UNKNOWN) == filter->stage);
}

static void find_step_times(struct selection *selection, struct trace *trace, bool joins) {
    const struct filter *filter = selection->filter;
    bool takes_gaps =
        !filter->steps.count && !filter->step_bounds.value && filter->stage == STAGE_NONE;
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct timeline *steps = timeline_open(trace, KIND(STEP), &everything);
    uint64_t reached_ns = 0;
    struct maybe taken = {0}; // the previous step
    for (const struct event *event; (event = timeline_next(steps));) {
        const struct record_step *step = &event->record.step;
        if (event->timing != TIMING_GOOD)
            continue;
        bool takes = takes_step(filter, step);
        if (takes_gaps || (joins && takes && taken.known && step->number == taken.value + 1))
            add_step_time(&selection->step_times, reached_ns, step->start_ns);
        reached_ns = step->start_ns + step->duration_ns;
        taken = known_if(takes, step->number);
        if (takes)
            add_step_time(&selection->step_times, step->start_ns, reached_ns);
    }
    if (takes_gaps)
        add_step_time(&selection->step_times, reached_ns, FOREVER);
    timeline_close(steps);
}

static bool has_regions(const struct catalog *catalog) {
    struct text capture = catalog_meta(catalog, "capture");
    if (!text_is(capture, "auto") && !text_is(capture, "all"))
        return false;
    for (size_t i = 0; i < catalog->windows.pieces.count; i++)
        if (catalog->windows.pieces.items[i].cause == WINDOW_PROFILER_API)
            return true;
    return false;
}

static bool has_number(const struct windows *windows, const struct spans *numbers) {
    for (size_t i = 0; i < windows->pieces.count; i++)
        if (spans_contain(numbers, windows->pieces.items[i].number))
            return true;
    return false;
}

static bool hides_windows(const struct selection *selection) {
    return by_windows(selection) || selection->regions_only;
}

static void find_stretches(struct selection *selection) {
    for (struct window window = {0}; windows_next(&selection->trace->catalog.windows, &window);) {
        size_t count = selection_shows(selection, &window) ? window.count : 0;
        ARRAY_EACH (const struct piece, piece, window.pieces, count)
            *LIST_ADD(selection->own_stretches) = (struct pair){piece->start_ns, piece->end_ns};
    }
    times_tidy(&selection->own_stretches);
}

static void skip_steps(struct selection *selection, struct trace *trace) {
    struct timeline *steps = timeline_open(trace, KIND(STEP), selection);
    uint64_t from_ns = 0;
    for (const struct event *event;
         selection->skipped < selection->filter->skip && (event = timeline_next(steps));) {
        const struct record_step *step = &event->record.step;
        if (event->timing != TIMING_GOOD || !(step->flags & STEP_TRACED) ||
            selection_stretch_in(selection, step->start_ns, step->start_ns + 1) == NO_STRETCH)
            continue;
        selection->skipped++;
        from_ns = step->start_ns + step->duration_ns;
    }
    timeline_close(steps);
    selection->from_ns = from_ns;
}

void selection_init(struct selection *selection, struct trace *trace, const struct filter *filter) {
    *selection = selection_between(trace, 0, FOREVER);
    selection->filter = filter;
    selection->regions_only = !by_windows(selection) && has_regions(&trace->catalog);
    selection->by_label =
        by_windows(selection) && !has_number(&trace->catalog.windows, &filter->windows);
    if (by_time(selection) && !trace->catalog.start_ns.known)
        selection->to_ns = 0;
    if (filter && filter->since_ns)
        selection->from_ns = capped_sum(trace->catalog.start_ns.value, filter->since_ns);
    if (hides_windows(selection))
        find_stretches(selection);
    if (by_steps(selection))
        find_step_times(selection, trace, false);
    if (filter && filter->skip)
        skip_steps(selection, trace);
}

struct selection selection_joining_steps(const struct selection *selection, struct trace *trace) {
    struct selection joined = *selection;
    joined.step_times = (pair_list){0};
    if (by_steps(selection))
        find_step_times(&joined, trace, true);
    return joined;
}

void selection_free(struct selection *selection) {
    free(selection->step_times.items);
    free(selection->own_stretches.items);
}

bool selection_narrows(const struct selection *selection) {
    return by_steps(selection) || by_time(selection) || by_windows(selection) ||
           selection->from_ns > 0 || selection->to_ns < FOREVER;
}

bool selection_is_of_program(const struct selection *selection) {
    const struct health *health = &selection->trace->health;
    bool any = false;
    if (!by_windows(selection) || health->damaged_chunks || health->missing_chunks ||
        health->missing_segments)
        return false;
    for (struct window window = {0}; windows_next(&selection->trace->catalog.windows, &window);) {
        if (!selection_shows(selection, &window))
            continue;
        if (window.whole.cause != WINDOW_PROGRAM || !(window.whole.flags & WINDOW_SAVED))
            return false;
        any = true;
    }
    return any;
}

bool selection_shows(const struct selection *selection, const struct window *window) {
    const struct piece *whole = &window->whole;
    if (selection->by_label)
        return whole->label && text_is(windows_label(&selection->trace->catalog.windows, whole),
                                       selection->filter->window);
    if (by_windows(selection))
        return spans_contain(&selection->filter->windows, whole->number);
    bool automatic = whole->cause == WINDOW_AUTO || whole->cause == WINDOW_ALL;
    return !selection->regions_only || !automatic || whole->requested;
}

const pair_list *selection_stretches(const struct selection *selection) {
    return hides_windows(selection) ? &selection->own_stretches
                                    : &selection->trace->catalog.windows.times;
}

// The first run of selected steps that ends after `time_ns`, or NULL.
static const struct pair *steps_after(const struct selection *selection, uint64_t time_ns) {
    size_t at = times_after(&selection->step_times, time_ns);
    return at < selection->step_times.count ? &selection->step_times.items[at] : NULL;
}

// Moves a moment forward to what each of the time and step filters holds next.
static uint64_t advance(const struct selection *selection, uint64_t time_ns) {
    time_ns = greater(time_ns, selection->from_ns);
    if (by_time(selection)) {
        uint64_t origin_ns = selection->trace->catalog.start_ns.value;
        uint64_t since_ns = floored_difference(time_ns, origin_ns);
        time_ns = capped_sum(origin_ns, spans_next_inside(&selection->filter->time, since_ns));
    }
    if (by_steps(selection)) {
        const struct pair *steps = steps_after(selection, time_ns);
        time_ns = steps ? greater(time_ns, steps->key) : FOREVER;
    }
    return time_ns < selection->to_ns ? time_ns : FOREVER;
}

bool selection_holds(const struct selection *selection, uint64_t time_ns) {
    return time_ns != FOREVER && advance(selection, time_ns) == time_ns;
}

// The first held moment of [from_ns, to_ns), or something past it.
static uint64_t first_held(const struct selection *selection, uint64_t from_ns, uint64_t to_ns) {
    for (unsigned turn = 0; turn < SEARCH_TURNS && from_ns < to_ns; turn++) {
        uint64_t next_ns = advance(selection, from_ns);
        if (next_ns == from_ns)
            break;
        from_ns = next_ns;
    }
    return from_ns;
}

uint32_t selection_stretch_in(const struct selection *selection, uint64_t from_ns, uint64_t to_ns) {
    const pair_list *stretches = selection_stretches(selection);
    for (size_t i = times_after(stretches, from_ns); i < stretches->count; i++) {
        struct pair stretch = stretches->items[i];
        uint64_t end_ns = lesser(to_ns, stretch.value);
        if (stretch.key >= to_ns)
            break;
        if (first_held(selection, greater(from_ns, stretch.key), end_ns) < end_ns)
            return (uint32_t)i;
    }
    return NO_STRETCH;
}

bool selection_meets(const struct selection *selection, uint64_t from_ns, uint64_t to_ns) {
    if (by_windows(selection))
        return selection_stretch_in(selection, from_ns, to_ns) != NO_STRETCH;
    return first_held(selection, from_ns, to_ns) < to_ns;
}

// The next moment after a held one at which a filter may stop holding.
static uint64_t next_edge(const struct selection *selection, uint64_t time_ns) {
    uint64_t edge_ns = FOREVER, origin_ns = selection->trace->catalog.start_ns.value;
    if (by_time(selection))
        edge_ns =
            capped_sum(origin_ns, spans_next_edge(&selection->filter->time, time_ns - origin_ns));
    const struct pair *steps = steps_after(selection, time_ns);
    return steps ? lesser(edge_ns, steps->value) : edge_ns;
}

struct pair selection_next_time(const struct selection *selection, uint64_t time_ns) {
    uint32_t index = selection_stretch_in(selection, time_ns, FOREVER);
    if (index == NO_STRETCH)
        return (struct pair){FOREVER, FOREVER};
    struct pair stretch = selection_stretches(selection)->items[index];
    uint64_t from_ns = first_held(selection, greater(time_ns, stretch.key), stretch.value);
    uint64_t to_ns = lesser(lesser(stretch.value, selection->to_ns), next_edge(selection, from_ns));
    return (struct pair){from_ns, greater(to_ns, from_ns + 1)};
}

bool selection_splits(const struct selection *selection, struct pair stretch) {
    uint64_t end_ns = stretch.value, time_ns = first_held(selection, stretch.key, end_ns);
    for (unsigned turn = 0; turn < SEARCH_TURNS && time_ns < end_ns; turn++) {
        if (!selection_holds(selection, time_ns))
            return first_held(selection, time_ns, end_ns) < end_ns;
        time_ns = next_edge(selection, time_ns);
    }
    return false;
}
