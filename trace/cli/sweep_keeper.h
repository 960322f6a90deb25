// Runs one configuration's job under a keeper: a process in a session of its own, which adopts the
// job's orphans, and ends them all when the job ends or hangs, or when the sweep is interrupted or
// dies. For a process with one thread.
#ifndef GPUSHIM_CLI_SWEEP_KEEPER_H
#define GPUSHIM_CLI_SWEEP_KEEPER_H

#include "trace/analysis/sweep/trial.h"

struct kept_job {
    char **command, **environment;
    const char *folder, *log_path;
    char *shim;
    uint64_t timeout_ns; // 0 for none
};

// Returns once nothing of the job is left: 0, or the signal that interrupted the sweep, and then
// `ending` means nothing.
int keeper_run(const struct kept_job *job, struct ending *ending);

// Has a child do the work, so that a trace that can't be read does not end the sweep. `result` goes
// there and comes back. False, with `result` as it was, if the work failed.
bool keeper_apart(void (*work)(const void *context, void *result), const void *context,
                  void *result, size_t result_bytes);

#endif
