#include "trace/cli/reading.h"

#include "trace/analysis/replay.h"
#include "trace/analysis/words.h"
#include "trace/import/folder.h"
#include "trace/model/progress.h"

void reading_start(struct reading *reading, const struct options *options) {
    progress_start();
    *reading =
        (struct reading){.options = options, .sheet = sheet_on(stdout, options->sheet_format)};
    run_find(&reading->run, options->path, &options->filter.ranks, import_run);
    notes_on_run(&reading->notes, &reading->run);
}

bool reading_next(struct reading *reading) {
    if (reading->trace) {
        notes_merge(&reading->notes, &reading->own_notes);
        notes_free(&reading->own_notes);
        selection_free(&reading->selection);
        trace_close(reading->trace);
        reading->trace = NULL;
    }
    if (reading->next == reading->run.processes.count)
        return false;
    reading->trace = run_open(&reading->run, reading->next++);
    if (reading->options->detect)
        replay_detect_steps(reading->trace);
    selection_init(&reading->selection, reading->trace, &reading->options->filter);
    if (reading->selection.skipped < reading->options->filter.skip)
        notes_say(&reading->own_notes, reading->trace->rank, "--skip found only %s to leave out.",
                  words_counted(reading->selection.skipped, "traced step").text);
    return true;
}

void reading_stop(struct reading *reading) {
    notes_free(&reading->notes);
    run_free(&reading->run);
}
