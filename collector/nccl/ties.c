#include "collector/nccl/ties.h"

#include <cuda.h>
#include <errno.h>

#include "collector/base/clock.h"
#include "collector/base/slots.h"
#include "collector/nccl/library.h"

enum { STREAMS_LIMIT = 64, WAITING_LIMIT = 1 << 14 };

struct queued {
    uint64_t correlation; // of the latest
    unsigned count;
};

// What NCCL has put in a stream during the present call.
struct lane {
    void *stream;
    struct queued kernels, copies;
};

struct waiting {
    struct record_collective record;
    void *stream;
};

struct ties {
    struct lane lanes[STREAMS_LIMIT];
    size_t lane_count;
    size_t count;
    struct waiting waiting[WAITING_LIMIT]; // a group's calls beyond these go untied
};

static void *plain_stream(void *stream) {
    return stream ? stream : CU_STREAM_LEGACY;
}

void ties_begin(struct thread *thread) {
    if (!thread->nccl.ties) {
        int saved = errno;
        thread->nccl.ties = slots_map(sizeof *thread->nccl.ties);
        errno = saved;
    }
    if (thread->nccl.ties)
        thread->nccl.ties->lane_count = 0;
}

static struct lane *find_lane(struct ties *ties, const void *stream) {
    for (size_t i = 0; i < ties->lane_count; i++)
        if (ties->lanes[i].stream == stream)
            return &ties->lanes[i];
    return NULL;
}

void ties_note(const struct call *call) {
    struct ties *ties = call->thread->nccl.ties;
    bool is_kernel = call->api->category == CALL_LAUNCH;
    if (!ties || call->status || call->captured || !(is_kernel || call->api->category == CALL_COPY))
        return;
    struct lane *lane = find_lane(ties, call->stream);
    if (!lane && ties->lane_count < STREAMS_LIMIT) {
        lane = &ties->lanes[ties->lane_count++];
        *lane = (struct lane){.stream = call->stream};
    }
    if (!lane)
        return;
    struct queued *queued = is_kernel ? &lane->kernels : &lane->copies;
    *queued = (struct queued){call->correlation, queued->count + 1};
}

// 0 unless one launch did it all. A communicator of one rank only copies.
static uint64_t sole_launch(struct ties *ties, const void *stream, bool alone) {
    const struct lane *lane = find_lane(ties, stream);
    if (!lane)
        return 0;
    struct queued queued = alone && !lane->kernels.count ? lane->copies : lane->kernels;
    return queued.count == 1 ? queued.correlation : 0;
}

static uint32_t type_name(uint8_t type) {
    static _Atomic uint32_t ids[NCCL_TYPES + 1];
    if (!ids[type])
        ids[type] = names_intern(nccl_types[type].name, NAME_OF_CODE);
    return ids[type];
}

static bool is_launched_later(const struct operation_note *note, bool alone) {
    bool between_two = note->operation == OPERATION_SEND || note->operation == OPERATION_RECEIVE;
    return note->flags == COLLECTIVE_GROUPED && (!alone || between_two);
}

void ties_add(struct thread *thread, const struct communicator *communicator,
              const struct operation_note *note, void *stream, uint64_t start_ns) {
    int saved = errno;
    struct ties *ties = thread->nccl.ties;
    bool alone = communicator->description.size == 1;
    struct record_collective record = {
        .start_ns = start_ns,
        .duration_ns = clock_now_ns() - start_ns,
        .correlation = ties ? sole_launch(ties, plain_stream(stream), alone) : 0,
        .sequence = note->sequence,
        .bytes = note->bytes,
        .communicator = communicator->description.number,
        .peer = note->peer,
        .thread = thread->id,
        .type = type_name(note->type),
        .operation = note->operation,
        .flags = note->flags};
    if (ties && is_launched_later(note, alone) && ties->count < WAITING_LIMIT)
        ties->waiting[ties->count++] = (struct waiting){record, plain_stream(stream)};
    else
        threads_push(thread, RECORD_COLLECTIVE, &record, sizeof record);
    errno = saved;
}

void ties_before_group_end(struct thread *thread) {
    if (thread->nccl.ties)
        thread->nccl.ties->lane_count = 0;
}

// A communicator's part of a group runs as one kernel, in one of the streams that it was given.
// Returns its correlation id, or 0 if several kernels might be it.
static uint64_t launch_of(struct ties *ties, uint32_t communicator) {
    const struct lane *found = NULL;
    for (const struct waiting *each = ties->waiting; each < ties->waiting + ties->count; each++) {
        const struct lane *lane =
            each->record.communicator == communicator ? find_lane(ties, each->stream) : NULL;
        if (!lane || !lane->kernels.count)
            continue;
        if (lane->kernels.count > 1 || (found && found != lane))
            return 0;
        found = lane;
    }
    return found ? found->kernels.correlation : 0;
}

void ties_after_group_end(struct thread *thread, bool failed) {
    struct ties *ties = thread->nccl.ties;
    if (!ties || !ties->count)
        return;
    int saved = errno;
    uint32_t communicator = 0;
    uint64_t correlation = 0;
    for (size_t i = 0; i < ties->count; i++) {
        struct record_collective *record = &ties->waiting[i].record;
        if (record->communicator != communicator) {
            communicator = record->communicator;
            correlation = launch_of(ties, communicator);
        }
        record->correlation = correlation;
        record->flags |= failed ? COLLECTIVE_FAILED : 0;
        threads_push(thread, RECORD_COLLECTIVE, record, sizeof *record);
    }
    ties->count = 0;
    errno = saved;
}
