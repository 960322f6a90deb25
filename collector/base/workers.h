// Starts the collector's own threads, which take none of the job's signals.
#ifndef GPUSHIM_COLLECTOR_BASE_WORKERS_H
#define GPUSHIM_COLLECTOR_BASE_WORKERS_H

#include <stdbool.h>

// Starts every name of ours. No program's name has a slash, so no thread of the job inherits it.
#define WORKER_PREFIX "gpushim/"

struct worker {
    const char *name;
    void (*run)(void *argument);
    void *argument;
    // Gives the thread, and those that it starts, an empty descriptor table of their own where the
    // kernel allows. The job can then neither close our files nor have its own mistaken for them.
    bool private_files;
};

// Whether the kernel has granted that.
bool workers_files_are_private(void);

// The worker must outlive its thread.
bool workers_start(const struct worker *worker);

// For when the process ends: a thread that runs out of work then sleeps. If it ended, the driver's
// destructors for it would run beside the exit handlers that take the driver apart.
void workers_stay_from_now(void);

// Returns when the worker has.
bool workers_run(const struct worker *worker);

// Runs the worker on the calling thread, dressed as one of ours, as threads that it starts will be.
void workers_run_here(const struct worker *worker);

#endif
