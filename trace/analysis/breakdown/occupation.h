// What a GPU was doing at each moment, given its work in order of start. Every moment counts once,
// however much overlaps, so the parts add up exactly. One thread a sweep.
#ifndef GPUSHIM_ANALYSIS_BREAKDOWN_OCCUPATION_H
#define GPUSHIM_ANALYSIS_BREAKDOWN_OCCUPATION_H

#include "trace/model/selection.h"

// Memsets are copies; every kernel that does not communicate computes.
enum activity { ACTIVITY_COMPUTE, ACTIVITY_COMMUNICATION, ACTIVITY_COPY, ACTIVITIES };

enum {
    MIX_IDLE = 0,
    MIXES = 1 << ACTIVITIES,
    LAUNCH_LATENCY_NS = 10000, // an idle GPU starts on a launch within this of the call's return
    BACK_TO_BACK_NS = 2000,    // and on work that is already queued, within this of the last
};

// Times by the mix of what was running, which has a bit for each activity.
struct occupation {
    uint64_t mix_ns[MIXES];
};

// Compute, the two exposed times and idle add up to the total. Communication is exposed while
// nothing computes, and a copy while no kernel runs.
struct split {
    uint64_t total_ns, compute_ns, exposed_communication_ns, exposed_copies_ns, idle_ns;
    uint64_t communication_ns, copies_ns; // exposed or not
    struct maybe overlap;                 // thousandths of a percent of communication
};

struct split occupation_split(const struct occupation *occupation);
void occupation_merge(struct occupation *into, const struct occupation *from);

// The times of one piece of GPU work. Those of its call are 0 if it has none.
struct stint {
    uint64_t start_ns, end_ns, call_ns, return_ns;
};

// Zeroed, it has seen nothing.
struct sweep {
    uint64_t now_ns, until_ns[ACTIVITIES], busy_until_ns;
    uint64_t unbroken_until_ns; // calls from this time on come after a break in the selection
};

// Counts the time up to `to_ns`, before which no more work starts.
static inline void sweep_to(struct sweep *sweep, uint64_t to_ns, struct occupation *occupation) {
    uint64_t now_ns = sweep->now_ns, busy_to_ns = lesser(to_ns, sweep->busy_until_ns);
    while (now_ns < busy_to_ns) {
        uint64_t next_ns = to_ns;
        unsigned mix = 0;
        for (unsigned i = 0; i < ACTIVITIES; i++) {
            if (sweep->until_ns[i] > now_ns) {
                mix |= 1U << i;
                next_ns = lesser(next_ns, sweep->until_ns[i]);
            }
        }
        occupation->mix_ns[mix] += next_ns - now_ns;
        now_ns = next_ns;
    }
    occupation->mix_ns[MIX_IDLE] += floored_difference(to_ns, now_ns);
    sweep->now_ns = greater(to_ns, now_ns);
}

static inline void sweep_add(struct sweep *sweep, enum activity activity, uint64_t end_ns) {
    sweep->until_ns[activity] = greater(sweep->until_ns[activity], end_ns);
    sweep->busy_until_ns = greater(sweep->busy_until_ns, end_ns);
}

static inline uint64_t stint_anchor_ns(const struct stint *stint) {
    return stint->call_ns ? stint->call_ns : stint->start_ns;
}

// The time before the first work after a break is not idle: unseen work may have run in it.
static inline bool sweep_breaks_at(const struct sweep *sweep, const struct stint *stint) {
    return stint_anchor_ns(stint) >= sweep->unbroken_until_ns;
}

// The next such break after the work's call: the end of a window or of what the filters select, or
// another profiler's turn.
uint64_t stint_unbroken_until_ns(const struct stint *stint, const struct selection *selection);

// Counts what is running, and goes on from the start of the first work after a break.
void sweep_resume(struct sweep *sweep, const struct selection *selection, const struct stint *stint,
                  struct occupation *occupation);

// How much of the time from `free_ns` to the work's start passed before its launch could arrive.
static inline uint64_t stint_late_ns(const struct stint *stint, uint64_t free_ns) {
    if (!stint->call_ns ||
        (stint->call_ns < free_ns && stint->start_ns <= free_ns + BACK_TO_BACK_NS))
        return 0;
    uint64_t ready_ns = lesser(stint->start_ns, capped_sum(stint->return_ns, LAUNCH_LATENCY_NS));
    return floored_difference(ready_ns, free_ns);
}

// By the index of a name in the catalog, each judged once. Zeroed, it is empty; free its items.
typedef LIST(uint8_t) activity_list;
enum activity activity_judge(activity_list *seen, struct catalog *catalog, size_t index);

static inline enum activity activity_of_kernel(activity_list *seen, struct catalog *catalog,
                                               uint64_t name) {
    size_t index = catalog_name_index(catalog, name);
    if (index < seen->capacity && seen->items[index])
        return seen->items[index] - 1;
    return activity_judge(seen, catalog, index);
}

#endif
