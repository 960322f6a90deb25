// What an export is asked for. Main thread.
#ifndef GPUSHIM_EXPORT_REQUEST_H
#define GPUSHIM_EXPORT_REQUEST_H

#include "trace/analysis/flame.h"
#include "trace/analysis/notes.h"

#include <stdio.h>

// What a timeline can be limited to.
enum export_part {
    PART_GPU,
    PART_CALLS,
    PART_RANGES,
    PART_OPERATORS,
    PART_MODULES,
    PART_STEPS,
    PART_COLLECTIVES,
    PART_MEMORY,
    PART_SENSORS,
    PART_LIMIT
};

// A trial only finds out how large a file would be before any packing, and stops past the limit.
struct export_trial {
    uint64_t bytes, limit_bytes;
};

// One file to write: some neighbouring processes of a run.
struct export_request {
    const struct run *run;
    size_t first, count;
    const struct filter *filter;
    uint64_t base_wall_ns; // time 0, the same in all of the run's files
    struct notes *notes;   // gains what the reader should know

    struct flame_view view; // for profiles, and its moment for snapshots

    // For timelines.
    unsigned left_out;               // a bit for each export_part
    uint64_t limit_bytes;            // before any packing, or 0
    const char *cut;                 // a sentence on what was cut for size, or NULL
    struct export_trial *trial;      // or NULL
    const struct other_trace *other; // to which the events are added, or NULL
};

typedef void export_writer(FILE *out, const struct export_request *request);

// A whole second of Unix time that is before all of the run's events.
uint64_t export_base_wall_ns(const struct run *run);

#endif
