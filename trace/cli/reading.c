#include "trace/cli/reading.h"

#include "trace/analysis/replay.h"
#include "trace/analysis/words.h"
#include "trace/import/folder.h"
#include "trace/model/parallel.h"
#include "trace/model/progress.h"

#include <malloc.h>

enum { KEPT_BYTES = 32 << 20 };

// Each process takes the same buffers as the last, and fresh pages cost a third of reading it.
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES / 4);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
}

void reading_start(struct reading *reading, const struct options *options) {
    progress_start();
    FILE *out = options->sink ? options->sink : stdout;
    *reading = (struct reading){.options = options, .sheet = sheet_on(out, options->sheet_format)};
    if (options->run) {
        reading->run = *options->run;
        return;
    }
    run_find(&reading->run, options->path, &options->filter.ranks, import_run);
    if (reading->run.processes.count > 1 || options->export_format)
        keep_freed_memory();
    notes_on_run(&reading->notes, &reading->run);
}

static struct trace *open_process(struct reading *reading, size_t index,
                                  struct selection *selection, struct notes *notes) {
    // A program that asks about each of its windows in turn waits for every answer.
    bool reuses = reading->options->filter.window && !reading->options->run &&
                  reading->run.processes.count == 1;
    struct trace *trace = reuses ? run_reuse(&reading->run, index) : run_open(&reading->run, index);
    if (reading->options->detect)
        replay_detect_steps(trace);
    selection_init(selection, trace, &reading->options->filter);
    if (selection->skipped < reading->options->filter.skip)
        notes_say(notes, trace->rank, "--skip found only %s to leave out.",
                  words_counted(selection->skipped, "traced step").text);
    return trace;
}

static void close_process(struct reading *reading, struct trace *trace, struct selection *selection,
                          struct notes *notes) {
    notes_merge(&reading->notes, notes);
    notes_free(notes);
    selection_free(selection);
    trace_close(trace);
}

bool reading_next(struct reading *reading) {
    if (reading->trace)
        close_process(reading, reading->trace, &reading->selection, &reading->own_notes);
    reading->trace = NULL;
    if (reading->next == reading->run.processes.count)
        return false;
    reading->trace =
        open_process(reading, reading->next++, &reading->selection, &reading->own_notes);
    return true;
}

struct folding {
    struct reading *reading;
    const struct fold *fold;
};

struct folded {
    struct opened process;
    max_align_t result[];
};

static void read_one(void *context, size_t index, void *result) {
    const struct folding *folding = context;
    struct folded *folded = result;
    struct opened *process = &folded->process;
    process->index = index;
    process->trace = open_process(folding->reading, index, &process->selection, &process->notes);
    folding->fold->read(folding->fold->context, process, folded->result);
}

static void take_one(void *context, size_t index, void *result) {
    (void)index;
    const struct folding *folding = context;
    struct folded *folded = result;
    struct opened *process = &folded->process;
    folding->fold->take(folding->fold->context, process, folded->result);
    close_process(folding->reading, process->trace, &process->selection, &process->notes);
}

void reading_fold(struct reading *reading, const struct fold *fold) {
    parallel_run(&(struct parallel){.count = reading->run.processes.count,
                                    .result_bytes = sizeof(struct folded) + fold->result_bytes,
                                    .context = &(struct folding){reading, fold},
                                    .work = read_one,
                                    .take = take_one});
}

void reading_stop(struct reading *reading) {
    notes_free(&reading->notes);
    if (!reading->options->run)
        run_free(&reading->run);
}
