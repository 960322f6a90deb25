#include "trace/analysis/overview.h"

static void add_line(struct overview *overview, const struct selection *selection,
                     struct summary *summary) {
    const struct trace *trace = selection->trace;
    const struct totals *totals = &summary->totals;
    struct text host = catalog_meta(&trace->catalog, "host");
    struct process_line *line = LIST_ADD(overview->lines);
    *line = (struct process_line){
        .rank = trace->rank,
        .host = dictionary_keep_known(&overview->hosts, host),
        .complete = trace_is_complete(trace) ||
                    (selection_is_of_program(selection) && !trace->health.dropped_segments),
        .kernels = known_if(totals->has_gpu, totals->kernels.count),
        .busy_ns = known_if(totals_timed(totals), totals->busy_ns),
        .peak_bytes = summary->memory.peaks.of[LEVEL_ALLOCATED].bytes,
    };
    for (size_t i = 0; i < STEP_GROUPS; i++)
        line->step_ns[i] = distribution_spread(&summary->steps.groups[i].durations_ns).median;
    overview->incomplete += !line->complete;
}

static void add_catalog(struct overview *overview, const struct trace *trace) {
    const struct catalog *catalog = &trace->catalog;
    struct text command = catalog_meta(catalog, "command");
    if (!overview->command.data && command.data)
        overview->command = dictionary_keep(&overview->strings, command);
    if (trace->imported)
        dictionary_add(&overview->formats, text_of(trace->imported));
    for (size_t i = 0; i < catalog->devices.count; i++)
        dictionary_add(&overview->device_names, catalog->devices.items[i].name);
    for (size_t i = 0; i < catalog->notices.count; i++)
        if (catalog->notices.items[i].level != NOTICE_INFO)
            notes_add(&overview->warnings, trace->rank, catalog->notices.items[i].text);
    uint64_t wall_ns = catalog_wall_ns(catalog, catalog->start_ns.value);
    if (catalog->start_ns.known && catalog->clock.wall_ns &&
        (!overview->start_wall_ns.known || wall_ns < overview->start_wall_ns.value))
        overview->start_wall_ns = known(wall_ns);
    capped_add(&overview->lost, catalog_lost(catalog));
}

static void add_memory(struct overview *overview, const struct trace *trace,
                       const struct memory_use *memory) {
    const struct peak *peak = &memory->peaks.of[LEVEL_ALLOCATED];
    struct maybe highest = overview->memory.peaks.of[LEVEL_ALLOCATED].bytes;
    struct maybe start_ns = trace->catalog.start_ns;
    if (highest.known && peak->bytes.value <= highest.value)
        return;
    overview->memory = *memory;
    overview->memory_rank = trace->rank;
    overview->memory_since_ns = known_if(start_ns.known && peak->time_ns.known,
                                         floored_difference(peak->time_ns.value, start_ns.value));
}

static void add_failures(struct overview *overview, struct failures *failures) {
    overview->failed_processes += failures->count > 0;
    capped_add(&overview->retries, failures->retries);
    if (!failures_outrank(failures, &overview->failures))
        return;
    failures_free(&overview->failures);
    overview->failures = *failures;
    *failures = (struct failures){0};
}

void overview_add(struct overview *overview, const struct selection *selection,
                  struct summary *summary) {
    const struct trace *trace = selection->trace;
    struct maybe launches = trace_launches(trace);
    bool launches_known =
        launches.known && (overview->all_launches.known || !overview->lines.count);
    overview->all_launches =
        known_if(launches_known, capped_sum(overview->all_launches.value, launches.value));
    overview->life_ns = maybe_greater(overview->life_ns, coverage_life_ns(trace));
    overview->traced_processes += summary->coverage.windows > 0;
    if (summary->coverage.windows && summary->coverage.windows_ns >= overview->coverage.windows_ns)
        overview->coverage = summary->coverage;
    overview->lacking_windows += summary->coverage.lacking;
    overview->split |= summary->coverage.split;
    overview->narrowed = selection_narrows(selection);
    add_line(overview, selection, summary);
    add_catalog(overview, trace);
    add_memory(overview, trace, &summary->memory);
    add_failures(overview, &summary->failures);
    totals_merge(&overview->totals, &summary->totals);
    steps_merge(&overview->steps, &summary->steps);
}

void overview_free(struct overview *overview) {
    ranks_free(&overview->ranks);
    free(overview->lines.items);
    dictionary_free(&overview->hosts);
    dictionary_free(&overview->device_names);
    dictionary_free(&overview->formats);
    dictionary_free(&overview->strings);
    kernels_free(&overview->kernels);
    steps_free(&overview->steps);
    failures_free(&overview->failures);
    findings_free(&overview->findings);
    notes_free(&overview->warnings);
    notes_free(&overview->notes);
}
