// The screen of `memory`.
#include "trace/export/render/memory.h"

#include "trace/export/render/screen.h"

#include <string.h>

enum { WINDOWS_SHOWN = 6, RANKS_SHOWN = 8, LEAKS_SHOWN = 5, MODULE_COLUMNS = 28 };

const char *const render_memory_tables[TABLE_LIMIT] = {
    [HELD_BY_ROLE] = "role", [HELD_BY_PHASE] = "phase",  [HELD_BY_MODULE] = "module",
    [HELD_BY_LINE] = "line", [HELD_BY_SIZE] = "size",    [HELD_BY_STACK] = "stack",
    [TABLE_STEPS] = "step",  [TABLE_WINDOWS] = "window", [TABLE_READINGS] = "reading",
    [TABLE_LEAKS] = "leak",
};

static void print_level_heads(FILE *out, const char *label) {
    fprintf(out, "%-24s %11s %11s %11s %11s", label, "allocated", "reserved", "from CUDA",
            "whole GPU");
}

static void print_levels(FILE *out, const char *label, const struct levels *peaks, size_t count) {
    char *clipped = screen_clip(text_of(label), 22);
    fprintf(out, "  %-22s", clipped);
    free(clipped);
    for (size_t level = 0; level < count; level++) {
        struct sentence cell = {0};
        sentence_add(&cell, "%s%s", peaks->of[level].at_most ? "<= " : "",
                     words_maybe(words_bytes, peaks->of[level].bytes).text);
        fprintf(out, " %11s", cell.text);
    }
}

static void print_windows(FILE *out, const struct memory_profile *profile, size_t top) {
    for (size_t i = 0; i < lesser(profile->windows.count, top); i++) {
        const struct window_memory *window = &profile->windows.items[i];
        struct sentence label = {0};
        sentence_add(&label, "window %u %.40s", window->number,
                     window->label.data ? window->label.data : "");
        print_levels(out, label.text, &window->peaks, LEVEL_CUDA);
        putc('\n', out);
    }
    if (profile->windows.count > top)
        fprintf(out, "  (%s: --by window --top all)\n",
                words_counted(profile->windows.count - top, "other window").text);
}

static void print_use(FILE *out, const struct memory_use *use) {
    struct sentence host = {0};
    render_part(&host, use->peak_resident_bytes, "resident");
    render_part(&host, use->peak_pinned_bytes, "pinned");
    render_part(&host, use->peak_host_tensor_bytes, "in tensors");
    if (*host.text)
        screen_say(out, "Host", "peaks: %s", host.text);
    if (use->live_at_exit_bytes.value && !use->framework)
        screen_say(out, "At exit", "%s still allocated",
                   words_bytes(use->live_at_exit_bytes.value).text);
}

static void print_peaks(FILE *out, const struct memory_profile *profile) {
    size_t gpus = 0;
    print_level_heads(out, profile->narrowed ? "Peaks of the selection" : "Peaks");
    putc('\n', out);
    for (size_t i = 0;
         i < profile->devices.count && profile->devices.items[i].peaks.device != DEVICE_HOST;
         i++, gpus++) {
        const struct device_memory *device = &profile->devices.items[i];
        struct sentence label = {0};
        sentence_add(&label, "%s", render_device(device->peaks.device).text);
        if (device->total_bytes.known)
            sentence_add(&label, " of %s", words_bytes(device->total_bytes.value).text);
        print_levels(out, label.text, &device->peaks, LEVEL_LIMIT);
        putc('\n', out);
    }
    if (gpus != 1) {
        print_levels(out, "all GPUs", &profile->use.peaks, LEVEL_USED);
        putc('\n', out);
    }
    if (profile->growth.steady_peaks.of[LEVEL_ALLOCATED].bytes.known) {
        print_levels(out, "steps after warm-up", &profile->growth.steady_peaks, LEVEL_USED);
        putc('\n', out);
    }
    print_windows(out, profile, WINDOWS_SHOWN);
    if (!profile->use.framework)
        fputs("  No framework was seen: allocated and reserved are the CUDA allocations.\n", out);
}

// False if there is nothing to put under it.
static bool print_peak_heading(FILE *out, const struct memory_profile *profile,
                               const struct device_memory *device) {
    const struct holding *holding = &device->holding;
    struct sentence sentence = {0};
    struct words name = render_device(device->peaks.device);
    if (!holding->known) {
        sentence_add(
            &sentence, "What made up the peak on %s is unknown: %s.", name.text,
            profile->narrowed
                ? "the filters select no allocation that was traced, and not the run's own peak"
                : "the trace has neither its listing nor its events");
    } else {
        sentence_add(&sentence, "%s on %s: %s in %s",
                     device_memory_is_at_peak(device)
                         ? "The peak"
                         : "The highest moment that is listed or traced",
                     name.text, words_bytes(holding->bytes).text,
                     holding->of_tensors                   ? "tensors"
                     : device->peaks.device == DEVICE_HOST ? "pinned memory"
                                                           : "CUDA allocations");
        if (profile->start_ns.known)
            sentence_add(
                &sentence, ", after %s",
                words_time(floored_difference(holding->time_ns, profile->start_ns.value)).text);
        render_when(&sentence, holding->step, holding->phase);
    }
    screen_wrap(out, "", 0, sentence.text);
    return holding->known;
}

static bool has_peak(const struct device_memory *device) {
    const struct holding *holding = &device->holding;
    if (device->peaks.device == DEVICE_HOST)
        return holding->groups[HELD_BY_LINE].count || holding->groups[HELD_BY_MODULE].count;
    return holding->known || device->peaks.of[LEVEL_ALLOCATED].bytes.value;
}

// The host's gets one table. A peak that is all but the moment of a failure is not shown twice.
static void print_device(FILE *out, const struct memory_profile *profile,
                         const struct device_memory *device, size_t top) {
    const struct holding *holding = &device->holding, *failed = &profile->failures.last.holding;
    if (!has_peak(device))
        return;
    putc('\n', out);
    if (!print_peak_heading(out, profile, device))
        return;
    if (device->peaks.device == DEVICE_HOST)
        render_groups(out, holding,
                      holding->groups[HELD_BY_LINE].count ? HELD_BY_LINE : HELD_BY_MODULE,
                      lesser(top, 3));
    else if (failed->known && profile->failures.last.device == device->peaks.device &&
             failed->bytes >= holding->bytes - holding->bytes / 100)
        fputs("  About as much was live when the allocation failed; see above.\n", out);
    else
        render_holding(out, holding, top);
}

static void print_reading_rows(FILE *out, const struct module_table *table, bool host, size_t top) {
    fprintf(out, "  %-*s %11s %11s %12s %11s\n", MODULE_COLUMNS,
            host ? "on the CPU" : "on the GPUs", "before fwd", "after fwd", "before bwd",
            "after bwd");
    for (size_t i = 0; i < lesser(table->rows.count, top); i++) {
        const struct module_row *row = &table->rows.items[i];
        char *name = render_tail(row->name, MODULE_COLUMNS);
        fprintf(out, "  %-*s", MODULE_COLUMNS, name);
        free(name);
        for (size_t moment = 0; moment < MOMENT_LIMIT; moment++)
            fprintf(out, " %*s", moment == MOMENT_BEFORE_BACKWARD ? 12 : 11,
                    words_maybe(words_bytes,
                                host ? row->at[moment].host_bytes : row->at[moment].allocated_bytes)
                        .text);
        putc('\n', out);
    }
    if (table->rows.count > top)
        fprintf(out, "  (%s: --by reading --top all)\n",
                words_counted(table->rows.count - top, "other").text);
    if (table->step.known)
        fprintf(out, "  %-*s %48s\n", MODULE_COLUMNS, "end of the step",
                words_maybe(words_bytes,
                            host ? table->step_end.host_bytes : table->step_end.allocated_bytes)
                    .text);
}

static bool host_changes(const struct module_table *table) {
    struct maybe level = {0};
    for (size_t i = 0; i < table->rows.count * MOMENT_LIMIT; i++) {
        struct maybe bytes = table->rows.items[i / MOMENT_LIMIT].at[i % MOMENT_LIMIT].host_bytes;
        if (bytes.known && level.known && bytes.value != level.value)
            return true;
        level = bytes.known ? bytes : level;
    }
    return false;
}

static void print_readings(FILE *out, const struct module_table *table, size_t top,
                           bool with_host) {
    struct sentence sentence = {"Allocated around each module"};
    render_when(&sentence, table->step, STEP_PHASE_NONE);
    fprintf(out, "%s\n", sentence.text);
    print_reading_rows(out, table, false, top);
    if (with_host)
        print_reading_rows(out, table, true, top);
}

static void print_trend(FILE *out, const char *what, const struct trend *trend, bool has_site) {
    struct words first = words_bytes(trend->first_bytes), last = words_bytes(trend->last_bytes);
    if (trend->course == COURSE_GROWING)
        screen_say(out, "", "%s GROW by %s a step, from %s to %s%s", what,
                   words_bytes(trend->bytes_per_step).text, first.text, last.text,
                   has_site ? ""
                            : "; no site holds blocks from many steps, so something may be made "
                              "larger each step");
    else if (trend->course == COURSE_LEVELLED)
        screen_say(out, "", "%s rose from %s to %s, last in step %s", what, first.text, last.text,
                   words_count(trend->last_rise_step).text);
    else if (trend->course == COURSE_STEADY && trend->last_bytes)
        screen_say(out, "", "%s do not grow: %s", what, last.text);
}

static void print_leaks(FILE *out, const struct growth *growth, size_t top) {
    for (size_t i = 0; i < lesser(growth->leaks.count, top); i++)
        render_leak(out, &growth->leaks.items[i]);
    if (growth->leaks.count > top)
        screen_say(out, "LEAK", "%s: --by leak --top all",
                   words_counted(growth->leaks.count - top, "other site").text);
}

static void print_growth(FILE *out, const struct memory_profile *profile) {
    const struct growth *growth = &profile->growth;
    const char *const names[SERIES_PINNED] = {
        "GPU tensors", profile->use.framework ? "other CUDA allocations" : "CUDA allocations",
        "CPU tensors"};
    bool told = false, has_site[SERIES_LIMIT] = {0};
    for (size_t series = 0; series < SERIES_LIMIT; series++)
        told |= growth->trends[series].course != COURSE_UNKNOWN;
    for (size_t i = 0; i < growth->leaks.count; i++)
        has_site[growth->leaks.items[i].series] = true;
    if (told)
        screen_say(out, "Growth", "over steps %s to %s, after warm-up:",
                   words_count(growth->first_steady_step).text,
                   words_count(growth->last_step).text);
    else
        screen_say(
            out, "Growth",
            "unknown, and so are leaks: it takes 10 steps whose memory is recorded; steps: %s",
            words_count(growth->steps).text);
    for (size_t series = 0; series < SERIES_PINNED; series++)
        print_trend(out, names[series], &growth->trends[series], has_site[series]);
    print_leaks(out, growth, LEAKS_SHOWN);
}

static void print_churn(FILE *out, const struct memory_profile *profile) {
    const struct growth *growth = &profile->growth;
    if (growth->churn.known && growth->churn.calls)
        screen_say(out, "Churn", "%s in %s of the %s after warm-up%s",
                   words_counted(growth->churn.calls, "CUDA allocation call").text,
                   words_count(growth->churn.steps).text,
                   words_counted(growth->steady_steps, "step").text,
                   growth->churn.pooled ? "; pools make such calls cheap" : "");
    else if (growth->churn.known)
        screen_say(out, "Churn", "none: no step after warm-up asked CUDA for memory");
    render_retries(out, "Retries", profile->failures.retries);
    if (profile->failures.reduced)
        screen_say(out, "Refused", "%s, after which the job at once took less",
                   words_counted(profile->failures.reduced, "allocation").text);
}

static void print_hints(FILE *out, const struct memory_profile *profile) {
    bool has_lines = profile->stacks;
    for (size_t i = 0; i < profile->devices.count; i++)
        has_lines |= profile->devices.items[i].holding.has_lines;
    bool wants_modules = profile->use.framework && !profile->modules.rows.count;
    if (profile->imported || (has_lines && !wants_modules))
        return;
    putc('\n', out);
    screen_say(out, "More", "GPUSHIM_RECORD=%s%s%s",
               has_lines ? "" : "+stacks names the lines that allocate",
               !has_lines && wants_modules ? "; " : "",
               wants_modules ? "+ops names the modules, and gives their readings in traced steps"
                             : "");
}

void render_memory(FILE *out, const struct memory_profile *profile, size_t top) {
    if (profile->failures.count) {
        render_failure_in_depth(out, &profile->failures.last, top);
        putc('\n', out);
    }
    if (!profile->recorded) {
        screen_say(out, "Memory", "not recorded: %s",
                   profile->imported
                       ? "the file holds none; torch.profiler needs profile_memory=True"
                       : "GPUSHIM_RECORD left it out");
        return;
    }
    print_peaks(out, profile);
    putc('\n', out);
    print_use(out, &profile->use);
    print_growth(out, profile);
    print_churn(out, profile);
    for (size_t i = 0; i < profile->devices.count; i++)
        print_device(out, profile, &profile->devices.items[i], top);
    if (profile->modules.rows.count) {
        putc('\n', out);
        print_readings(out, &profile->modules, 2 * lesser(top, SIZE_MAX / 2),
                       host_changes(&profile->modules));
    }

    print_hints(out, profile);
}

static void print_grouping(FILE *out, const struct memory_profile *profile, enum held_by by,
                           size_t top) {
    static const char *const lacks[HELD_BY_LIMIT] = {
        [HELD_BY_ROLE] =
            "Roles are told only of a framework's tensors on a GPU, in a job with steps.",
        [HELD_BY_PHASE] = "The phases of its blocks are unknown.",
        [HELD_BY_MODULE] = "No block has a module; GPUSHIM_RECORD=+ops names them.",
        [HELD_BY_LINE] = "No block has a stack; GPUSHIM_RECORD=+stacks records them.",
        [HELD_BY_SIZE] = "The trace lists none of its blocks.",
        [HELD_BY_STACK] = "No block has a stack; GPUSHIM_RECORD=+stacks records them."};
    size_t shown = 0;
    LIST_EACH (const struct device_memory, device, profile->devices) {
        if (!has_peak(device) ||
            (device->peaks.device == DEVICE_HOST && !device->holding.groups[by].count))
            continue;
        fputs(shown++ ? "\n" : "", out);
        if (!print_peak_heading(out, profile, device))
            continue;
        if (device->holding.groups[by].count)
            render_groups(out, &device->holding, by, top);
        else
            screen_wrap(out, "", 2, lacks[by]);
    }
    if (!shown)
        fputs("No allocation was recorded.\n", out);
}

void render_memory_table(FILE *out, const struct memory_profile *profile, unsigned table,
                         size_t top) {
    if (table < HELD_BY_LIMIT) {
        print_grouping(out, profile, table, top);
    } else if (table == TABLE_WINDOWS) {
        fprintf(out, "%-24s %11s %11s\n", "Peaks", "allocated", "reserved");
        print_windows(out, profile, top);
    } else if (table == TABLE_READINGS && profile->modules.rows.count) {
        print_readings(out, &profile->modules, top, true);
    } else if (table == TABLE_READINGS) {
        fputs("No readings: they need GPUSHIM_RECORD=+ops, and a traced step.\n", out);
    } else if (profile->growth.leaks.count) {
        print_leaks(out, &profile->growth, top);
    } else {
        print_growth(out, profile);
    }
}

static int line_order(const void *left, const void *right) {
    const struct memory_line *a = left, *b = right;
    int order = order_of(b->failures > 0, a->failures > 0);
    if (!order)
        order = order_of(b->leaks > 0, a->leaks > 0);
    if (!order)
        order = order_of(b->peaks.of[LEVEL_ALLOCATED].bytes.value,
                         a->peaks.of[LEVEL_ALLOCATED].bytes.value);
    return order ? order : order_of(a->rank.value, b->rank.value);
}

void render_memory_ranks(FILE *out, struct memory_line *lines, size_t count) {
    qsort(lines, count, sizeof *lines, line_order);
    print_level_heads(out, "Peaks by rank");
    for (size_t i = 0; i < count; i++) {
        if (i >= RANKS_SHOWN - 1 && i + 1 < count)
            continue;
        if (i >= RANKS_SHOWN)
            fprintf(out, "\n  (%s)", words_counted(count - RANKS_SHOWN, "other").text);
        struct sentence label = {0};
        sentence_add(&label, "rank %s%s%s", words_maybe(words_count, lines[i].rank).text,
                     lines[i].failures ? ", ran out" : "", lines[i].leaks ? ", leaks" : "");
        putc('\n', out);
        print_levels(out, label.text, &lines[i].peaks, LEVEL_LIMIT);
    }
    putc('\n', out);
}
