// The phases and the memory of steps, in `steps` and `report`.
#include "trace/export/render/render.h"

#include "trace/analysis/words.h"
#include "trace/export/render/screen.h"

static void write_group(struct json *json, struct phase_times *times) {
    json_number(json, "count", times->count);
    json_number(json, "told", times->told);
    for (enum step_phase phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++) {
        struct spread spread = distribution_spread(&times->times_ns[phase]);
        const struct field fields[] = {SPREAD_FIELDS(spread),
                                       MAYBE_FIELD("peak_bytes", times->peaks_bytes[phase])};
        json_object(json, words_phase(phase));
        sheet_json_fields(json, fields, COUNT_OF(fields));
        json_end_object(json);
    }
}

void render_phase_statistics(struct json *json, struct step_times *times) {
    json_object(json, "phases");
    for (enum step_group group = 0; group < STEP_GROUPS; group++) {
        if (!times->phases[group].count)
            continue;
        json_object(json, render_group_key(group));
        write_group(json, &times->phases[group]);
        json_end_object(json);
    }
    json_end_object(json);
}

static struct phase_times counts_and_peaks(const struct step_times *times) {
    struct phase_times all = {0};
    for (const struct phase_times *group = times->phases; group < times->phases + STEP_GROUPS;
         group++) {
        all.count += group->count;
        all.told += group->told;
        for (size_t i = 0; i < STEP_PHASE_LIMIT; i++)
            all.peaks_bytes[i] = maybe_greater(all.peaks_bytes[i], group->peaks_bytes[i]);
    }
    return all;
}

static uint64_t median_ns(struct phase_times *times, enum step_phase phase) {
    return distribution_spread(&times->times_ns[phase]).median.value;
}

static void print_medians(FILE *out, enum step_group group, struct phase_times *times) {
    fprintf(out, "  %-13s %10s", render_group_label(group), words_count(times->count).text);
    for (enum step_phase phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++)
        fprintf(out, " %12s", words_time(median_ns(times, phase)).text);
    putc('\n', out);
}

static void print_sources(FILE *out, const struct phase_times *all, uint64_t steps) {
    char *sentence =
        heap_printf("Steps split: %s by inference, %s as the framework told, %s not at all.",
                    words_count(all->count - all->told).text, words_count(all->told).text,
                    words_count(steps - all->count).text);
    screen_wrap(out, "", 2, sentence);
    free(sentence);
}

void render_phase_table(FILE *out, struct step_times *times) {
    struct phase_times all = counts_and_peaks(times);
    if (!all.count)
        return;
    fprintf(out, "\n%-20s %5s", "Phases, host median", "steps");
    for (enum step_phase phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++)
        fprintf(out, " %12s", words_phase(phase));
    putc('\n', out);
    for (enum step_group group = 0; group < STEP_GROUPS; group++)
        if (times->phases[group].count)
            print_medians(out, group, &times->phases[group]);
    fprintf(out, "  %-24s", "peak allocated");
    for (enum step_phase phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++)
        fprintf(out, " %12s", words_maybe(words_bytes, all.peaks_bytes[phase]).text);
    putc('\n', out);
    print_sources(out, &all, times->count);
}

// Shares of the medians, which start-up does not sway. Untraced steps are the job's own pace.
void render_phase_line(FILE *out, struct step_times *times) {
    enum step_group group = 0;
    while (group < STEP_GROUPS && !times->phases[group].count)
        group++;
    if (group == STEP_GROUPS)
        return;
    struct phase_times *phases = &times->phases[group];
    double shares[STEP_PHASE_LIMIT], whole = 0;
    for (enum step_phase phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++)
        whole += shares[phase] = (double)median_ns(phases, phase);
    double scale = whole > 0 ? 100 / whole : 0;
    fprintf(out, "  %s time%s: forward %.0f%%, backward %.0f%%, optimizer %.0f%%, rest %.0f%%\n",
            group == STEPS_UNTRACED ? "Host" : "Traced host",
            phases->told < phases->count ? ", inferred" : "", scale * shares[STEP_PHASE_FORWARD],
            scale * shares[STEP_PHASE_BACKWARD], scale * shares[STEP_PHASE_OPTIMIZER],
            scale * shares[STEP_PHASE_REST]);
}

void render_step_peaks(FILE *out, const struct step_times *times) {
    if (times->peak_allocated_bytes.known)
        fprintf(out, "\nThe highest peaks of a step: %s allocated, %s reserved.\n",
                words_bytes(times->peak_allocated_bytes.value).text,
                words_bytes(times->peak_reserved_bytes.value).text);
}
