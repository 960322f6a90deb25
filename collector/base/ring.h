// Lock-free rings of records, each with one producer and one consumer. A ring is a chain of pages
// from a bounded pool, so one busy thread can use all the room that idle ones leave. A producer
// never blocks or allocates; one that stops in mid-record holds up no other.
#ifndef GPUSHIM_COLLECTOR_BASE_RING_H
#define GPUSHIM_COLLECTOR_BASE_RING_H

#include "collector/base/bell.h"
#include "collector/base/processor.h"
#include "collector/base/slots.h"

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
    // One store to `write` commits a record, so a producer that is cancelled cannot half do so.
    _Alignas(64) _Atomic(char *) write;
    char *write_end;
    char *first; // set before `write` leaves NULL
    _Alignas(64) char *read;
};

bool ring_pool_init(struct ring_pool *pool, size_t size_bytes, struct bell *consumer);

// Stands before each record. With kind RING_NEXT_PAGE it ends a page, and `value` is the next
// page's number; otherwise `value` is the distance to the next header.
struct ring_header {
    uint32_t kind, value;
};
#define RING_NEXT_PAGE UINT32_MAX

bool ring_turn_page(struct ring *ring, struct ring_pool *pool);

static inline size_t ring_whole_bytes(size_t size_bytes) {
    return sizeof(struct ring_header) + (size_bytes + 7) / 8 * 8;
}

static inline char *ring_place(const struct ring *ring) {
    return atomic_load_explicit(&ring->write, memory_order_relaxed);
}

// Producer. Whether a record fits without another page.
static inline bool ring_fits(const struct ring *ring, size_t size_bytes) {
    return (uintptr_t)ring->write_end - (uintptr_t)ring_place(ring) >= ring_whole_bytes(size_bytes);
}

// Producer. Room for a record that fits, aligned to 8 bytes. The consumer sees nothing of it before
// ring_commit.
static inline void *ring_begin(struct ring *ring, unsigned kind, size_t size_bytes) {
    struct ring_header *header = (struct ring_header *)ring_place(ring);
    *header = (struct ring_header){kind, (uint32_t)ring_whole_bytes(size_bytes)};
    return header + 1;
}

// Producer. The same for any record, or NULL if the pool is used up.
static inline void *ring_reserve(struct ring *ring, struct ring_pool *pool, unsigned kind,
                                 size_t size_bytes) {
    if (!ring_fits(ring, size_bytes) && !ring_turn_page(ring, pool))
        return NULL;
    return ring_begin(ring, kind, size_bytes);
}

static inline void ring_commit(struct ring *ring) {
    char *place = ring_place(ring);
    place += ((struct ring_header *)place)->value;
    // The consumer's core read these lines last. Fetched now, they come during the job's next call.
    processor_prefetch_for_writing(place + CACHE_LINE_BYTES);
    processor_prefetch_for_writing(place + 2 * CACHE_LINE_BYTES);
    // Release: the record is visible to whoever sees the place after it.
    atomic_store_explicit(&ring->write, place, memory_order_release);
}

// Producer. Makes the ring fit to write again, after a producer was cut off at any instruction.
void ring_mend(struct ring *ring, const struct ring_pool *pool);

// Consumer. Visits the records that were committed before the call, and returns their number.
typedef void ring_visitor(unsigned kind, const void *record);
uint64_t ring_drain(struct ring *ring, struct ring_pool *pool, ring_visitor *visit);

// Gives back the last page of a drained ring. The caller must be both of its sides for the moment.
void ring_empty(struct ring *ring, struct ring_pool *pool);

#endif
