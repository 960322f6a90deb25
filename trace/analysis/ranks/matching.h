// Finds each collective in all of its members, and splits its time there: the shortest of their
// kernels waited for no one, so that is the transfer, and the rest of the others is waiting.
// Exchanges wait in a temporary file, and one circle is matched at a time. Zeroed, a matching is
// empty. One thread a matching.
#ifndef GPUSHIM_ANALYSIS_RANKS_MATCHING_H
#define GPUSHIM_ANALYSIS_RANKS_MATCHING_H

#include "trace/analysis/ranks/clocks.h"
#include "trace/analysis/ranks/rank_profile.h"
#include "trace/model/scratch.h"

// One collective, over the members in which it was found.
struct meeting {
    struct exchange first; // as the first of them has it
    uint64_t group;        // numbers its circle, from 0
    uint64_t members, total_ns, transfer_ns, longest_ns;
    size_t last; // the process whose kernel was the shortest
    bool by_time;
};

// Meetings of one operation, among equally many ranks, whose sizes share their highest bit.
struct meeting_sums {
    uint8_t operation;
    uint32_t size; // 0 if unknown
    uint64_t count, members, bytes, transfer_ns, waiting_ns;
    uint64_t partial; // those that lack a member, so their transfer may hold waiting
    uint64_t by_time;
};

// A run of one process's exchanges, in the file.
struct attendance {
    uint64_t circle, offset, count;
    size_t process;
};

// How many processes have exchanges in a step.
struct step_presence {
    uint64_t processes, last;
};

struct matching {
    struct scratch store;
    LIST(struct attendance) attendances;
    struct idmap steps;
    LIST(struct step_presence) presences; // by those
    uint64_t most_present;

    // Once finished.
    struct idmap sum_keys;
    LIST(struct meeting_sums) sums; // by falling time
    uint64_t unmatched, left_out;   // kernels

    // If set, it gets each meeting, circle by circle.
    void (*visit)(void *context, const struct meeting *meeting);
    void *context;
};

void matching_add(struct matching *matching, size_t process, const struct exchanges *exchanges);

// Fills in the waits of the processes' profiles, and ties their clocks.
void matching_finish(struct matching *matching, struct rank_profile *profiles,
                     struct clocks *clocks);
void matching_free(struct matching *matching);

struct meeting_sums meeting_sums_of(const struct meeting *meeting);

// Bytes a second of transfer; and the same on each link, as NVIDIA's nccl-tests define it.
struct maybe meeting_algorithm_bandwidth(const struct meeting_sums *sums);
struct maybe meeting_bus_bandwidth(const struct meeting_sums *sums);

#endif
