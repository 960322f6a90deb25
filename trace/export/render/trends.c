// The parts of `steps` that span the whole run: roll-ups, drift and outliers.
#include "trace/export/render/render.h"

#include "trace/analysis/words.h"

#include <inttypes.h>

// Medians of fewer steps show noise, not drift.
enum { DRIFT_LEAST_STEPS = 40, OUTLIERS_SHOWN = 5 };

#define KIND_FIELDS(stage, group)                      \
    TEXT_FIELD("stage", text_of(words_stage(stage))),  \
        FLAG_FIELD("traced", (group) == STEPS_TRACED), \
        FLAG_FIELD("partly_traced", (group) == STEPS_PARTLY_TRACED)

static void write_rollup(struct sheet *sheet, const struct record_rollup *rollup, bool has_memory) {
    struct distribution durations_ns = {0};
    distribution_add_rollup(&durations_ns, rollup);
    struct spread spread = distribution_spread(&durations_ns);
    distribution_free(&durations_ns);
    const struct field fields[] = {
        NUMBER_FIELD("first_step", rollup->first_step),
        NUMBER_FIELD("last_step", rollup->last_step),
        KIND_FIELDS(rollup->stage, steps_group_of(rollup->flags)),
        NUMBER_FIELD("start_ns", rollup->start_ns),
        NUMBER_FIELD("end_ns", capped_sum(rollup->start_ns, rollup->duration_ns)),
        SPREAD_FIELDS(spread),
        NUMBER_FIELD("launches", rollup->launches),
        NUMBER_FIELD("sync_ns", rollup->sync_ns),
        MAYBE_FIELD("peak_bytes", known_if(has_memory, rollup->peak_bytes)),
        MAYBE_FIELD("peak_allocated_bytes",
                    known_if(rollup->peak_reserved_bytes, rollup->peak_allocated_bytes)),
        MAYBE_FIELD("peak_reserved_bytes",
                    known_if(rollup->peak_reserved_bytes, rollup->peak_reserved_bytes)),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void write_period(struct sheet *sheet, enum stage stage, enum step_group group,
                         struct period *period) {
    struct spread spread = distribution_spread(&period->durations_ns);
    const struct field fields[] = {
        NUMBER_FIELD("first_step", period->first_step),
        NUMBER_FIELD("last_step", period->last_step),
        KIND_FIELDS(stage, group),
        SPREAD_FIELDS(spread),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void write_outlier(struct sheet *sheet, const struct outlier *outlier, bool has_memory) {
    const struct field fields[] = {
        NUMBER_FIELD("step", outlier->number),
        KIND_FIELDS(outlier->stage, steps_group_of(outlier->flags)),
        TEXT_FIELD("source", text_of(words_step_source(outlier->source).key)),
        FLAG_FIELD("slow", outlier->flags & STEP_SLOW),
        NUMBER_FIELD("start_ns", outlier->start_ns),
        NUMBER_FIELD("duration_ns", outlier->duration_ns),
        NUMBER_FIELD("usual_ns", outlier->usual_ns),
        NUMBER_FIELD("launches", outlier->launches),
        NUMBER_FIELD("sync_ns", outlier->sync_ns),
        MAYBE_FIELD("peak_bytes", known_if(has_memory, outlier->peak_bytes)),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void write_drift(struct sheet *sheet, struct trends *trends) {
    json_list(&sheet->json, "drift");
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        for (enum step_group group = 0; group < STEP_GROUPS; group++)
            for (size_t i = 0; i < trends->drifts[stage][group].count; i++)
                write_period(sheet, stage, group, &trends->drifts[stage][group].periods[i]);
    json_end_list(&sheet->json);
}

void render_trends(struct sheet *sheet, const struct selection *selection,
                   const struct rollups *rollups, struct trends *trends) {
    bool has_memory = trace_has_step_peaks(selection->trace);
    json_list(&sheet->json, "rollups");
    for (size_t i = 0; i < rollups->buckets.count; i++)
        if (rollup_share(selection, &rollups->buckets.items[i]) == SHARE_ALL)
            write_rollup(sheet, &rollups->buckets.items[i], has_memory);
    json_end_list(&sheet->json);
    write_drift(sheet, trends);
    json_list(&sheet->json, "outliers");
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
        for (size_t i = 0; i < trends->outliers[stage].count; i++)
            write_outlier(sheet, &trends->outliers[stage].items[i], has_memory);
    json_end_list(&sheet->json);
}

static void print_period(FILE *out, struct period *period, uint64_t first_median_ns) {
    struct spread spread = distribution_spread(&period->durations_ns);
    char steps[48];
    snprintf(steps, sizeof steps, "%" PRIu64 "-%" PRIu64, period->first_step, period->last_step);
    fprintf(out, "  %-25s %13s %8s %8s", steps, words_count(spread.count).text,
            words_time(spread.median.value).text, words_time(spread.p99.value).text);
    if (first_median_ns)
        fprintf(out, " %+7.1f%%",
                100 * ((double)spread.median.value / (double)first_median_ns - 1));
    else
        fprintf(out, " %8s", "-");
    fputs(spread.estimated ? "  estimated\n" : "\n", out);
}

static uint64_t steps_in(const struct drift *drift) {
    uint64_t count = 0;
    for (size_t i = 0; i < drift->count; i++)
        count += drift->periods[i].durations_ns.count;
    return count;
}

// Of the group that has most of the stage's steps.
static void print_drift(FILE *out, struct drift drifts[STEP_GROUPS], enum stage stage) {
    enum step_group most = 0;
    for (enum step_group group = 0; group < STEP_GROUPS; group++)
        if (steps_in(&drifts[group]) > steps_in(&drifts[most]))
            most = group;
    struct drift *drift = &drifts[most];
    if (drift->count < 2 || steps_in(drift) < DRIFT_LEAST_STEPS)
        return;
    char title[64];
    snprintf(title, sizeof title, "Drift, %s %s", render_group_label(most),
             stage ? words_stage(stage) : "steps");
    fprintf(out, "\n%-29s %11s %8s %8s %8s\n", title, "steps", "median", "p99", "change");
    struct maybe first_median_ns = distribution_spread(&drift->periods[0].durations_ns).median;
    for (size_t i = 0; i < drift->count; i++)
        print_period(out, &drift->periods[i], i ? first_median_ns.value : 0);
}

static void print_outlier(FILE *out, const struct outlier *outlier, size_t processes) {
    char step[64];
    int length = snprintf(step, sizeof step, "step %" PRIu64, outlier->number);
    if (processes > 1 && outlier->owner != NO_RANK)
        snprintf(step + length, sizeof step - (size_t)length, ", rank %" PRIu64, outlier->owner);
    fprintf(out, "  %-26s %8s %8s %9s %8s  %s\n", step, words_time(outlier->duration_ns).text,
            words_time(outlier->usual_ns).text, words_count(outlier->launches).text,
            words_time(outlier->sync_ns).text, render_group_label(steps_group_of(outlier->flags)));
}

static void print_outliers(FILE *out, const struct outliers *outliers, enum stage stage,
                           size_t processes) {
    if (!outliers->count)
        return;
    char title[64];
    snprintf(title, sizeof title, "Worst outliers%s%s", stage ? ", " : "",
             stage ? words_stage(stage) : "");
    fprintf(out, "\n%-28s %8s %8s %9s %8s\n", title, "took", "usual", "launches", "waiting");
    for (size_t i = 0; i < outliers->count && i < OUTLIERS_SHOWN; i++)
        print_outlier(out, &outliers->items[i], processes);
}

void render_trend_tables(FILE *out, struct trends *trends, size_t processes) {
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        print_drift(out, trends->drifts[stage], stage);
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        print_outliers(out, &trends->outliers[stage], stage, processes);
    fputs("\nTracing slows a step, so traced and untraced steps are kept apart, and so are\n"
          "those that bore a part of its cost. An outlier took twice the median of the\n"
          "steps before it, or more. --json and --csv give each step.\n",
          out);
}
