// A communicator's members meet in a room: a file that they all map. Any thread.
#ifndef GPUSHIM_SIM_NCCL_ROOM_H
#define GPUSHIM_SIM_NCCL_ROOM_H

#include "tests/sim/nccl/nccl.h"
#include "tests/sim/tool.h"

enum { RANKS_LIMIT = 64, LANE_DEPTH = 32 };

// One rank's latest arrivals of one sort. Those that belong together have the same place and
// `what`.
struct lane {
    _Atomic uint64_t count;
    struct arrival {
        _Atomic uint64_t time_ns, what;
    } arrivals[LANE_DEPTH];
};

struct room {
    atomic_int joined;
    struct seat {
        struct lane splits, collectives, sends[RANKS_LIMIT], receives[RANKS_LIMIT];
    } seats[];
};

struct ncclComm {
    struct room *room;
    uint64_t name;
    int size, rank, device;
    bool blocking;
    unsigned shrinks;
    atomic_bool aborted;
};

// Returns its place in the lane.
static inline uint64_t lane_arrive(struct lane *lane, uint64_t time_ns, uint64_t what) {
    uint64_t place = lane->count;
    lane->arrivals[place % LANE_DEPTH].time_ns = time_ns;
    lane->arrivals[place % LANE_DEPTH].what = what;
    lane->count = place + 1;
    return place;
}

// NULL until that one has come.
static inline const struct arrival *lane_at(const struct lane *lane, uint64_t place) {
    return lane->count > place ? &lane->arrivals[place % LANE_DEPTH] : NULL;
}

// Like the real one, it gets the driver's functions from cuGetProcAddress.
void *driver_function(const char *name);
#define DRIVER(name)                             \
    ({                                           \
        static _Atomic(void *) entry;            \
        if (!entry)                              \
            entry = driver_function(#name);      \
        (__typeof__(name) *)atomic_load(&entry); \
    })

// The interface has many parameters that do not matter here.
#pragma GCC diagnostic ignored "-Wunused-parameter"

#endif
