// The screen of `report`.
#include "trace/export/render/render.h"

#include "trace/analysis/words.h"
#include "trace/export/render/findings.h"
#include "trace/export/render/memory.h"
#include "trace/export/render/ranks.h"
#include "trace/export/render/screen.h"

#include <stddef.h>
#include <string.h>

enum { KERNELS_BESIDE_FAILURE = 3, KERNELS_BESIDE_FINDINGS = 4, FINDINGS_SHOWN = 3 };
enum { RANKS_LISTED_MOST = 4, VALUE_COLUMNS = SCREEN_COLUMNS - SCREEN_LABEL_COLUMNS };

static void add_one_or_count(struct sentence *sentence, const char *lead,
                             const struct dictionary *names, const char *noun) {
    if (names->texts.count == 1)
        sentence_add(sentence, "%s%.64s", lead, names->texts.items[0].data);
    else if (names->texts.count)
        sentence_add(sentence, "%s%s", lead, words_counted(names->texts.count, noun).text);
}

static void print_command(FILE *out, struct text command) {
    char *spaced = heap_copy(command.data, command.size);
    while (command.size && !spaced[command.size - 1])
        command.size--;
    for (size_t i = 0; i < command.size; i++)
        if (!spaced[i])
            spaced[i] = ' ';
    char *clipped = screen_clip(text_of(spaced), VALUE_COLUMNS);
    screen_wrap(out, "Job", SCREEN_LABEL_COLUMNS, clipped);
    free(clipped);
    free(spaced);
}

static void print_job(FILE *out, const struct run *run, const struct overview *overview) {
    if (overview->command.size)
        print_command(out, overview->command);
    struct sentence sentence = {0};
    sentence_add(&sentence, "%.100s: %s", run->id.data,
                 words_counted(overview->lines.count, "process").text);
    add_one_or_count(&sentence, " on ", &overview->hosts, "host");
    add_one_or_count(&sentence, ", ", &overview->device_names, "GPU model");
    if (overview->life_ns.known)
        sentence_add(&sentence, ", %s", words_time(overview->life_ns.value).text);
    if (overview->start_wall_ns.known)
        sentence_add(&sentence, ", from %s", words_date(overview->start_wall_ns.value).text);
    screen_say(out, "Run", "%s", sentence.text);
}

static void print_completeness(FILE *out, const struct overview *overview) {
    struct sentence sentence = {0};
    sentence_add(&sentence, overview->incomplete ? "INCOMPLETE" : "complete");
    if (overview->incomplete && overview->lines.count > 1)
        sentence_add(&sentence, " in %s of %s", words_count(overview->incomplete).text,
                     words_counted(overview->lines.count, "process").text);
    if (overview->lost)
        sentence_add(&sentence, "; %s LOST, so totals are low",
                     words_counted(overview->lost, "record").text);
    else if (!overview->incomplete && !overview->lacking_windows && !overview->formats.texts.count)
        sentence_add(&sentence, ", no records lost");
    if (overview->lacking_windows)
        sentence_add(&sentence, "; GPU WORK MAY BE MISSING from %s",
                     words_counted(overview->lacking_windows, "window").text);
    add_one_or_count(&sentence, "; imported from ", &overview->formats, "format");
    screen_say(out, "Trace", "%s", sentence.text);
}

static void print_traced(FILE *out, const struct overview *overview) {
    const struct coverage *coverage = &overview->coverage;
    struct sentence sentence = {0};
    if (coverage->windows) {
        sentence_add(
            &sentence, "%s%s in %s", overview->narrowed ? "what the filters select of " : "",
            words_time(coverage->windows_ns).text, words_counted(coverage->windows, "window").text);
        const char *lead = " (";
        for (unsigned cause = 0; cause < 32; cause++) {
            if (coverage->causes >> cause & 1) {
                sentence_add(&sentence, "%s%s", lead, words_window_cause(cause));
                lead = ", ";
            }
        }
        sentence_add(&sentence, ")");
    } else {
        sentence_add(&sentence, "nothing");
    }
    if (coverage->windows && overview->lines.count > 1)
        sentence_add(&sentence, " on the most traced of %s",
                     words_counted(overview->traced_processes, "process").text);
    struct words all = words_count(overview->all_launches.value);
    if (overview->totals.has_calls && overview->all_launches.known)
        sentence_add(&sentence, "; %s of %s launches", words_count(overview->totals.launches).text,
                     all.text);
    else if (overview->all_launches.known)
        sentence_add(&sentence, "; launches in the whole job: %s", all.text);
    screen_say(out, "Traced", "%s", sentence.text);
}

static void print_work(FILE *out, const char *label, const struct work *work, uint64_t span_ns) {
    if (!work->count)
        return;
    struct maybe total_ns = work_total_ns(work);
    fprintf(out, "  %-22s %8s %7s %13s", label, words_maybe(words_time, total_ns).text,
            words_share(total_ns.value, total_ns.known ? span_ns : 0).text,
            words_count(work->count).text);
    if (work->bytes)
        fprintf(out, " %10s", words_bytes(work->bytes).text);
    putc('\n', out);
}

static void print_waiting(FILE *out, const struct overview *overview) {
    const struct totals *totals = &overview->totals;
    struct split split = occupation_split(&totals->occupation);
    struct maybe late_ns = totals_late_ns(totals, overview->lost);
    if (late_ns.value && !overview->split)
        fprintf(out, "  It waited for the host for %s, with any warm-up and tracing's cost.\n",
                words_time(late_ns.value).text);
    if (split.communication_ns)
        fprintf(out, "  It communicated for %s, of which %s with no compute beside it.\n",
                words_time(split.communication_ns).text,
                words_time(split.exposed_communication_ns).text);
}

// Where the filters leave gaps inside a window, its span holds work that they hide: not idle time.
static void print_gpu(FILE *out, const struct overview *overview) {
    static const char *const directions[TRANSFER_DIRECTIONS] = {
        [TRANSFER_UNKNOWN] = "other copies",
        [TRANSFER_HOST_TO_DEVICE] = "copies to the GPU",
        [TRANSFER_DEVICE_TO_HOST] = "copies to the host",
        [TRANSFER_DEVICE_TO_DEVICE] = "copies within a GPU",
        [TRANSFER_HOST_TO_HOST] = "copies within the host",
        [TRANSFER_PEER] = "copies between GPUs",
        [TRANSFER_MEMSET] = "memsets",
    };
    const struct totals *totals = &overview->totals;
    uint64_t span_ns = overview->split ? 0 : totals->span_ns, work_ns = totals->kernels.total_ns;
    if (!totals->kernels.count && !totals->copies.count && !totals->memsets.count) {
        screen_say(out, "GPU time", "no GPU work was recorded in what was traced");
        return;
    }
    fprintf(out, "%-24s %8s %7s %13s\n",
            overview->lines.count > 1 ? "GPU time, all ranks" : "GPU time", "time", "share",
            "count");
    print_work(out, "kernels", &totals->kernels, span_ns);
    for (size_t i = 0; i < TRANSFER_DIRECTIONS; i++) {
        print_work(out, directions[i], &totals->directions[i], span_ns);
        capped_add(&work_ns, totals->directions[i].total_ns);
    }
    uint64_t idle_ns = floored_difference(span_ns, totals->busy_ns);
    if (span_ns)
        fprintf(out, "  %-22s %8s %7s\n", "idle", words_time(idle_ns).text,
                words_share(idle_ns, span_ns).text);
    if (!totals_timed(totals))
        return;
    fprintf(out, "  Busy for %s", words_time(totals->busy_ns).text);
    if (span_ns)
        fprintf(out, " of the %s from first to last work", words_time(span_ns).text);
    if (work_ns > totals->busy_ns)
        fprintf(out, "; %s overlapped", words_time(work_ns - totals->busy_ns).text);
    fputs(".\n", out);
    print_waiting(out, overview);
}

static void print_memory(FILE *out, const struct overview *overview) {
    static const char *const kinds[MEMORY_GPU_KINDS] = {
        [MEMORY_PLAIN] = "plain (cudaMalloc)",
        [MEMORY_POOL] = "from pools",
        [MEMORY_VIRTUAL] = "virtual (cuMemCreate)",
        [MEMORY_MANAGED] = "managed",
        [MEMORY_ARRAY] = "in arrays",
    };
    const struct memory_use *memory = &overview->memory;
    struct sentence peak = {0}, parts = {0}, others = {0};
    const struct peak *peaks = memory->peaks.of;
    if (!peaks[LEVEL_ALLOCATED].bytes.known) {
        screen_say(out, "Memory", "not recorded");
        return;
    }
    sentence_add(&peak, "peak %s %s", peak_words(&peaks[LEVEL_ALLOCATED]).text,
                 memory->framework ? "allocated to tensors" : "of CUDA allocations");
    if (overview->memory_since_ns.known)
        sentence_add(&peak, ", %s into the run", words_time(overview->memory_since_ns.value).text);
    if (overview->lines.count > 1 && overview->memory_rank.known)
        sentence_add(&peak, ", on rank %s", words_count(overview->memory_rank.value).text);
    screen_say(out, "Memory", "%s", peak.text);
    for (size_t i = 0; i < MEMORY_GPU_KINDS; i++)
        render_part(&parts, memory->parts_bytes[i], kinds[i]);
    if (memory->framework && peaks[LEVEL_RESERVED].bytes.known)
        screen_say(out, "", "peak %s reserved; `gpushim memory` says who holds it",
                   peak_words(&peaks[LEVEL_RESERVED]).text);
    else if (*parts.text)
        screen_say(out, "", "made of %s", parts.text);
    if (memory->live_at_exit_bytes.value && !memory->framework)
        screen_say(out, "", "%s still allocated at exit",
                   words_bytes(memory->live_at_exit_bytes.value).text);
    render_part(&others, peaks[LEVEL_USED].bytes, "on the whole GPU");
    render_part(&others, memory->peak_pinned_bytes, "pinned");
    render_part(&others, memory->peak_resident_bytes, "host resident");
    if (*others.text)
        screen_say(out, "", "other peaks: %s", others.text);
    render_retries(out, "", overview->retries);
}

static const struct measure {
    const char *label;
    size_t offset;
    struct words (*say)(uint64_t);
} measures[] = {
    {"untraced step", offsetof(struct process_line, step_ns[STEPS_UNTRACED]), words_time},
    {"traced step", offsetof(struct process_line, step_ns[STEPS_TRACED]), words_time},
    {"GPU busy", offsetof(struct process_line, busy_ns), words_time},
    {"peak memory", offsetof(struct process_line, peak_bytes), words_bytes},
};

static struct maybe measure_of(const struct measure *measure, const struct process_line *line) {
    return *(const struct maybe *)((const char *)line + measure->offset);
}

static bool has_measures(const struct overview *overview) {
    for (size_t i = 0; i < overview->lines.count; i++)
        for (size_t m = 0; m < COUNT_OF(measures); m++)
            if (measure_of(&measures[m], &overview->lines.items[i]).known)
                return true;
    return false;
}

static void print_each_rank(FILE *out, const struct overview *overview) {
    fprintf(out, "%-6s %-17s", "Rank", "host");
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        fprintf(out, " %13s", measures[i].label);
    for (size_t i = 0; i < overview->lines.count; i++) {
        const struct process_line *line = &overview->lines.items[i];
        char *host = screen_clip(line->host, 17);
        fprintf(out, "\n  %-4s %-17s", words_maybe(words_count, line->rank).text, host);
        free(host);
        for (size_t m = 0; m < COUNT_OF(measures); m++)
            fprintf(out, " %13s",
                    words_maybe(measures[m].say, measure_of(&measures[m], line)).text);
    }
    putc('\n', out);
}

static void print_rank_spread(FILE *out, const struct overview *overview,
                              const struct measure *measure) {
    struct distribution values = {0};
    struct maybe highest_rank = {0};
    for (size_t i = 0; i < overview->lines.count; i++) {
        struct maybe value = measure_of(measure, &overview->lines.items[i]);
        if (!value.known)
            continue;
        if (!values.count || value.value > values.most)
            highest_rank = overview->lines.items[i].rank;
        distribution_add(&values, value.value);
    }
    struct spread spread = distribution_spread(&values);
    if (spread.count)
        fprintf(out, "  %-14s %7s %10s %10s %10s  (rank %s)\n", measure->label,
                words_count(spread.count).text, measure->say(spread.least.value).text,
                measure->say(spread.median.value).text, measure->say(spread.most.value).text,
                words_maybe(words_count, highest_rank).text);
    distribution_free(&values);
}

static void print_ranks(FILE *out, const struct overview *overview) {
    if (overview->lines.count <= RANKS_LISTED_MOST) {
        print_each_rank(out, overview);
        return;
    }
    fprintf(out, "%-16s %7s %10s %10s %10s\n", "Across ranks", "ranks", "lowest", "median",
            "highest");
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        print_rank_spread(out, overview, &measures[i]);
}

void render_overview(FILE *out, const struct run *run, struct overview *overview) {
    size_t processes = overview->lines.count;
    bool failed = overview->failures.count > 0;
    if (failed) {
        render_failure(out, &overview->failures, overview->failed_processes, processes);
        putc('\n', out);
    }
    print_job(out, run, overview);
    print_completeness(out, overview);
    print_traced(out, overview);
    screen_notes(out, "Warning", &overview->warnings, processes);
    screen_notes(out, "Note", &overview->notes, processes);
    if (overview->steps.count > overview->steps.absurd) {
        putc('\n', out);
        render_step_table(out, &overview->steps, processes, false);
    }
    if (overview->totals.has_gpu) {
        putc('\n', out);
        print_gpu(out, overview);
    }
    if (overview->kernels.count) {
        fputs("\nTop kernels, by share of all kernel time\n", out);
        render_top_kernels(out, &overview->kernels,
                           failed                          ? KERNELS_BESIDE_FAILURE
                           : overview->findings.list.count ? KERNELS_BESIDE_FINDINGS
                                                           : REPORT_KERNELS);
    }
    putc('\n', out);
    print_memory(out, overview);
    if (processes > 1 && has_measures(overview)) {
        putc('\n', out);
        print_ranks(out, overview);
        render_ranks_in_brief(out, &overview->ranks);
    }
    if (!failed || overview->findings.list.count) {
        putc('\n', out);
        render_findings_in_brief(out, &overview->findings, failed ? 1 : FINDINGS_SHOWN);
    }
}
