// What the commands that read share: finding the run, and taking its processes in turn. Main
// thread.
#ifndef GPUSHIM_CLI_READING_H
#define GPUSHIM_CLI_READING_H

#include "trace/cli/options.h"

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
void reading_stop(struct reading *reading);

#endif
