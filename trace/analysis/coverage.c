#include "trace/analysis/coverage.h"

static uint64_t last_moment_ns(const struct trace *trace) {
    return trace->health.ended ? trace->health.end.time_ns : trace->last_ns.value;
}

struct maybe coverage_life_ns(const struct trace *trace) {
    struct maybe start_ns = trace->catalog.start_ns;
    return known_if(start_ns.known && (trace->health.ended || trace->last_ns.known),
                    floored_difference(last_moment_ns(trace), start_ns.value));
}

bool coverage_includes(const struct selection *selection, const struct window *window) {
    return selection_shows(selection, window) &&
           (!selection_narrows(selection) ||
            selection_meets(selection, window->start_ns, window->end_ns));
}

bool coverage_has_gpu(const struct catalog *catalog, const struct window *window) {
    return !(window->flags & WINDOW_NO_GPU) && catalog->settings.record & RECORDS_GPU;
}

struct coverage coverage_of(const struct selection *selection) {
    const struct catalog *catalog = &selection->trace->catalog;
    struct coverage coverage = {0};
    for (size_t i = 0; i < catalog->windows.count; i++) {
        const struct window *window = &catalog->windows.items[i];
        if (!coverage_includes(selection, window))
            continue;
        uint64_t end_ns =
            window->end_ns == FOREVER ? last_moment_ns(selection->trace) : window->end_ns;
        coverage.windows++;
        coverage.windows_ns += floored_difference(end_ns, window->start_ns);
        coverage.causes |= UINT32_C(1) << lesser(window->cause, 31);
        coverage.without_gpu += !coverage_has_gpu(catalog, window);
        coverage.late += (window->flags & WINDOW_LATE) != 0;
        coverage.undrained += (window->flags & WINDOW_UNDRAINED) != 0;
        coverage.split = coverage.split || selection_splits(selection, window);
    }
    coverage.gpu = coverage.windows > coverage.without_gpu;
    coverage.calls = coverage.windows && catalog->settings.record & RECORDS_API;
    coverage.ranges = coverage.windows && catalog->settings.record & RECORDS_NVTX;
    return coverage;
}
