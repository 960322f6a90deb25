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

static bool had_cupti(const struct catalog *catalog, const struct window *window) {
    ARRAY_EACH (const struct piece, piece, window->pieces, window->count)
        if (!(piece->flags & WINDOW_NO_GPU) &&
            !times_cover(&catalog->windows.gaps, piece->start_ns, piece->end_ns))
            return true;
    return false;
}

// Each segment begins by reading the clock, and work from before that may be in the one before it.
static bool is_before_segments(const struct trace *trace, uint64_t time_ns) {
    return trace->health.dropped_segments && time_ns < trace->catalog.clock.time_ns;
}

bool coverage_is_dropped(const struct trace *trace, const struct window *window) {
    return !is_empty(window) && is_before_segments(trace, window->whole.start_ns);
}

bool coverage_vouches_for_gpu(const struct trace *trace, const struct window *window) {
    bool doubtful = window->whole.flags & (WINDOW_LATE | WINDOW_UNDRAINED) ||
                    coverage_is_dropped(trace, window);
    return had_cupti(&trace->catalog, window) && (is_empty(window) || !doubtful);
}

bool coverage_has_kernels(const struct trace *trace, uint64_t from_ns, uint64_t to_ns) {
    const struct windows *windows = &trace->catalog.windows;
    return !is_before_segments(trace, from_ns) &&
           times_cover(&windows->gpu_times, from_ns, from_ns) &&
           !times_meet(&windows->gaps, from_ns, to_ns);
}

static void add_window(struct coverage *coverage, const struct trace *trace,
                       const struct window *window) {
    unsigned flags = window->whole.flags;
    bool dropped = coverage_is_dropped(trace, window);
    coverage->windows++;
    coverage->causes |= UINT32_C(1) << lesser(window->whole.cause, 31);
    coverage->without_gpu += !had_cupti(&trace->catalog, window);
    coverage->late += (flags & WINDOW_LATE) != 0;
    coverage->undrained += (flags & WINDOW_UNDRAINED) != 0;
    coverage->yielded += (flags & WINDOW_YIELDED) != 0;
    coverage->lacking += (flags & (WINDOW_LATE | WINDOW_UNDRAINED | WINDOW_YIELDED)) != 0;
    coverage->dropped += dropped;
    coverage->gpu |= coverage_vouches_for_gpu(trace, window);
    coverage->calls |= !dropped && window->whole.record & RECORDS_API;
    coverage->ranges |= !dropped && window->whole.record & RECORDS_NVTX;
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
            add_window(&coverage, selection->trace, &window);
    for (size_t i = 0; i < stretches->count; i++)
        if (selection_meets(selection, stretches->items[i].key, stretches->items[i].value))
            add_stretch(&coverage, selection, stretches->items[i]);
    return coverage;
}
