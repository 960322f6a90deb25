#include "trace/cli/peer_view.h"

#include "trace/analysis/words.h"

const char *peer_condition_word(enum peer_condition condition) {
    static const char *const words[CONDITION_LIMIT] = {[CONDITION_SILENT] = "silent",
                                                       [CONDITION_STALLED] = "stalled",
                                                       [CONDITION_IDLE] = "idle",
                                                       [CONDITION_RUNNING] = "running",
                                                       [CONDITION_EXITED] = "exited"};
    return words[condition];
}

const char *peer_activity_word(enum peer_activity activity) {
    static const char *const words[ACTIVITY_UNKNOWN + 1] = {[ACTIVITY_FAILED] = "failed",
                                                            [ACTIVITY_TRACING] = "tracing",
                                                            [ACTIVITY_WAITING] = "waiting",
                                                            [ACTIVITY_WATCHING] = "watching"};
    return words[activity];
}

static enum peer_condition condition_of(const struct peer *peer) {
    if (peer->state != PEER_RUNNING)
        return peer->state == PEER_EXITED ? CONDITION_EXITED : CONDITION_SILENT;
    if (peer->status.stalled_ns)
        return CONDITION_STALLED;
    return peer_is_idle(peer) ? CONDITION_IDLE : CONDITION_RUNNING;
}

static enum peer_activity activity_of(const struct message_status *status) {
    if (status->failed)
        return ACTIVITY_FAILED;
    if (status->tracing)
        return ACTIVITY_TRACING;
    return status->waiting ? ACTIVITY_WAITING : ACTIVITY_WATCHING;
}

struct peer_view peer_view_of(const struct peer *peer) {
    const struct message_status *status = &peer->status;
    if (peer->state != PEER_RUNNING)
        return (struct peer_view){
            .peer = peer, .condition = condition_of(peer), .activity = ACTIVITY_UNKNOWN};
    return (struct peer_view){
        .peer = peer,
        .condition = condition_of(peer),
        .activity = activity_of(status),
        .steps = known(status->steps),
        .typical_ns = known_if(status->typical_ns, status->typical_ns),
        .since_step_ns = known_if(status->steps, status->since_step_ns),
        .allocated_bytes = known_if(status->sized, status->allocated_bytes),
        .reserved_bytes =
            known_if(status->sized && (status->reserved_bytes || !status->allocated_bytes),
                     status->reserved_bytes),
        .peak_allocated_bytes = known_if(status->sized, status->peak_allocated_bytes),
        .source = words_step_source((unsigned)status->source).key,
        .stage = words_stage((unsigned)status->stage),
    };
}
