// The process's NCCL communicators, each with its running counts and its latest operations, traced
// or not. An entry is never freed or reused, so any thread may read one, without a lock. NCCL lets
// one thread at a time use a communicator, and that thread is the entry's only writer.
#ifndef GPUSHIM_COLLECTOR_NCCL_COMMUNICATORS_H
#define GPUSHIM_COLLECTOR_NCCL_COMMUNICATORS_H

#include <stdatomic.h>

#include "trace/format/schema.h"

enum { COMMUNICATORS_LIMIT = 4096, COMMUNICATOR_LATEST = 64, COMMUNICATOR_LABEL_BYTES = 64 };

// The fields are those of a `collective` record, but `type` is NCCL's number for it.
struct operation_note {
    uint64_t sequence, bytes;
    uint32_t peer;
    uint8_t operation, type, flags;
};

struct communicator {
    struct record_communicator description; // constant
    const void *handle;
    atomic_bool ended; // the job has begun to destroy or abort it
    // An operation counts from the moment that it is called. One that NCCL refuses is taken off
    // again. One that goes into a graph counts only as `captured`, and its replays are not seen.
    _Atomic uint64_t collectives, sends, receives, bytes, captured;
    _Atomic uint64_t begun, noted; // entries of `latest`
    _Atomic uint64_t latest[COMMUNICATOR_LATEST][3];
    // The writer's alone.
    uint64_t seed; // what `identity` was made from
    uint32_t splits, shrinks;
    char label[COMMUNICATOR_LABEL_BYTES];
    struct {
        uint64_t sends, receives;
    } peers[];
};

// For walking them in the order of their numbers. An entry below the count may still be NULL.
size_t communicators_count(void);
struct communicator *communicators_at(size_t index);

// Copies the latest operations, oldest first, and returns how many.
size_t communicators_latest(const struct communicator *communicator,
                            struct operation_note notes[COMMUNICATOR_LATEST]);

// The job's threads. The latest communicator that had this handle, or NULL.
struct communicator *communicators_find(const void *handle);

// Gives it a number, and an identity from `seed`, which is the same in all members or else 0.
// NULL if there is no room.
struct communicator *communicators_add(const void *handle, struct record_communicator description,
                                       uint64_t seed);

// Counts an operation, and fills in its sequence number.
void communicators_count_in(struct communicator *communicator, struct operation_note *note);
// NCCL has refused the operation that was counted last.
void communicators_count_out(struct communicator *communicator, struct operation_note *note);

static inline uint64_t communicators_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ hash >> 29;
}

#endif
