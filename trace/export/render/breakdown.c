// The screen gives means for a whole step where there is one, and else totals.
#include "trace/export/render/breakdown.h"

#include "trace/export/render/screen.h"
#include "trace/export/render/shorten.h"

enum { FIGURES_COLUMNS = 17, KIND_COLUMNS = 14, CALLS_COLUMNS = 27, BRIEF_ROWS = 3 };

// What a part of the screen is over: `count` steps, or everything as one.
struct basis {
    enum breakdown_over over;
    uint64_t count, total_ns;
};

static struct basis basis_of(const struct breakdown_page *page, uint64_t steps) {
    return steps && !page->totals ? (struct basis){IN_STEPS, steps, 0}
                                  : (struct basis){IN_ALL, 1, 0};
}

static struct words words_mean(uint64_t time_ns, uint64_t count) {
    return words_maybe(words_time, mean_of(time_ns, count));
}

static void print_figures(FILE *out, struct basis basis, uint64_t time_ns) {
    fprintf(out, "%8s %6s  ", words_mean(time_ns, basis.count).text,
            words_share(time_ns, basis.total_ns).text);
}

static void print_part(FILE *out, struct basis basis, uint64_t time_ns, const char *name) {
    print_figures(out, basis, time_ns);
    fprintf(out, "%s\n", name);
}

static void print_causes(FILE *out, struct basis basis, const struct time_spent *spent) {
    static const char *const explanations[IDLE_CAUSES] = {
        [IDLE_HOST_LATE] = "the work had yet to be launched",
        [IDLE_BLOCKING_CALL] = "likewise, after the host had been held up",
        [IDLE_OTHER_STREAM] = "the work waited on another stream",
        [IDLE_LAUNCH_GAP] = "between pieces of work that were queued",
        [IDLE_UNKNOWN] = "the trace does not say"};
    for (unsigned cause = 0; cause < IDLE_CAUSES; cause++) {
        if (!spent->idle_ns[cause])
            continue;
        bool inferred = cause == IDLE_OTHER_STREAM && spent->inferred_ns;
        print_figures(out, basis, spent->idle_ns[cause]);
        fprintf(out, "    %-15s%s\n", words_idle_cause(cause).what,
                !inferred ? explanations[cause]
                : spent->inferred_ns < spent->idle_ns[cause]
                    ? "a wait, partly inferred from the times"
                    : "a wait, inferred from the times");
    }
}

static void print_split(const struct breakdown_page *page, const struct breakdown *breakdown) {
    FILE *out = page->out;
    struct basis basis = basis_of(page, breakdown->steps);
    const struct time_spent *spent = &breakdown->spent[basis.over];
    struct split split = occupation_split(&spent->occupation);
    basis.total_ns = split.total_ns;
    struct words gpus = words_counted(breakdown->devices.count, "GPU");
    if (basis.over == IN_STEPS)
        fprintf(out, "Means for a step on a GPU, over %s on %s%s\n\n",
                words_counted(breakdown->steps, "whole step").text, gpus.text,
                breakdown->devices.count > 1 ? " together" : "");
    else
        fprintf(out, "Totals over %s, from the first work to the last\n\n", gpus.text);
    print_part(out, basis, split.total_ns, basis.over == IN_STEPS ? "step" : "all");
    print_part(out, basis, split.compute_ns, "  compute");
    print_part(out, basis, split.exposed_communication_ns, "  exposed communication");
    print_part(out, basis, split.exposed_copies_ns, "  exposed copies");
    print_part(out, basis, split.idle_ns, "  idle");
    print_causes(out, basis, spent);
    putc('\n', out);
    if (split.communication_ns)
        screen_say(out, "Overlap", "%s of the %s of communication ran beside compute.",
                   words_share(split.communication_ns - split.exposed_communication_ns,
                               split.communication_ns)
                       .text,
                   words_mean(split.communication_ns, basis.count).text);
    uint64_t all_ns = occupation_split(&breakdown->spent[IN_ALL].occupation).total_ns;
    if (all_ns > split.total_ns)
        screen_say(out, "Left out", "%s (%s) outside those steps: see --per run.",
                   words_time(all_ns - split.total_ns).text,
                   words_share(all_ns - split.total_ns, all_ns).text);
}

static void print_launches(FILE *out, struct breakdown *breakdown) {
    struct spread delay = distribution_spread(&breakdown->launch_delays_ns),
                  depth = distribution_spread(&breakdown->queue_depths);
    if (!delay.count) {
        screen_say(out, "Delay", "Unknown: no GPU work has a recorded call.");
        return;
    }
    const char *about = delay.estimated ? "about " : "";
    screen_say(out, "Delay", "From launch to start: median %s%s, p99 %s, over %s.", about,
               words_time(delay.median.value).text, words_time(delay.p99.value).text,
               words_counted(delay.count, "call").text);
    screen_say(out, "Queue", "Work ahead of a launch: median %s%s, at most %s.", about,
               words_count(depth.median.value).text, words_count(depth.most.value).text);
}

static void print_spent_cells(FILE *out, const char *const cells[7]) {
    fprintf(out, "%-20s %8s %8s %8s %8s %8s%s%s\n", cells[0], cells[1], cells[2], cells[3],
            cells[4], cells[5], *cells[6] ? " " : "", cells[6]);
}

static void print_spent_header(FILE *out, const char *first) {
    print_spent_cells(out, (const char *[]){"", "", "", "exposed", "exposed", "", "idle's"});
    print_spent_cells(
        out, (const char *[]){first, "total", "compute", "comm.", "copies", "idle", "main cause"});
}

static void print_spent(FILE *out, const char *name, const struct time_spent *spent,
                        uint64_t count) {
    struct split split = occupation_split(&spent->occupation);
    unsigned main = 0;
    for (unsigned cause = 1; cause < IDLE_CAUSES; cause++)
        main = spent->idle_ns[cause] > spent->idle_ns[main] ? cause : main;
    char *clipped = screen_clip(text_of(name), 20);
    print_spent_cells(out, (const char *[]){clipped, words_mean(split.total_ns, count).text,
                                            words_mean(split.compute_ns, count).text,
                                            words_mean(split.exposed_communication_ns, count).text,
                                            words_mean(split.exposed_copies_ns, count).text,
                                            words_mean(split.idle_ns, count).text,
                                            split.idle_ns ? words_idle_cause(main).what : ""});
    free(clipped);
}

static struct sentence name_of_device(struct maybe rank, uint16_t device) {
    struct sentence name = {0};
    sentence_add(&name, "%-4s %-3u", words_maybe(words_count, rank).text, device);
    return name;
}

void render_breakdown_page_step(struct breakdown_page *page, struct maybe rank,
                                const struct step_spent *step) {
    if (step->whole) {
        page->stages[step->stage].steps++;
        spent_merge(&page->stages[step->stage].spent[IN_STEPS], &step->spent);
    }
    if (page->steps++ >= page->rows || page->table != BREAKDOWN_STEPS)
        return;
    if (page->steps == 1)
        print_spent_header(page->out, "rank GPU step");
    struct sentence name = name_of_device(rank, step->device);
    sentence_add(&name, " %s%s", words_count(step->number).text, step->whole ? "" : "*");
    print_spent(page->out, name.text, &step->spent, 1);
}

static void print_more(FILE *out, uint64_t count, uint64_t shown, const char *option) {
    if (count > shown)
        fprintf(out, "(%s more: see %s)\n", words_count(count - shown).text, option);
}

static void print_stages(const struct breakdown_page *page) {
    size_t stages = 0;
    for (size_t stage = STAGE_PREFILL; stage < STAGE_LIMIT; stage++)
        stages += page->stages[stage].steps > 0;
    if (stages < 2 || page->totals)
        return;
    putc('\n', page->out);
    print_spent_header(page->out, "stage");
    for (unsigned stage = STAGE_PREFILL; stage < STAGE_LIMIT; stage++)
        if (page->stages[stage].steps)
            print_spent(page->out, words_stage(stage), &page->stages[stage].spent[IN_STEPS],
                        page->stages[stage].steps);
}

static void print_devices(const struct breakdown_page *page, const struct breakdown *breakdown,
                          size_t rows, const char *option) {
    FILE *out = page->out;
    enum breakdown_over over = basis_of(page, breakdown->steps).over;
    print_spent_header(out, "rank GPU");
    for (size_t i = 0; i < lesser(breakdown->devices.count, rows); i++) {
        const struct device_spent *device = &breakdown->devices.items[i];
        print_spent(out, name_of_device(device->rank, device->device).text, &device->spent[over],
                    over == IN_STEPS ? device->steps : 1);
    }
    print_more(out, breakdown->devices.count, rows, option);
}

static void print_path_rows(FILE *out, const struct breakdown *breakdown, struct basis basis,
                            size_t rows, const char *option) {
    const struct critical_row *list = breakdown->critical.rows.items;
    size_t count = 0;
    while (count < breakdown->critical.rows.count && list[count].path_ns[basis.over])
        count++;
    rows = lesser(rows, count);
    struct text *names = heap_zeroed(rows + 1, sizeof *names);
    for (size_t i = 0; i < rows; i++) {
        names[i] = render_critical_name(breakdown, &list[i]);
        if (!names[i].data)
            names[i] = text_of(heap_printf("(in no scope)"));
    }
    size_t width = screen_columns(out) - FIGURES_COLUMNS - KIND_COLUMNS;
    char **shortened = shorten_names(names, rows, width);
    for (size_t i = 0; i < rows; i++) {
        char *clipped = list[i].kind > CRITICAL_COMMUNICATION ? screen_clip(names[i], width) : NULL;
        print_figures(out, basis, list[i].path_ns[basis.over]);
        fprintf(out, "%-*s%s\n", KIND_COLUMNS, words_critical_kind(list[i].kind).what,
                clipped ? clipped : shortened[i]);
        free(clipped);
        free(shortened[i]);
        free((char *)names[i].data);
    }
    print_more(out, count, rows, option);
    free(shortened);
    free(names);
}

static void print_path(const struct breakdown_page *page, const struct breakdown *breakdown,
                       size_t rows, const char *option) {
    FILE *out = page->out;
    const struct critical_path *path = &breakdown->critical;
    struct basis basis = basis_of(page, path->steps);
    const uint64_t *kind_ns = path->kind_ns[basis.over];
    for (size_t kind = 0; kind < CRITICAL_KINDS; kind++)
        capped_add(&basis.total_ns, kind_ns[kind]);
    struct sentence text = {0};
    sentence_add(&text, "Critical path, %s %s", words_mean(basis.total_ns, basis.count).text,
                 basis.over == IN_STEPS ? "a step" : "in all");
    const char *between = ":";
    for (unsigned kind = 0; kind < CRITICAL_KINDS; kind++) {
        if (!kind_ns[kind])
            continue;
        sentence_add(&text, "%s %s %s", between, words_critical_kind(kind).what,
                     words_share(kind_ns[kind], basis.total_ns).text);
        between = ",";
    }
    if (path->inferred_waits)
        sentence_add(&text, ". Waits between streams: %s recorded, %s inferred from the times",
                     words_count(path->recorded_waits).text,
                     words_count(path->inferred_waits).text);
    sentence_add(&text, ".");
    screen_wrap(out, "", 0, text.text);
    print_path_rows(out, breakdown, basis, rows, option);
}

// The line says where best, and the innermost scope next best.
static void print_blocker(FILE *out, const struct breakdown *breakdown,
                          const struct blocker *blocker) {
    const struct paths *paths = &breakdown->paths;
    uint32_t place = blocker->line ? blocker->line : paths->list.items[blocker->path].word;
    char *function = screen_clip(paths_text(paths, blocker->api), 30),
         *where = text_printable(paths_text(paths, place));
    char *name = heap_printf("%s%s%s", function,
                             !place          ? ""
                             : blocker->line ? " at "
                                             : " in ",
                             where);
    char *clipped = screen_clip(text_of(name), screen_columns(out) - CALLS_COLUMNS);
    fprintf(out, "%8s %8s %7s  %s\n", words_time(blocker->idle_ns[IN_ALL]).text,
            words_time(blocker->blocked_ns).text, words_count(blocker->calls).text, clipped);
    free(clipped);
    free(name);
    free(where);
    free(function);
}

static void print_blockers(FILE *out, const struct breakdown *breakdown, size_t rows,
                           const char *option) {
    fprintf(out, "%8s %8s %7s  %s\n", "GPU idle", "blocked", "calls", "blocking call, in all");
    for (size_t i = 0; i < lesser(breakdown->blockers.count, rows); i++)
        print_blocker(out, breakdown, &breakdown->blockers.items[i]);
    print_more(out, breakdown->blockers.count, rows, option);
}

static void print_whole(const struct breakdown_page *page, struct breakdown *breakdown) {
    FILE *out = page->out;
    print_split(page, breakdown);
    print_launches(out, breakdown);
    print_stages(page);
    if (breakdown->devices.count > 1) {
        putc('\n', out);
        print_devices(page, breakdown, page->rows, "--by device");
    }
    putc('\n', out);
    print_path(page, breakdown, page->rows, "--by path");
    if (breakdown->spent[IN_ALL].idle_ns[IDLE_BLOCKING_CALL]) {
        putc('\n', out);
        print_blockers(out, breakdown, lesser(page->rows, BRIEF_ROWS), "--by blocker");
    }
}

void render_breakdown_page(const struct breakdown_page *page, struct breakdown *breakdown) {
    FILE *out = page->out;
    if (!breakdown->devices.count) {
        fputs("No timed GPU work was recorded.\n", out);
    } else if (page->table == BREAKDOWN_STEPS) {
        print_more(out, page->steps, page->rows, "--top");
        if (page->steps > breakdown->steps)
            fputs(
                "* Not whole: partly traced or selected, or idle time at its edge was not seen.\n",
                out);
    } else if (page->table == BREAKDOWN_DEVICES) {
        fputs(breakdown->steps && !page->totals ? "Means for a whole step\n" : "Totals\n", out);
        print_devices(page, breakdown, page->rows, "--top");
    } else if (page->table == BREAKDOWN_PATH) {
        print_path(page, breakdown, page->rows, "--top");
    } else if (page->table == BREAKDOWN_BLOCKERS) {
        print_blockers(out, breakdown, page->rows, "--top");
    } else {
        print_whole(page, breakdown);
    }
}
