#include "trace/cli/ranks.h"

#include "trace/cli/commands.h"
#include "trace/export/render/ranks.h"

struct profiled {
    struct rank_profile profile;
    struct exchanges exchanges;
};

static void read_process(void *context, struct opened *process, void *result) {
    (void)context;
    struct profiled *read = result;
    rank_profile_read(&read->profile, &read->exchanges, process->trace, &process->selection);
    notes_on_health(&process->notes, process->trace);
    if (selection_narrows(&process->selection))
        notes_on_windows(&process->notes, process->trace, &process->selection);
}

static void take_process(void *context, struct opened *process, void *result) {
    (void)process;
    struct profiled *read = result;
    ranks_add(context, &read->profile, &read->exchanges);
    exchanges_free(&read->exchanges);
}

static void read_ranks(struct ranks *ranks, struct reading *reading) {
    reading_fold(reading,
                 &(struct fold){sizeof(struct profiled), ranks, read_process, take_process});
    ranks_finish(ranks, &reading->run);
}

static bool has_one_host(const struct run *run) {
    const struct process *processes = run->processes.items;
    for (size_t i = 1; i < run->processes.count; i++)
        if (!processes[i].host.data || processes[i].host.data != processes->host.data)
            return false;
    return true;
}

// The whole of each trace counts, so that every selection is on the same clock.
void ranks_align(struct reading *reading) {
    struct run *run = &reading->run;
    if (has_one_host(run))
        return;
    struct ranks ranks = {0};
    struct reading unfiltered = {.options = &(struct options){0}, .run = *run};
    read_ranks(&ranks, &unfiltered);
    notes_free(&unfiltered.notes);
    for (size_t i = 0; i < run->processes.count; i++)
        run->processes.items[i].skew = ranks.clocks.hosts.items[ranks.profiles.items[i].clock].skew;
    notes_say(&reading->notes, (struct maybe){0}, "Hosts' clocks: %s.",
              clocks_describe(&ranks.clocks).text);
    ranks_free(&ranks);
}

struct listing {
    struct reading reading;
    struct ranks ranks;
    uint64_t calls;
};

static void list_call(void *context, const struct meeting *meeting) {
    struct listing *listing = context;
    struct reading *reading = &listing->reading;
    if (reading->sheet.format != SHEET_TEXT)
        render_ranks_call(&reading->sheet, &listing->ranks, meeting);
    else if (listing->calls < reading->options->top)
        render_ranks_call_line(stdout, meeting, !listing->calls);
    listing->calls++;
}

int command_ranks(const struct options *options) {
    static const char *const words[RANKS_TABLES] = {"rank", "collective", "call", "host"};
    size_t table = RANKS_TABLES;
    options_by(options, words, RANKS_TABLES, &table, 1);
    struct listing listing = {0};
    struct reading *reading = &listing.reading;
    struct ranks *ranks = &listing.ranks;
    ranks->matching.visit = table == RANKS_BY_CALL ? list_call : NULL;
    ranks->matching.context = &listing;
    reading_start(reading, options);
    sheet_begin(&reading->sheet, &reading->run, render_ranks_key(table));
    read_ranks(ranks, reading);
    ranks_note(ranks, &reading->notes);
    if (options->sheet_format != SHEET_TEXT)
        render_ranks_rows(&reading->sheet, ranks, table);
    else if (table == RANKS_TABLES)
        render_ranks_screen(stdout, &reading->run, ranks);
    else
        render_ranks_table(stdout, ranks, table, options->top);
    sheet_end(&reading->sheet, &reading->run, &reading->notes);
    ranks_free(ranks);
    reading_stop(reading);
    return STATUS_DONE;
}
