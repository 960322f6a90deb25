// What `ranks` keeps of one process: a few sums, whatever the length of its trace. One thread a
// profile.
#ifndef GPUSHIM_ANALYSIS_RANKS_RANK_PROFILE_H
#define GPUSHIM_ANALYSIS_RANKS_RANK_PROFILE_H

#include "trace/analysis/breakdown/occupation.h"
#include "trace/analysis/ranks/exchanges.h"
#include "trace/analysis/sensors.h"
#include "trace/analysis/steps.h"

// Sums over a hand of steps. The phases are of the steps in `phased`.
enum step_sum {
    SUM_STEPS,
    SUM_TIME,
    SUM_SYNC,
    SUM_PHASED,
    SUM_FORWARD,
    SUM_BACKWARD,
    SUM_OPTIMIZER,
    SUM_REST,
    SUM_KERNELS, // traced steps only: the time of those that compute
    SUM_UPLOADS, // and of copies to the GPU
    STEP_SUMS
};

// Of one hand of steps, or for a trace without steps of a part of its time.
struct talk {
    uint64_t steps;   // those that nearly all traced ranks have
    uint64_t time_ns; // in every kind of exchange, matched or not
    double lead_ns;   // in collectives that hold all: its time in them, less their members' mean
};

struct rank_profile {
    struct maybe rank, pid;
    struct text host, gpu_name, gpu_uuid; // the trace's, until someone keeps them
    struct maybe device;                  // the one that worked most
    bool complete, uses_nccl;
    uint64_t stage; // differs between the stages of a pipeline, where those are known; else 0
    bool unplaced_sends;

    uint64_t steps, traced_steps;
    enum step_group group;            // of `step_ns`
    struct maybe step_ns, launches;   // medians
    uint32_t costs[STEPS_TRACED + 1]; // all that its steps recorded, as in step_cost.h
    uint64_t sums[STEPS_TRACED + 1][HANDS][STEP_SUMS];

    bool timed; // on the GPU
    struct split split;
    uint64_t upload_ns;
    struct condition condition;

    // From matching.h.
    uint64_t matched, waiting_ns, transfer_ns;
    uint64_t held, last; // collectives that hold all their members, and those it came last to
    struct talk talks[HANDS];

    // An index in the hosts of clocks.h.
    size_t clock;
};

void rank_profile_read(struct rank_profile *profile, struct exchanges *exchanges,
                       struct trace *trace, const struct selection *selection);

#endif
