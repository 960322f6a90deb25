#include "trace/model/selection.h"

#include "trace/model/timeline.h"

// Filters that repeat can keep missing each other; past this many turns they are taken to meet.
enum { SEARCH_TURNS = 1 << 20 };

static bool by_steps(const struct selection *selection) {
    return selection->filter && selection->filter->steps.count;
}

static bool by_time(const struct selection *selection) {
    return selection->filter && selection->filter->time.count;
}

static bool by_windows(const struct selection *selection) {
    return selection->filter && selection->filter->windows.count;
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

static void find_step_times(struct selection *selection, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct timeline *steps = timeline_open(trace, KIND(STEP), &everything);
    for (const struct event *event; (event = timeline_next(steps));) {
        const struct record_step *step = &event->record.step;
        if (event->timing == TIMING_GOOD && spans_contain(&selection->filter->steps, step->number))
            add_step_time(&selection->step_times, step->start_ns,
                          step->start_ns + step->duration_ns);
    }
    timeline_close(steps);
}

static bool has_regions(const struct catalog *catalog) {
    struct text capture = catalog_meta(catalog, "capture");
    if (!text_is(capture, "auto") && !text_is(capture, "all"))
        return false;
    for (size_t i = 0; i < catalog->windows.count; i++)
        if (catalog->windows.items[i].cause == WINDOW_PROFILER_API)
            return true;
    return false;
}

void selection_init(struct selection *selection, struct trace *trace, const struct filter *filter) {
    *selection = selection_between(trace, 0, FOREVER);
    selection->filter = filter;
    selection->regions_only = !by_windows(selection) && has_regions(&trace->catalog);
    if (by_time(selection) && !trace->catalog.start_ns.known)
        selection->to_ns = 0;
    if (by_steps(selection))
        find_step_times(selection, trace);
}

void selection_free(struct selection *selection) {
    free(selection->step_times.items);
}

bool selection_narrows(const struct selection *selection) {
    return by_steps(selection) || by_time(selection) || by_windows(selection) ||
           selection->from_ns > 0 || selection->to_ns < FOREVER;
}

bool selection_shows(const struct selection *selection, const struct window *window) {
    if (by_windows(selection))
        return spans_contain(&selection->filter->windows, window->number);
    return !selection->regions_only || window->cause == WINDOW_PROFILER_API;
}

size_t window_after(const struct catalog *catalog, uint64_t time_ns) {
    size_t low = 0, high = catalog->windows.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (catalog->windows.items[middle].end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The first stretch of selected steps that ends after `time_ns`, or NULL.
static const struct pair *steps_after(const struct selection *selection, uint64_t time_ns) {
    const pair_list *times = &selection->step_times;
    size_t at = pairs_search(times, time_ns);
    if (at && times->items[at - 1].value > time_ns)
        at--;
    return at < times->count ? &times->items[at] : NULL;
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

uint32_t selection_window_in(const struct selection *selection, uint64_t from_ns, uint64_t to_ns) {
    const struct catalog *catalog = &selection->trace->catalog;
    for (size_t i = window_after(catalog, from_ns); i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        uint64_t end_ns = lesser(to_ns, window->end_ns);
        if (window->start_ns >= to_ns)
            break;
        if (selection_shows(selection, window) &&
            first_held(selection, greater(from_ns, window->start_ns), end_ns) < end_ns)
            return (uint32_t)i;
    }
    return NO_WINDOW;
}

bool selection_meets(const struct selection *selection, uint64_t from_ns, uint64_t to_ns) {
    if (by_windows(selection))
        return selection_window_in(selection, from_ns, to_ns) != NO_WINDOW;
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

bool selection_splits(const struct selection *selection, const struct window *window) {
    uint64_t end_ns = window->end_ns, time_ns = first_held(selection, window->start_ns, end_ns);
    for (unsigned turn = 0; turn < SEARCH_TURNS && time_ns < end_ns; turn++) {
        if (!selection_holds(selection, time_ns))
            return first_held(selection, time_ns, end_ns) < end_ns;
        time_ns = next_edge(selection, time_ns);
    }
    return false;
}
