// The collector's life: from loading, through the start of CUDA, to the end of the process.
// The job's threads call these.
#ifndef GPUSHIM_COLLECTOR_COLLECTOR_H
#define GPUSHIM_COLLECTOR_COLLECTOR_H

#include "trace/format/schema.h"

// Reads the settings, once. It starts no thread, opens no file and prints nothing. Returns false
// if the collector is switched off.
bool collector_prepare(void);

#define COLLECTOR_OTHER_COPY \
    "another copy of libgpushim.so is at work in this process; use that one"

// Makes this copy of the collector do nothing. Before collector_prepare.
void collector_disable(void);

// Before it starts, in a process where no hook is called: it is to trace only the program's own
// windows, into `dir`, which fits in a setting.
void collector_embed(const char *dir);

// cuInit has succeeded.
void collector_ready(void);

// The job is about to use a device. If the collector is ready, this starts our threads and the
// trace. Returns whether it is running.
bool collector_start(void);

const char *collector_version(void);

// The rest do nothing in a child of vfork, are safe in a signal handler, and have deadlines.

// Ends the trace, and says where it is.
void collector_end(enum end_reason reason);

// Leaves a complete trace behind, in case an exec succeeds. If it returned true and the exec
// failed, collector_resume goes on recording.
bool collector_suspend(void);
void collector_resume(void);

#endif
