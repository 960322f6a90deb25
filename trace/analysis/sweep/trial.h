// One configuration of a sweep: how its job ended, and the figures of its steps after warm-up. It
// holds no pointers, so that another process can fill it. Main thread.
#ifndef GPUSHIM_ANALYSIS_SWEEP_TRIAL_H
#define GPUSHIM_ANALYSIS_SWEEP_TRIAL_H

#include "trace/analysis/diff/side.h"

// What was seen from outside the job. Results on disk hold these numbers.
enum ending_kind { ENDING_EXIT, ENDING_SIGNAL, ENDING_UNSTARTED, ENDING_HANG, ENDING_TIMEOUT };

struct ending {
    enum ending_kind kind;
    unsigned code; // the exit status, the signal, or errno
    uint64_t wall_ns, timeout_ns;
    uint64_t oom_kills; // by the kernel meanwhile, of any process on this host
};

enum trial_status {
    TRIAL_OK,
    TRIAL_NO_STEPS,
    TRIAL_NO_CUDA,
    TRIAL_OUT_OF_MEMORY,
    TRIAL_OUT_OF_HOST_MEMORY,
    TRIAL_HANG,
    TRIAL_TIMEOUT,
    TRIAL_KILLED,
    TRIAL_FAILED,
    TRIAL_CANNOT_START,
    TRIAL_UNREADABLE,
    TRIAL_STATUSES
};

// Means over whole traced steps of one stage and one cost, whose GPU work was all timed. Each is a
// sum of kernels, copies and memsets.
struct gpu_times {
    uint64_t steps;
    struct maybe rank, step_ns, forward_ns, backward_ns, optimizer_ns;
};

// Times are all of the slowest process, and of steps of one stage and one cost. Peaks are the
// highest of any process.
struct trial_figures {
    struct estimate of[FIGURE_LIMIT];
    struct maybe slowest_rank;
    uint64_t steps, warm_up;
    enum stage stage;
    uint32_t cost;
    struct gpu_times gpu; // of the slowest process that has any
};

struct trial {
    struct ending ending;
    enum trial_status status;
    struct sentence cause, notes;
    uint64_t processes;
    struct trial_figures figures; // zeroed unless TRIAL_OK
};

struct trial_sources {
    const char *folder, *log_path;
    const struct filter *filter;
    struct maybe warm_up;
};

// Fills in all but `ending`, which it goes by.
void trial_read(struct trial *trial, const struct trial_sources *sources);

// Whether the job that writes to the folder has hung: a process has been stuck for GPUSHIM_HANG,
// or all have been idle for so many times that.
enum { IDLE_HANGS = 8 };
bool trial_hangs(const char *folder, uint64_t hang_ns);

// For the parts of this module.
void trial_measure(struct trial_figures *figures, const struct run *run,
                   const struct trial_sources *sources, struct notes *notes);
struct gpu_times trial_gpu_times(const struct diff_side *side, enum stage stage);

// What the end of a job's output says of its failure.
struct last_words {
    struct sentence line; // the last that tells of an error, or else the very last
    bool lacked_memory, saw_kill;
};

struct last_words trial_last_words(const char *log_path);

#endif
