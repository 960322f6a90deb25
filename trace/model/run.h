// What a PATH names: the processes of one run, by rank. They are opened one at a time, so that
// memory does not grow with their number. Main thread.
#ifndef GPUSHIM_MODEL_RUN_H
#define GPUSHIM_MODEL_RUN_H

#include "trace/model/native.h"

struct process {
    const struct segment *segments;
    size_t segment_count;
    const struct converted *converted; // in place of segments
    struct text run;
    bool run_from_name; // so it may start with the prefix
    struct maybe rank;
    bool rank_is_settled; // a launcher gave it, and the file's name still says so
    struct text host;     // equal ones share their data
    struct skew skew;     // which its trace is opened with
    uint64_t wall_ns;     // when it started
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
    LIST(struct converted) converted; // they share one descriptor
    struct trace *first_reading;      // of its only process, if that is small, until run_reuse
};

// Fills the run's `converted` and `id` from a file or a folder of other tools' traces, and counts
// its `unreadable_files`. It may leave out ranks that are not wanted.
typedef void run_importer(struct run *run, const char *path, const struct spans *ranks);

// `path` is a file, a folder, FOLDER@RUNID or NULL. It fails unless it finds a process. The
// importer, which may be NULL, gets what holds no trace of ours.
void run_find(struct run *run, const char *path, const struct spans *ranks, run_importer *importer);
void run_free(struct run *run);

struct trace *run_open(const struct run *run, size_t process);

// The same, for a caller that can do with the trace as it was when the run was found.
struct trace *run_reuse(struct run *run, size_t process);

struct stat;
bool path_leads_to(const char *path, const struct stat *file);

// Whether the run reads this file.
bool run_reads(const struct run *run, const char *path);

#endif
