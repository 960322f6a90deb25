// Chrome's trace format, in the dialect of torch.profiler, written as the trace is read. Main
// thread.
#ifndef GPUSHIM_EXPORT_CHROME_H
#define GPUSHIM_EXPORT_CHROME_H

#include "trace/analysis/notes.h"

#include <stdio.h>

// One file to write: some neighbouring processes of a run.
struct export_request {
    const struct run *run;
    size_t first, count;
    const struct filter *filter;
    uint64_t base_wall_ns; // time 0, the same in all of the run's files
    struct notes *notes;   // gains what the reader should know
};

// A whole second of Unix time that is before all of the run's events.
uint64_t export_base_wall_ns(const struct run *run);

void chrome_write(FILE *out, const struct export_request *request);

#endif
