// A whole run in one screen's worth of data: process summaries, merged. Zeroed, it is empty. Its
// size grows by one line a process. One thread an overview.
#ifndef GPUSHIM_ANALYSIS_OVERVIEW_H
#define GPUSHIM_ANALYSIS_OVERVIEW_H

#include "trace/analysis/ranks/ranks.h"

struct process_line {
    struct maybe rank;
    struct text host;
    bool complete;
    struct maybe step_ns[STEP_GROUPS]; // medians
    struct maybe kernels, busy_ns, peak_bytes;
};

struct overview {
    LIST(struct process_line) lines;
    struct dictionary hosts, device_names, formats, strings; // `formats` are the imported ones
    struct text command; // the first process's, with NUL between arguments
    uint64_t incomplete, lost, lacking_windows;
    struct maybe start_wall_ns; // the earliest
    struct maybe life_ns;       // the longest

    uint64_t traced_processes;
    struct coverage coverage; // of the process that traced for longest
    bool split, narrowed;
    struct totals totals;
    struct maybe all_launches; // traced or not; unknown unless every process ended
    struct kernel_table kernels;
    struct step_times steps;

    struct memory_use memory; // of the process with the highest peak
    struct maybe memory_rank, memory_since_ns;
    struct failures failures; // of the process that outranks the others
    uint64_t failed_processes, retries;

    struct ranks ranks; // if there are several
    struct findings findings;
    struct notes warnings; // the shim's
    struct notes notes;
};

// The kernels and the findings go in by summary_read. It may take the summary's failures.
void overview_add(struct overview *overview, const struct selection *selection,
                  struct summary *summary);
void overview_free(struct overview *overview);

#endif
