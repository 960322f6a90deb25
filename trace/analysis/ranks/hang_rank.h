// What one process's dumps say: where it stands, its sticky error, and its pauses. Main thread.
#ifndef GPUSHIM_ANALYSIS_RANKS_HANG_RANK_H
#define GPUSHIM_ANALYSIS_RANKS_HANG_RANK_H

#include "trace/model/trace.h"

// Texts are in the dictionary that reading is given. Those that are unknown have no data.
struct seen_thread {
    uint32_t id;
    uint8_t state, flags;
    struct text name, call, site;
    struct text exchange;     // the function of PyTorch's in which it waits for other ranks
    LIST(struct text) frames; // innermost first
};

struct seen_call {
    uint64_t time_ns;
    uint32_t thread;
    struct text api, kernel;
    bool launches;
};

// One dump. `head.number` is 0 if there is none.
struct glimpse {
    struct record_dump head;
    LIST(struct seen_thread) threads;
    LIST(struct seen_call) calls; // oldest first
};

// A process's part in a communicator.
struct membership {
    struct record_communicator communicator;
    uint64_t collectives, sends, receives;
    LIST(struct record_dump_collective) last; // oldest first
};

enum rank_state {
    RANK_FAILED,  // it has had a sticky error
    RANK_STUCK,   // in a call, or behind GPU work
    RANK_WAITING, // on the host, for other ranks
    RANK_IDLE,
    RANK_RUNNING,
    RANK_SILENT,
    RANK_EXITED,
};

enum reach { REACH_UNASKED, REACH_ANSWERED, REACH_UNANSWERED };

struct hang_rank {
    struct maybe rank, pid;
    struct text host, error_call;
    enum reach reach;
    bool ended, overdue;                 // overdue: at rest for GPUSHIM_HANG or more
    uint64_t last_wall_ns, dump_wall_ns; // of the trace's last record, and of `now`

    enum rank_state state;
    struct glimpse now; // of the error, or else of a time without progress that has not ended
    LIST(struct membership) memberships;

    uint64_t pauses, paused_ns, longest_pause_ns;
    struct glimpse pause; // of the longest

    struct text doing; // in words, which ranks in the same state share
    struct text why;   // it is one of the odd ones
    const char *why_key;
};

void hang_rank_read(struct hang_rank *rank, struct trace *trace, struct dictionary *texts);
void hang_rank_free(struct hang_rank *rank);

static inline uint64_t glimpse_quiet_ns(const struct glimpse *glimpse) {
    return floored_difference(glimpse->head.time_ns, glimpse->head.since_ns);
}

// The thread that best says what the process is doing, or NULL.
const struct seen_thread *glimpse_focus(const struct glimpse *glimpse);
// The same if that has a stack, or else the main one.
const struct seen_thread *glimpse_placed(const struct glimpse *glimpse);

#endif
