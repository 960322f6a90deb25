// One device's part of a breakdown: it cuts the device's time into steps, and finds the causes of
// its gaps. It belongs to its breakdown's thread.
#ifndef GPUSHIM_ANALYSIS_BREAKDOWN_DEVICE_H
#define GPUSHIM_ANALYSIS_BREAKDOWN_DEVICE_H

#include "trace/analysis/breakdown/awaits.h"
#include "trace/analysis/breakdown/breakdown.h"

// A step on the host, or the time between two.
struct period {
    uint64_t start_ns, end_ns, number;
    uint32_t steps; // so far
    enum stage stage;
    bool is_step, whole;
};

// The blocking calls that a thread has made since its last launch.
struct holdup {
    uint64_t blocked_ns, end_ns;
    uint64_t longest_ns;
    uint32_t blocker; // of the longest
    uint32_t steps;   // those begun by the last
};

struct launched_work {
    struct gpu_work work;
    struct holdup holdup, own_holdup; // before its call, and in it
    uint32_t period;
};

// What a process's devices share.
struct device_setting {
    struct breakdown *breakdown;
    const struct selection *selection;
    const struct spent_visitor *visitor;
    LIST(struct period) periods;
};

// Set `setting` and the names in `sums`, and zero the rest.
struct device_account {
    const struct device_setting *setting;
    struct device_spent sums;
    pair_list *step_times; // if not NULL, it gets those of the whole steps

    LIST(uint32_t) unstarted; // work, for each period
    struct sweep sweep;
    uint32_t period, last_period;
    bool open;
    struct step_spent step;
    pair_list blamed; // in this step: blockers and idle times

    struct holdup holdup; // `blocked_ns` is what it has yet to be blamed for

    // These are for its user.
    turn_queue starts; // of queued work; the value is 1 for a call's first piece
    uint64_t queued_calls;
    bool doubtful;
};

// Work is announced in order of launch, and later taken in order of start.
void device_announce(struct device_account *account, const struct launched_work *launched);
void device_take(struct device_account *account, const struct launched_work *launched,
                 struct await await);

// Adds it to the breakdown, and frees it.
void device_finish(struct device_account *account);

#endif
