// Lock-free rings of records, each with one producer and one consumer. A ring is a chain of pages
// from a bounded pool, so one busy thread can use all the room that idle ones leave. A producer
// never blocks or allocates; one that stops in mid-record holds up no other.
#ifndef GPUSHIM_COLLECTOR_RING_H
#define GPUSHIM_COLLECTOR_RING_H

#include "collector/bell.h"
#include "collector/slots.h"

enum { RING_RECORD_LIMIT_BYTES = 1536 };

struct ring_pool {
    char *pages;
    slot_word *taken;
    size_t page_bytes, page_count;
    atomic_size_t pages_used;
    struct bell *consumer; // rung as the pool fills
};

// All zero is an empty ring. The two sides are on separate cache lines.
struct ring {
    _Alignas(64) char *write, *write_end;
    char *first; // set once, before the first record is published
    _Atomic uint64_t pushed;
    _Alignas(64) char *read;
    uint64_t popped;
};

bool ring_pool_init(struct ring_pool *pool, size_t size_bytes, struct bell *consumer);

// Producer. Room for a record, aligned to 8 bytes, or NULL if the pool is used up. The consumer
// sees nothing of it before ring_commit.
void *ring_reserve(struct ring *ring, struct ring_pool *pool, unsigned kind, size_t size_bytes);
void ring_commit(struct ring *ring);

// Consumer. Visits the records that were committed before the call, and returns their number.
typedef void ring_visitor(unsigned kind, const void *record);
uint64_t ring_drain(struct ring *ring, struct ring_pool *pool, ring_visitor *visit);

// Gives back the last page of a drained ring. The caller must be both of its sides for the moment.
void ring_empty(struct ring *ring, struct ring_pool *pool);

#endif
