#include "trace/export/render/render.h"

#include "trace/analysis/words.h"
#include "trace/export/render/screen.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *key, *label;
} groups[STEP_GROUPS] = {
    [STEPS_UNTRACED] = {"untraced", "untraced"},
    [STEPS_TRACED] = {"traced", "traced"},
    [STEPS_PARTLY_TRACED] = {"partly_traced", "partly traced"},
};

static const char *const phase_sources[] = {[PHASES_INFERRED] = "inferred", [PHASES_TOLD] = "told"};

#define PHASE_FIELDS_OF(phases, name, phase)           \
    MAYBE_FIELD(name "_ns", (phases).times_ns[phase]), \
        MAYBE_FIELD(name "_peak_bytes", (phases).peaks_bytes[phase])

const char *render_group_key(enum step_group group) {
    return groups[group].key;
}

const char *render_group_label(enum step_group group) {
    return groups[group].label;
}

static struct maybe pid_of(const struct trace *trace) {
    return text_number(catalog_meta(&trace->catalog, "pid"));
}

// In JSON the process is named once, around its steps.
void render_step(struct sheet *sheet, const struct trace *trace, const struct step_row *row) {
    bool flat = sheet->format == SHEET_CSV;
    const struct field fields[] = {
        MAYBE_FIELD("rank", trace->rank),
        MAYBE_FIELD("pid", flat ? pid_of(trace) : known(0)),
        NUMBER_FIELD("step", row->number),
        TEXT_FIELD("stage", text_of(words_stage(row->stage))),
        TEXT_FIELD("source", text_of(words_step_source(row->source).key)),
        FLAG_FIELD("traced", row->group == STEPS_TRACED),
        FLAG_FIELD("partly_traced", row->group == STEPS_PARTLY_TRACED),
        FLAG_FIELD("slow", row->slow),
        NUMBER_FIELD("start_ns", row->start_ns),
        MAYBE_FIELD("duration_ns", row->duration_ns),
        NUMBER_FIELD("launches", row->launches),
        MAYBE_FIELD("sync_ns", row->sync_ns),
        MAYBE_FIELD("peak_bytes", row->peak_bytes),
        MAYBE_FIELD("kernels", row->kernels),
        MAYBE_FIELD("kernel_ns", row->kernel_ns),
        MAYBE_FIELD("peak_allocated_bytes", row->peak_allocated_bytes),
        MAYBE_FIELD("peak_reserved_bytes", row->peak_reserved_bytes),
        MAYBE_FIELD("allocated_bytes", row->allocated_bytes),
        MAYBE_FIELD("host_bytes", row->host_bytes),
        MAYBE_FIELD("allocations", row->allocations),
        TEXT_FIELD("phase_source", text_of(phase_sources[row->phases.source])),
        PHASE_FIELDS_OF(row->phases, "forward", STEP_PHASE_FORWARD),
        PHASE_FIELDS_OF(row->phases, "backward", STEP_PHASE_BACKWARD),
        PHASE_FIELDS_OF(row->phases, "optimizer", STEP_PHASE_OPTIMIZER),
        PHASE_FIELDS_OF(row->phases, "rest", STEP_PHASE_REST),
    };
    size_t skipped = flat ? 0 : 2;
    sheet_whole_row(sheet, fields + skipped, COUNT_OF(fields) - skipped);
}

void render_steps_begin(struct sheet *sheet, const struct trace *trace) {
    if (sheet->format == SHEET_CSV) {
        sheet->skip_row = true;
        render_step(sheet, trace, &(struct step_row){0});
        return;
    }
    const struct field fields[] = {
        MAYBE_FIELD("rank", trace->rank),
        TEXT_FIELD("host", catalog_meta(&trace->catalog, "host")),
        MAYBE_FIELD("pid", pid_of(trace)),
        MAYBE_FIELD("start_ns", trace->catalog.start_ns),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
    json_list(&sheet->json, "steps");
}

void render_steps_end(struct sheet *sheet, const struct selection *selection,
                      struct step_times *times, const struct rollups *rollups,
                      struct trends *trends) {
    if (sheet->format != SHEET_JSON)
        return;
    json_end_list(&sheet->json);
    render_trends(sheet, selection, rollups, trends);
    json_string(&sheet->json, "source", words_step_source(steps_source(times)).key);
    json_object(&sheet->json, "statistics");
    render_step_statistics(&sheet->json, times);
    json_end_object(&sheet->json);
    json_flag(&sheet->json, "complete", trace_is_complete(selection->trace));
    sheet_end_row(sheet);
}

static uint64_t count_of(const struct step_group_times times[STEP_GROUPS]) {
    uint64_t count = 0;
    for (size_t i = 0; i < STEP_GROUPS; i++)
        count += times[i].durations_ns.count;
    return count;
}

static void write_groups(struct json *json, struct step_group_times times[STEP_GROUPS]) {
    for (size_t i = 0; i < STEP_GROUPS; i++) {
        struct spread spread = distribution_spread(&times[i].durations_ns);
        const struct field fields[] = {SPREAD_FIELDS(spread)};
        json_object(json, groups[i].key);
        sheet_json_fields(json, fields, COUNT_OF(fields));
        json_end_object(json);
    }
}

void render_step_statistics(struct json *json, struct step_times *times) {
    json_number(json, "count", times->count);
    json_number(json, "rolled_up", times->rolled_up);
    json_number(json, "left_out", times->undivided);
    write_groups(json, times->groups);
    json_object(json, "stages");
    for (enum stage stage = STAGE_PREFILL; stage < STAGE_LIMIT; stage++) {
        if (!count_of(times->stages[stage]))
            continue;
        json_object(json, words_stage(stage));
        json_number(json, "count", count_of(times->stages[stage]));
        write_groups(json, times->stages[stage]);
        json_end_object(json);
    }
    json_end_object(json);
    render_phase_statistics(json, times);
    json_maybe(json, "peak_allocated_bytes", times->peak_allocated_bytes);
    json_maybe(json, "peak_reserved_bytes", times->peak_reserved_bytes);
}

// A count of many digits takes its room from the label's.
static void print_spread(FILE *out, const char *label, struct spread spread, bool rolled_up) {
    fprintf(out, "  %s %*s %8s %8s %8s %8s %8s %8s\n", label, 23 - (int)strlen(label),
            words_count(spread.count).text, words_time(spread.median.value).text,
            words_time(spread.mean.value).text, words_time(spread.least.value).text,
            words_time(spread.p90.value).text, words_time(spread.p99.value).text,
            words_time(spread.most.value).text);
    if (spread.estimated)
        fprintf(out, "    (the percentiles are estimates, within %s)\n", rolled_up ? "2%" : "0.4%");
}

static void print_stage(FILE *out, const struct step_times *times, enum stage stage) {
    if (steps_have_stages(times) && count_of(times->stages[stage]))
        fprintf(out, " %s\n", stage ? words_stage(stage) : "no stage");
}

static void print_mean_step(FILE *out, const char *label, const struct step_group_times *group,
                            size_t processes) {
    uint64_t count = group->durations_ns.count;
    fprintf(out, "  %-13s %15.1f %20s   step %" PRIu64, label,
            (double)group->launches / (double)count,
            words_time(mean_of(group->sync_ns, count).value).text, group->slowest_step);
    if (processes > 1 && group->slowest_rank.known)
        fprintf(out, ", rank %" PRIu64, group->slowest_rank.value);
    putc('\n', out);
}

static void print_depth(FILE *out, const struct step_times *times, size_t processes) {
    fprintf(out, "\n%-15s %15s %20s   %s\n", "A mean step", "launches", "waiting for the GPU",
            "slowest");
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++) {
        print_stage(out, times, stage);
        for (size_t i = 0; i < STEP_GROUPS; i++)
            if (times->stages[stage][i].durations_ns.count)
                print_mean_step(out, groups[i].label, &times->stages[stage][i], processes);
    }
}

static void print_sources(FILE *out, const struct step_times *times) {
    char list[512] = "";
    for (enum step_source source = SOURCE_NONE; source < SOURCE_LIMIT; source++) {
        if (!times->sources[source])
            continue;
        size_t length = strlen(list);
        snprintf(list + length, sizeof list - length, "%s%s by %s", length ? ", " : "",
                 words_count(times->sources[source]).text, words_step_source(source).what);
    }
    char *sentence = heap_printf("Steps found: %s.", list);
    screen_wrap(out, "", 2, sentence);
    free(sentence);
}

static void print_start_up(FILE *out, struct step_group_times times[STEP_GROUPS]) {
    for (size_t i = 0; i < STEP_GROUPS; i++) {
        struct spread spread = distribution_spread(&times[i].durations_ns);
        if (!spread.count || times[i].slowest_step ||
            spread.most.value / 2 < greater(spread.median.value, 1))
            continue;
        fprintf(out,
                "  Step 0 took %s, which may be start-up. It is the max, and raises the\n"
                "  mean; --steps 1- leaves it out.\n",
                words_time(spread.most.value).text);
        return;
    }
}

void render_step_table(FILE *out, struct step_times *times, size_t processes, bool in_depth) {
    fprintf(out, "%-20s %5s %8s %8s %8s %8s %8s %8s\n",
            processes > 1 ? "Step time, all ranks" : "Step time", "steps", "median", "mean", "min",
            "p90", "p99", "max");
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++) {
        print_stage(out, times, stage);
        for (size_t i = 0; i < STEP_GROUPS; i++)
            if (times->stages[stage][i].durations_ns.count)
                print_spread(out, groups[i].label,
                             distribution_spread(&times->stages[stage][i].durations_ns),
                             times->rolled_up);
    }
    print_sources(out, times);
    print_start_up(out, times->groups);
    if (!in_depth) {
        render_phase_line(out, times);
        return;
    }
    print_depth(out, times, processes);
    render_phase_table(out, times);
    render_step_peaks(out, times);
}
