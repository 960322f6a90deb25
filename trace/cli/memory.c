#include "trace/export/render/memory.h"
#include "trace/cli/commands.h"
#include "trace/cli/reading.h"

enum { WHOLE_ANSWER = TABLE_LIMIT, SCREEN_ROWS = 6 };

// The screen has a line for each process, and the whole of the one that most needs a look.
struct ranks {
    LIST(struct memory_line) lines;
    struct memory_profile shown;
    uint64_t failed_processes;
};

static void read_profile(struct reading *reading, struct memory_profile *profile) {
    memory_profile_read(profile, reading->trace, &reading->selection);
    notes_on_health_of(&reading->own_notes, &reading->selection);
    if (profile->narrowed)
        notes_on_windows(&reading->own_notes, reading->trace, &reading->selection);
}

static bool outranks(const struct memory_profile *a, const struct memory_profile *b) {
    if (a->failures.count || b->failures.count)
        return failures_outrank(&a->failures, &b->failures);
    if (!a->growth.leaks.count != !b->growth.leaks.count)
        return a->growth.leaks.count > 0;
    return a->use.peaks.of[LEVEL_ALLOCATED].bytes.value >
           b->use.peaks.of[LEVEL_ALLOCATED].bytes.value;
}

static void add_process(struct ranks *ranks, struct reading *reading) {
    struct memory_profile profile;
    read_profile(reading, &profile);
    *LIST_ADD(ranks->lines) = (struct memory_line){
        profile.rank, profile.use.peaks, profile.failures.count, profile.growth.leaks.count};
    ranks->failed_processes += profile.failures.count > 0;
    if (ranks->lines.count > 1 && !outranks(&profile, &ranks->shown)) {
        memory_profile_free(&profile);
        return;
    }
    memory_profile_free(&ranks->shown);
    ranks->shown = profile;
}

static void print_screen(struct reading *reading, unsigned table) {
    struct ranks ranks = {0};
    while (reading_next(reading))
        add_process(&ranks, reading);
    const struct options *options = reading->options;
    bool failed = table == WHOLE_ANSWER && ranks.shown.failures.count;
    if (failed)
        render_failure(stdout, &ranks.shown.failures, ranks.failed_processes, ranks.lines.count);
    if (ranks.lines.count > 1) {
        fputs(failed ? "\n" : "", stdout);
        render_memory_ranks(stdout, ranks.lines.items, ranks.lines.count);
        printf("\nWhat follows is of rank %s; --ranks chooses another.\n%s",
               words_maybe(words_count, ranks.shown.rank).text, failed ? "" : "\n");
    }
    if (table == WHOLE_ANSWER)
        render_memory(stdout, &ranks.shown, options->top_given ? options->top : SCREEN_ROWS);
    else
        render_memory_table(stdout, &ranks.shown, table, options->top);
    memory_profile_free(&ranks.shown);
    free(ranks.lines.items);
}

static void write_rows(struct reading *reading, unsigned table) {
    while (reading_next(reading)) {
        struct memory_profile profile;
        read_profile(reading, &profile);
        if (table == WHOLE_ANSWER)
            render_memory_row(&reading->sheet, &profile, &reading->own_notes);
        else
            render_memory_rows(&reading->sheet, &profile, table);
        memory_profile_free(&profile);
    }
}

static void take_step(void *context, const struct step_row *row) {
    struct reading *reading = context;
    const struct trace *trace = reading->trace;
    struct memory_profile process = {.rank = trace->rank,
                                     .pid = text_number(catalog_meta(&trace->catalog, "pid"))};
    render_memory_step(&reading->sheet, &process, row);
}

static void list_steps(struct reading *reading) {
    while (reading_next(reading)) {
        struct step_times times = {0};
        struct rollups rollups;
        rollups_read(&rollups, reading->trace);
        if (reading->sheet.format == SHEET_TEXT && reading->run.processes.count > 1)
            printf("Rank %s\n", words_maybe(words_count, reading->trace->rank).text);
        if (reading->sheet.format == SHEET_TEXT)
            render_memory_steps_begin(stdout);
        steps_read(&times, reading->trace, &reading->selection, &rollups,
                   &(struct step_visitor){take_step, reading, false});
        notes_on_health_of(&reading->own_notes, &reading->selection);
        notes_on_steps(&reading->own_notes, reading->trace, &times);
        rollups_free(&rollups);
        steps_free(&times);
    }
}

int command_memory(const struct options *options) {
    size_t table = WHOLE_ANSWER;
    options_by(options, render_memory_tables, TABLE_LIMIT, &table, 1);
    struct reading reading;
    reading_start(&reading, options);
    sheet_begin(&reading.sheet, &reading.run, table == WHOLE_ANSWER ? "ranks" : "rows");
    if (options->sheet_format == SHEET_CSV && table != WHOLE_ANSWER)
        render_memory_header(&reading.sheet, (unsigned)table);
    if (table == TABLE_STEPS)
        list_steps(&reading);
    else if (options->sheet_format == SHEET_TEXT)
        print_screen(&reading, (unsigned)table);
    else
        write_rows(&reading, (unsigned)table);
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    reading_stop(&reading);
    return STATUS_DONE;
}
