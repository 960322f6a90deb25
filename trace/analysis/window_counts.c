#include "trace/analysis/window_counts.h"

#include "trace/analysis/coverage.h"

static void add_edges(pair_list *edges, const struct window *window) {
    for (size_t i = 0; i < window->count; i++) {
        *LIST_ADD(*edges) = (struct pair){.key = window->pieces[i].start_ns};
        *LIST_ADD(*edges) = (struct pair){.key = window->pieces[i].end_ns};
    }
}

void window_counts_start(struct window_counts *counts, const struct selection *selection) {
    *counts = (struct window_counts){0};
    for (struct window window = {0}; windows_next(&selection->trace->catalog.windows, &window);)
        if (coverage_includes(selection, &window))
            add_edges(&counts->edges, &window);
    *LIST_ADD(counts->edges) = (struct pair){.key = FOREVER};
    pairs_sort_once(&counts->edges);
}

void window_counts_add(struct window_counts *counts, uint64_t time_ns) {
    const struct pair *edges = counts->edges.items;
    size_t at = counts->recent;
    if (time_ns >= edges[at].key || (at && time_ns < edges[at - 1].key))
        at = counts->recent = pairs_search(&counts->edges, capped_sum(time_ns, 1));
    counts->edges.items[at].value++;
}

void window_counts_finish(struct window_counts *counts) {
    for (size_t i = 1; i < counts->edges.count; i++)
        counts->edges.items[i].value += counts->edges.items[i - 1].value;
}

static uint64_t count_before(const struct window_counts *counts, uint64_t edge_ns) {
    return counts->edges.items[pairs_search(&counts->edges, edge_ns)].value;
}

uint64_t window_counts_of(const struct window_counts *counts, const struct window *window) {
    uint64_t count = 0;
    ARRAY_EACH (const struct piece, piece, window->pieces, window->count)
        count += count_before(counts, piece->end_ns) - count_before(counts, piece->start_ns);
    return count;
}

void window_counts_free(struct window_counts *counts) {
    free(counts->edges.items);
}
