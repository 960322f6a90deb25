#include "trace/analysis/coverage.h"

static uint64_t last_moment_ns(const struct trace *trace) {
    return trace->health.ended ? trace->health.end.time_ns : trace->last_ns.value;
}

struct maybe coverage_life_ns(const struct trace *trace) {
    struct maybe start_ns = trace->catalog.start_ns;
    return known_if(start_ns.known && (trace->health.ended || trace->last_ns.known),
                    floored_difference(last_moment_ns(trace), start_ns.value));
}

static bool holds_some(const struct selection *selection, const struct piece *piece) {
    return piece->start_ns < piece->end_ns &&
           selection_meets(selection, piece->start_ns, piece->end_ns);
}

static bool is_empty(const struct window *window) {
    return window->whole.start_ns == window->whole.end_ns;
}

// No step and no stretch holds the moment of an empty window.
static bool includes_empty(const struct selection *selection, const struct piece *whole) {
    const struct filter *filter = selection->filter;
    if (filter && filter->by_stage)
        return whole->stage == filter->stage;
    return selection_holds(selection, whole->start_ns);
}

bool coverage_includes(const struct selection *selection, const struct window *window) {
    if (!selection_shows(selection, window))
        return false;
    for (size_t i = 0; i < window->count; i++)
        if (holds_some(selection, &window->pieces[i]))
            return true;
    return is_empty(window) && includes_empty(selection, &window->whole);
}

bool coverage_has_gpu(const struct catalog *catalog, const struct window *window) {
    for (const struct piece *piece = window->pieces; piece < window->pieces + window->count;
         piece++)
        if (!(piece->flags & WINDOW_NO_GPU) &&
            !times_cover(&catalog->windows.gaps, piece->start_ns, piece->end_ns))
            return true;
    return false;
}

// Each segment begins by reading the clock, and work from before that may be in the one before it.
bool coverage_has_kernels(const struct trace *trace, uint64_t from_ns, uint64_t to_ns) {
    const struct catalog *catalog = &trace->catalog;
    if (trace->health.dropped_segments && from_ns < catalog->clock.time_ns)
        return false;
    return times_cover(&catalog->windows.gpu_times, from_ns, from_ns) &&
           !times_meet(&catalog->windows.gaps, from_ns, to_ns);
}

static void add_window(struct coverage *coverage, const struct catalog *catalog,
                       const struct window *window) {
    unsigned flags = window->whole.flags;
    coverage->windows++;
    coverage->causes |= UINT32_C(1) << lesser(window->whole.cause, 31);
    coverage->without_gpu += !coverage_has_gpu(catalog, window);
    coverage->late += (flags & WINDOW_LATE) != 0;
    coverage->undrained += (flags & WINDOW_UNDRAINED) != 0;
    coverage->yielded += (flags & WINDOW_YIELDED) != 0;
    coverage->calls |= (window->whole.record & RECORDS_API) != 0;
    coverage->ranges |= (window->whole.record & RECORDS_NVTX) != 0;
}

static void add_stretch(struct coverage *coverage, const struct selection *selection,
                        struct pair stretch) {
    const struct trace *trace = selection->trace;
    uint64_t end_ns = stretch.value == FOREVER ? last_moment_ns(trace) : stretch.value;
    coverage->windows_ns += floored_difference(end_ns, stretch.key);
    coverage->split = coverage->split || selection_splits(selection, stretch) ||
                      times_meet(&trace->catalog.windows.gaps, stretch.key, stretch.value);
}

struct coverage coverage_of(const struct selection *selection) {
    const struct catalog *catalog = &selection->trace->catalog;
    const pair_list *stretches = selection_stretches(selection);
    struct coverage coverage = {0};
    for (struct window window = {0}; windows_next(&catalog->windows, &window);)
        if (!is_empty(&window) && coverage_includes(selection, &window))
            add_window(&coverage, catalog, &window);
    for (size_t i = 0; i < stretches->count; i++)
        if (selection_meets(selection, stretches->items[i].key, stretches->items[i].value))
            add_stretch(&coverage, selection, stretches->items[i]);
    coverage.gpu = coverage.windows > coverage.without_gpu;
    return coverage;
}
