// What a PATH names: the processes of one run, by rank. They are opened one at a time, so that
// memory does not grow with their number. Main thread.
#ifndef GPUSHIM_MODEL_RUN_H
#define GPUSHIM_MODEL_RUN_H

#include "trace/model/segments.h"
#include "trace/model/trace.h"

struct process {
    const struct segment *segments;
    size_t segment_count;
    struct text run;
    bool run_from_name; // so it may start with the prefix
    struct maybe rank;
    uint64_t wall_ns; // when it started
    struct maybe ended_wall_ns;
};

struct run {
    struct text id;
    LIST(struct process) processes;
    size_t other_runs;       // in the same folder
    size_t unreadable_files; // likewise
    struct maybe world_size; // known if the run's every rank was asked for
    segment_list segments;   // of all runs
    struct dictionary ids;
};

// `path` is a file, a folder, FOLDER@RUNID or NULL. It fails unless it finds a process.
void run_find(struct run *run, const char *path, const struct spans *ranks);
void run_free(struct run *run);

struct trace *run_open(const struct run *run, size_t process);

#endif
