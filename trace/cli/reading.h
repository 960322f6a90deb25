// What the commands that read share: finding the run, and taking its processes in turn. Main
// thread.
#ifndef GPUSHIM_CLI_READING_H
#define GPUSHIM_CLI_READING_H

#include "trace/cli/options.h"

// One process, open and with the filters applied.
struct opened {
    size_t index; // in the run's processes
    struct trace *trace;
    struct selection selection;
    struct notes notes;
};

// `read` runs on any thread, several at once, under the rules of trace/model/parallel.h; its result
// starts zeroed. `take` runs on the main thread in order of rank, and frees what the result holds.
// The process stays open until then, and its notes are kept afterwards.
struct fold {
    size_t result_bytes;
    void *context;
    void (*read)(void *context, struct opened *process, void *result);
    void (*take)(void *context, struct opened *process, void *result);
};

struct reading {
    const struct options *options;
    struct run run;
    struct sheet sheet;
    struct notes notes; // of the processes that are done

    // The current process.
    size_t next;
    struct trace *trace;
    struct selection selection;
    struct notes own_notes;
};

void reading_start(struct reading *reading, const struct options *options);

// Closes the current process, keeping its notes, and opens the next. False after the last.
bool reading_next(struct reading *reading);

// In place of reading_next: reads all processes in parallel. It may be done more than once.
void reading_fold(struct reading *reading, const struct fold *fold);
void reading_stop(struct reading *reading);

#endif
