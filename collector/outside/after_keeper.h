// Runs a program where the job cannot see it. A child that calls exec always signals its parent
// and shows in wait(), and an orphan comes back to a job that is pid 1 or a subreaper. So a keeper
// stands between: a clone with no exit signal, which shares our memory, never calls exec, and
// adopts and reaps all that the program leaves. It dies with the job, whose memory it must not keep
// alive; the program runs on. For our own threads.
#ifndef GPUSHIM_COLLECTOR_OUTSIDE_AFTER_KEEPER_H
#define GPUSHIM_COLLECTOR_OUTSIDE_AFTER_KEEPER_H

#include <stdatomic.h>
#include <stdbool.h>

enum { KEEPER_STATUS_UNKNOWN = -1 };

struct keeper {
    char *const *arguments, *const *environment;
    const char *folder;
    int error;            // why the program could not be started, or 0
    int status;           // as wait() gives it
    atomic_bool launched; // the program no longer needs the job, or will never start
    int pid, parent;      // the keeper's own business
};

// Returns when the program and all its descendants have ended, or the keeper is dismissed.
void keeper_run(struct keeper *keeper);

// Makes keeper_run return, once `launched`, and leaves the program running. Any of our threads.
void keeper_dismiss(struct keeper *keeper);

#endif
