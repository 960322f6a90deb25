#include "trace/export/render/kernels.h"
#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/reading.h"
#include "trace/export/render/screen.h"
#include "trace/model/progress.h"

enum { CANDIDATES_SHOWN = 20, CANDIDATE_BYTES = 1000 };

static void read_trace(struct groups *groups, struct trace *trace,
                       const struct selection *selection, struct notes *notes) {
    groups_read(groups, trace, selection, notes);
    notes_on_health_of(notes, selection);
    notes_on_windows(notes, trace, selection);
}

static void read_apart(void *all, struct opened *process, void *own) {
    groups_init(own, &((const struct groups *)all)->grouping);
    read_trace(own, process->trace, &process->selection, &process->notes);
}

static void take_groups(void *all, struct opened *process, void *own) {
    (void)process;
    groups_merge(all, own);
    groups_free(own);
}

static void read_groups(struct reading *reading, struct groups *groups, size_t named) {
    if (reading->run.processes.count > 1 && grouping_merges(&groups->grouping))
        reading_fold(reading, &(struct fold){sizeof *groups, groups, read_apart, take_groups});
    else
        while (reading_next(reading))
            read_trace(groups, reading->trace, &reading->selection, &reading->own_notes);
    groups_finish(groups, named, &reading->notes);
}

static _Noreturn void refuse_candidates(const struct group_table *table, const char *match) {
    progress_erase();
    for (size_t i = 0; i < lesser(table->rows.count, CANDIDATES_SHOWN); i++) {
        const struct kernel_row *row = &table->rows.items[i].sums;
        char *name = screen_clip(row->name, CANDIDATE_BYTES);
        fprintf(stderr, "%11s x %s\n", words_count(row->count).text, name);
        free(name);
    }
    if (!table->rows.count)
        fail("--one: no name contains '%s'; `gpushim kernels` lists them", match);
    fail("--one: %s contain '%s', %s; give more of the one that you mean",
         words_counted(table->rows.count, "name").text, match,
         table->rows.count > CANDIDATES_SHOWN ? "the costliest listed above" : "as listed above");
}

// A new text: the recorded name of the only one that matches, or of the only one that is the match.
static struct text find_the_one(const struct options *options, struct text match) {
    struct reading reading;
    struct groups groups;
    reading_start(&reading, options);
    groups_init(&groups, &(struct grouping){.by = {BY_NAME},
                                            .by_count = 1,
                                            .match = match,
                                            .outside = text_of(options->outside)});
    read_groups(&reading, &groups, SIZE_MAX);
    const struct group_table *table = options->copies ? &groups.copies : &groups.kernels;
    const struct kernel_row *one = NULL;
    size_t found = 0;
    for (size_t i = 0; i < table->rows.count; i++) {
        const struct kernel_row *row = &table->rows.items[i].sums;
        if (table->rows.count == 1 || text_equal(row->name, match) ||
            text_equal(row->mangled, match)) {
            one = row;
            found++;
        }
    }
    if (found != 1)
        refuse_candidates(table, match.data);
    struct text name = {heap_copy(one->mangled.data, one->mangled.size), one->mangled.size};
    groups_free(&groups);
    reading_stop(&reading);
    return name;
}

static struct grouping grouping_of(const struct options *options) {
    struct grouping grouping = {.by = {BY_NAME},
                                .match = text_of(options->match),
                                .whole_match = options->one,
                                .outside = text_of(options->outside),
                                .period = options->period,
                                .estimates = options->estimate,
                                .in_detail = options->match || options->sheet_format != SHEET_TEXT};
    grouping.by_count =
        greater(1, options_by(options, group_by_words, BY_LIMIT, grouping.by, BY_LIMIT));
    if (options->one && !options->match)
        fail("--one needs --match TEXT");
    if (options->one)
        grouping.match = find_the_one(options, grouping.match);
    return grouping;
}

int command_kernels(const struct options *options) {
    struct grouping grouping = grouping_of(options);
    struct reading reading;
    struct groups groups;
    bool on_screen = options->sheet_format == SHEET_TEXT;
    reading_start(&reading, options);
    groups_init(&groups, &grouping);
    read_groups(&reading, &groups, on_screen ? options->top : SIZE_MAX);
    render_groups_begin(&reading.sheet, &reading.run, &groups, options->copies, &reading.notes);
    if (on_screen)
        render_groups_screen(stdout, &groups, options->top, options->copies);
    else
        render_groups_rows(&reading.sheet, &groups, options->copies);
    notes_on_import(&reading.notes, &reading.run);
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    groups_free(&groups);
    reading_stop(&reading);
    if (options->one)
        free((char *)grouping.match.data);
    return STATUS_DONE;
}
