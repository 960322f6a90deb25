#include "collector/nccl/communicators.h"

#include <stdlib.h>
#include <string.h>

#include "collector/calls/threads.h"
#include "collector/log.h"

enum { BUCKETS = 2 * COMMUNICATORS_LIMIT };

static _Atomic(struct communicator *) by_number[COMMUNICATORS_LIMIT], by_handle[BUCKETS];
static atomic_size_t count;

size_t communicators_count(void) {
    size_t taken = atomic_load(&count);
    return taken < COMMUNICATORS_LIMIT ? taken : COMMUNICATORS_LIMIT;
}

struct communicator *communicators_at(size_t index) {
    return atomic_load(&by_number[index]);
}

static size_t first_bucket(const void *handle) {
    return communicators_mix(0, (uintptr_t)handle) % BUCKETS;
}

struct communicator *communicators_find(const void *handle) {
    for (size_t i = first_bucket(handle);; i = (i + 1) % BUCKETS) {
        struct communicator *found = atomic_load_explicit(&by_handle[i], memory_order_acquire);
        if (!found || found->handle == handle)
            return found;
    }
}

static void publish(struct communicator *fresh) {
    atomic_store(&by_number[fresh->description.number - 1], fresh);
    for (size_t i = first_bucket(fresh->handle);; i = (i + 1) % BUCKETS) {
        struct communicator *found = NULL;
        if (atomic_compare_exchange_strong(&by_handle[i], &found, fresh))
            return;
        if (found->handle == fresh->handle) {
            atomic_store(&by_handle[i], fresh);
            return;
        }
    }
}

// With NCCL_COMM_ID, one communicator after another is made from the same id.
static uint64_t identity_from(uint64_t seed, uint32_t rank) {
    uint64_t earlier = 0;
    for (size_t i = 0, known = communicators_count(); i < known; i++) {
        const struct communicator *other = communicators_at(i);
        earlier += other && other->seed == seed && other->description.rank == rank;
    }
    return seed ? communicators_mix(seed, earlier) | 1 : 0;
}

struct communicator *communicators_add(const void *handle, struct record_communicator description,
                                       uint64_t seed) {
    size_t index = atomic_fetch_add(&count, 1);
    if (index == COMMUNICATORS_LIMIT)
        log_warn("the job has made over %d NCCL communicators; later ones are not recorded",
                 COMMUNICATORS_LIMIT);
    if (index >= COMMUNICATORS_LIMIT)
        return NULL;
    struct communicator *fresh = calloc(1, sizeof *fresh + description.size * sizeof *fresh->peers);
    if (!fresh)
        return NULL;
    if (description.label.size > sizeof fresh->label)
        description.label.size = sizeof fresh->label;
    if (description.label.size)
        memcpy(fresh->label, description.label.data, description.label.size);
    description.label.data = description.members.data = fresh->label;
    description.number = (uint32_t)index + 1;
    description.identity = identity_from(seed, description.rank);
    fresh->description = description;
    fresh->handle = handle;
    fresh->seed = seed;
    publish(fresh);
    bell_ring(&state.flush_bell); // it may tell the rank
    return fresh;
}

// A reader that sees any of the new words also sees `begun`, and so knows the old entry is gone.
static inline void write_note(struct communicator *communicator, uint64_t place,
                              const struct operation_note *note) {
    _Atomic uint64_t *words = communicator->latest[place % COMMUNICATOR_LATEST];
    uint64_t rest = (uint64_t)note->peer << 32 | (uint64_t)note->flags << 16 |
                    (uint64_t)note->type << 8 | note->operation;
    atomic_store_explicit(&communicator->begun, place + 1, memory_order_relaxed);
    atomic_store_explicit(&words[0], note->sequence, memory_order_release);
    atomic_store_explicit(&words[1], note->bytes, memory_order_release);
    atomic_store_explicit(&words[2], rest, memory_order_release);
    atomic_store_explicit(&communicator->noted, place + 1, memory_order_release);
}

size_t communicators_latest(const struct communicator *communicator,
                            struct operation_note notes[COMMUNICATOR_LATEST]) {
    uint64_t end = atomic_load(&communicator->noted);
    size_t taken = 0;
    for (uint64_t i = end > COMMUNICATOR_LATEST ? end - COMMUNICATOR_LATEST : 0; i < end; i++) {
        const _Atomic uint64_t *words = communicator->latest[i % COMMUNICATOR_LATEST];
        uint64_t sequence = words[0], bytes = words[1], rest = words[2];
        if (atomic_load(&communicator->begun) <= i + COMMUNICATOR_LATEST)
            notes[taken++] = (struct operation_note){.sequence = sequence,
                                                     .bytes = bytes,
                                                     .peer = (uint32_t)(rest >> 32),
                                                     .operation = (uint8_t)rest,
                                                     .type = (uint8_t)(rest >> 8),
                                                     .flags = (uint8_t)(rest >> 16)};
    }
    return taken;
}

// `change` is 1 or -1. Returns the sequence number that is then reached.
static inline uint64_t tally(struct communicator *communicator, const struct operation_note *note,
                             uint64_t change) {
    if (note->flags & COLLECTIVE_CAPTURED) {
        threads_count_up(&communicator->captured, change);
        return 0;
    }
    threads_count_up(&communicator->bytes, change * note->bytes);
    if (note->operation != OPERATION_SEND && note->operation != OPERATION_RECEIVE) {
        threads_count_up(&communicator->collectives, change);
        return atomic_load_explicit(&communicator->collectives, memory_order_relaxed);
    }
    bool sends = note->operation == OPERATION_SEND;
    threads_count_up(sends ? &communicator->sends : &communicator->receives, change);
    if (!note->peer)
        return 0;
    return sends ? (communicator->peers[note->peer - 1].sends += change)
                 : (communicator->peers[note->peer - 1].receives += change);
}

void communicators_count_in(struct communicator *communicator, struct operation_note *note) {
    note->sequence = tally(communicator, note, 1);
    write_note(communicator, atomic_load_explicit(&communicator->noted, memory_order_relaxed),
               note);
}

void communicators_count_out(struct communicator *communicator, struct operation_note *note) {
    tally(communicator, note, (uint64_t)-1);
    note->sequence = 0;
    note->flags |= COLLECTIVE_FAILED;
    write_note(communicator, atomic_load(&communicator->noted) - 1, note);
}
