#include "trace/cli/page.h"

#include "trace/cli/commands.h"
#include "trace/cli/report.h"
#include "trace/common/version.h"
#include "trace/export/output.h"
#include "trace/export/page/course.h"
#include "trace/export/page/page.h"
#include "trace/export/page/timeline.h"
#include "trace/export/render/findings.h"
#include "trace/export/render/hang.h"
#include "trace/export/render/memory.h"
#include "trace/export/render/ranks.h"
#include "trace/export/render/tree.h"

#include <string.h>

// With the lists' bounds below, these keep a page to some megabytes, whatever the trace's length.
// The last three are shared by the processes that are in detail.
enum {
    KB = 1000,
    TREE_ROWS = 2000,
    HEAT_CELLS = 24000,
    HEAT_COLUMNS = 160,
    DETAILED_MOST = 8,
    COURSE_COLUMNS = 1600,
    SAMPLE_COLUMNS = 2400,
    TIMELINE_BYTES = 3000 * KB,
};

static const struct trim untrimmed = {0};

// What decides which parts a page has.
struct survey {
    struct step_reach steps;
    bool has_stacks;
    size_t detailed[DETAILED_MOST], detailed_count; // processes, the most telling first
};

// The options with which a command reads a run that is already found, and answers in JSON.
static struct options options_on(const struct options *options, const struct run *run) {
    return (struct options){.filter = options->filter,
                            .detect = options->detect,
                            .sheet_format = SHEET_JSON,
                            .top = SIZE_MAX,
                            .run = run};
}

static void write_answer(FILE *page, const char *name, int (*command)(const struct options *),
                         struct options options, struct trim trim) {
    struct sheet part = page_part(page, name, trim);
    options.sink = part.out;
    command(&options);
    page_end_part(page, &part);
}

static void add_detailed(struct survey *survey, size_t process) {
    for (size_t i = 0; i < survey->detailed_count; i++)
        if (survey->detailed[i] == process)
            return;
    if (survey->detailed_count < DETAILED_MOST)
        survey->detailed[survey->detailed_count++] = process;
}

static void add_rank(struct survey *survey, const struct run *run, struct maybe rank) {
    for (size_t i = 0; i < run->processes.count; i++)
        if (maybe_equal(run->processes.items[i].rank, rank))
            add_detailed(survey, i);
}

static void survey_run(struct survey *survey, const struct options *options,
                       const struct overview *overview) {
    struct reading reading;
    reading_start(&reading, options);
    while (reading_next(&reading)) {
        const struct catalog *catalog = &reading.trace->catalog;
        course_reach(&survey->steps, reading.trace, &reading.selection);
        survey->has_stacks |= (catalog->settings.record & RECORDS_STACKS) != 0;
    }
    reading_stop(&reading);
    if (overview->failures.count)
        add_rank(survey, options->run, overview->failures.last.rank);
    for (size_t i = 0; i < lesser(overview->ranks.stragglers.count, DETAILED_MOST / 4); i++)
        add_detailed(survey, overview->ranks.stragglers.items[i]);
    for (size_t i = 0; i < overview->findings.list.count; i++)
        add_rank(survey, options->run, overview->findings.list.items[i].rank);
    add_rank(survey, options->run, overview->memory_rank);
    for (size_t i = 0; i < options->run->processes.count; i++)
        add_detailed(survey, i);
}

static void write_findings(FILE *page, struct report *report) {
    struct reading *reading = &report->reading;
    struct sheet part = page_part(page, "findings", (struct trim){150 * KB, KB, NULL});
    sheet_begin(&part, &reading->run, "findings");
    render_finding_rows(&part, &report->overview.findings);
    notes_merge(&report->overview.notes, &reading->notes);
    sheet_end(&part, &reading->run, &report->overview.notes);
    page_end_part(page, &part);
}

static void write_run(FILE *page, const struct report *report) {
    const struct overview *overview = &report->overview;
    struct sheet part = page_part(page, "run", (struct trim){0, KB, NULL});
    json_object(&part.json, NULL);
    json_string(&part.json, "version", GPUSHIM_VERSION);
    json_text(&part.json, "command", overview->command);
    json_number(&part.json, "processes", report->reading.run.processes.count);
    json_number(&part.json, "incomplete", overview->incomplete);
    json_number(&part.json, "lost", overview->lost);
    json_maybe(&part.json, "start_wall_ns", overview->start_wall_ns);
    json_object(&part.json, "nameless");
    for (size_t by = 0; by < HELD_BY_LIMIT; by++)
        json_string(&part.json, render_memory_tables[by], render_memory_nameless[by]);
    json_end_object(&part.json);
    json_object(&part.json, "hang");
    render_hang_verdict(&part.json, &report->hang);
    json_end_object(&part.json);
    json_end_object(&part.json);
    page_end_part(page, &part);
}

static void write_ranks(FILE *page, const struct run *run, struct ranks *ranks) {
    struct notes notes = {0};
    ranks_note(ranks, &notes);
    struct sheet part =
        page_part(page, "ranks", (struct trim){480 * KB, KB, "\"hosts\" \"gpu\" \"collectives\""});
    sheet_begin(&part, run, render_ranks_key(RANKS_TABLES));
    render_ranks_rows(&part, ranks, RANKS_TABLES);
    sheet_end(&part, run, &notes);
    page_end_part(page, &part);
    notes_free(&notes);
}

static void write_heat(FILE *page, const struct options *options, struct step_reach steps) {
    struct reading reading;
    reading_start(&reading, options);
    size_t columns = lesser(HEAT_COLUMNS, greater(HEAT_CELLS / reading.run.processes.count, 8));
    struct sheet part = page_part(page, "heat", (struct trim){.list_bytes = 1200 * KB});
    sheet_begin(&part, &reading.run, "ranks");
    while (reading_next(&reading)) {
        json_row(&part.json);
        json_maybe(&part.json, "rank", reading.trace->rank);
        course_write_means(&part.json, reading.trace, &reading.selection, steps, columns);
        json_end_object(&part.json);
    }
    sheet_end(&part, &reading.run, &(struct notes){0});
    page_end_part(page, &part);
    reading_stop(&reading);
}

static void write_tree(FILE *page, const char *name, const struct options *options,
                       enum tree_by by) {
    static const struct trim trim = {600 * KB, 0,
                                     "\"path\" \"per_call\" \"per_step_ran\" \"span_ns\" "
                                     "\"self_span_ns\" \"self_host_ns\" \"phase\" \"launched\""};
    struct reading reading;
    struct tree tree;
    reading_start(&reading, options);
    tree_init(&tree, by);
    while (reading_next(&reading))
        tree_read(&tree, reading.trace, &reading.selection);
    tree_finish(&tree, &reading.notes);
    size_t pruned = page_prune_tree(&tree, TREE_ROWS);
    struct sheet part = page_part(page, name, trim);
    sheet_begin(&part, &reading.run, "scopes");
    render_tree_rows(&part, &tree);
    json_end_list(&part.json);
    json_list(&part.json, "pruned");
    json_number(&part.json, NULL, pruned);
    sheet_end(&part, &reading.run, &reading.notes);
    page_end_part(page, &part);
    tree_free(&tree);
    reading_stop(&reading);
}

// One process's summary, memory and course; with `findings`, its timelines too.
static void write_detail(FILE *page, struct options options, size_t process, size_t sharers,
                         const struct findings *findings) {
    struct run alone = *options.run;
    alone.processes.items += process;
    alone.processes.count = 1;
    options.run = &alone;
    write_answer(page, "report", command_report, options,
                 (struct trim){0, 8 * KB,
                               "\"calls\" \"files\" \"meta\" \"findings\" \"hang\" "
                               "\"not_judged\" \"windows\" \"out_of_memory\""});
    if (findings)
        write_answer(page, "memory", command_memory, options,
                     (struct trim){0, 32 * KB / (sharers + 1),
                                   "\"readings\" \"windows\" \"by_stack\" \"last_calls\""});
    struct reading reading;
    reading_start(&reading, &options);
    while (reading_next(&reading)) {
        struct sheet part = page_part(page, "detail", untrimmed);
        json_object(&part.json, NULL);
        course_write_steps(&part.json, reading.trace, &reading.selection, COURSE_COLUMNS / sharers);
        course_write_samples(&part.json, reading.trace, &reading.selection,
                             SAMPLE_COLUMNS / sharers);
        if (findings)
            page_write_timelines(&part.json, reading.trace, &reading.selection, findings,
                                 TIMELINE_BYTES / sharers);
        json_end_object(&part.json);
        page_end_part(page, &part);
    }
    reading_stop(&reading);
}

static void write_breakdown(FILE *page, const struct options *options) {
    write_answer(page, "breakdown", command_breakdown, *options,
                 (struct trim){200 * KB, 0,
                               "\"devices\" \"path\" \"running_ns\" \"inferred_wait_ns\" "
                               "\"start_ns\" \"copies_ns\" \"communication_ns\""});
}

static void check_use(const struct reading *reading, const char *path) {
    if (reading->options->sheet_format != SHEET_TEXT)
        fail("--html writes a page; give it without --json and --csv");
    if (run_reads(&reading->run, path))
        fail("%s is a trace being read; give --html another name", path);
}

void page_report(const struct options *options, const char *path) {
    struct report report = {0};
    struct survey survey = {0};
    reading_start(&report.reading, options);
    check_use(&report.reading, path);
    struct options inner = options_on(options, &report.reading.run);
    FILE *page = page_open(path);
    report_read(&report);
    survey_run(&survey, &inner, &report.overview);
    write_run(page, &report);
    write_findings(page, &report);
    if (report.compares_ranks)
        write_ranks(page, inner.run, &report.overview.ranks);
    if (report.compares_ranks && survey.steps.any)
        write_heat(page, &inner, survey.steps);
    write_breakdown(page, &inner);
    write_answer(page, "kernels", command_kernels, inner,
                 (struct trim){900 * KB, 0, "\"mangled\""});
    write_tree(page, "tree", &inner, TREE_BY_SCOPE);
    if (survey.has_stacks)
        write_tree(page, "stacks", &inner, TREE_BY_STACK);
    for (size_t i = 0; i < survey.detailed_count; i++)
        write_detail(page, inner, survey.detailed[i], survey.detailed_count,
                     &report.overview.findings);
    page_finish(page);
    output_announce(path);
    report_free(&report);
}

void page_diff(const struct diff_view *view, const struct reading readings[SIDES],
               const char *path) {
    for (size_t side = 0; side < SIDES; side++)
        check_use(&readings[side], path);
    FILE *page = page_open(path);
    struct sheet part = page_part(page, "diff", (struct trim){1200 * KB, 0, NULL});
    render_diff_sheet(&part, view);
    page_end_part(page, &part);
    for (size_t side = 0; side < SIDES; side++) {
        struct options inner = options_on(readings[side].options, &readings[side].run);
        write_breakdown(page, &inner);
        write_detail(page, inner, 0, SIDES, NULL);
    }
    page_finish(page);
    output_announce(path);
}
