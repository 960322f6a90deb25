// What `status` and `top` say of a process, in their words. Main thread.
#ifndef GPUSHIM_CLI_PEER_VIEW_H
#define GPUSHIM_CLI_PEER_VIEW_H

#include "trace/cli/peers.h"

// Both are in the order in which they call for attention.
enum peer_condition {
    CONDITION_SILENT,
    CONDITION_STALLED,
    CONDITION_IDLE,
    CONDITION_RUNNING,
    CONDITION_EXITED,
    CONDITION_LIMIT
};
enum peer_activity {
    ACTIVITY_FAILED,
    ACTIVITY_TRACING,
    ACTIVITY_WAITING,
    ACTIVITY_WATCHING,
    ACTIVITY_UNKNOWN
};

// Only a process that answered has more than a condition. Sizes are of all its GPUs.
struct peer_view {
    const struct peer *peer;
    enum peer_condition condition;
    enum peer_activity activity;
    struct maybe steps, typical_ns, since_step_ns;
    struct maybe allocated_bytes, reserved_bytes, peak_allocated_bytes;
    const char *source, *stage;
};

struct peer_view peer_view_of(const struct peer *peer);

const char *peer_condition_word(enum peer_condition condition);
const char *peer_activity_word(enum peer_activity activity); // NULL if unknown

#endif
