#include "collector/ring.h"

#include "collector/processor.h"

enum { LEAST_PAGE_BYTES = 2048, PAGES_WANTED = 4096, WAKES_PER_POOL = 16 };

// Stands before each record. With kind NEXT_PAGE it ends a page, and `value` is the next page's
// number; otherwise `value` is the distance to the next header.
struct header {
    uint32_t kind, value;
};
#define NEXT_PAGE UINT32_MAX

_Static_assert(RING_RECORD_LIMIT_BYTES + 2 * sizeof(struct header) <= LEAST_PAGE_BYTES,
               "a page holds any record and a link");

bool ring_pool_init(struct ring_pool *pool, size_t size_bytes, struct bell *consumer) {
    pool->page_bytes = LEAST_PAGE_BYTES;
    while (size_bytes / (2 * pool->page_bytes) >= PAGES_WANTED)
        pool->page_bytes *= 2;
    pool->page_count = size_bytes / pool->page_bytes;
    pool->consumer = consumer;
    pool->pages = slots_map(size_bytes);
    pool->taken = slots_map(SLOT_WORDS(pool->page_count) * sizeof(slot_word));
    return pool->pages && pool->taken;
}

static size_t take_page(struct ring_pool *pool) {
    if (atomic_load_explicit(&pool->pages_used, memory_order_relaxed) >= pool->page_count)
        return SLOT_NONE;
    size_t page = slots_take(pool->taken, pool->page_count);
    if (page == SLOT_NONE)
        return page;
    size_t used = atomic_fetch_add(&pool->pages_used, 1) + 1;
    if (used % (pool->page_count / WAKES_PER_POOL + 1) == 0)
        bell_ring(pool->consumer);
    return page;
}

static bool turn_page(struct ring *ring, struct ring_pool *pool) {
    size_t page = take_page(pool);
    if (page == SLOT_NONE)
        return false;
    char *start = pool->pages + page * pool->page_bytes;
    if (ring->write)
        *(struct header *)ring->write = (struct header){NEXT_PAGE, (uint32_t)page};
    else
        ring->first = start;
    ring->write = start;
    ring->write_end = start + pool->page_bytes - sizeof(struct header);
    return true;
}

HOT void *ring_reserve(struct ring *ring, struct ring_pool *pool, unsigned kind,
                       size_t size_bytes) {
    size_t whole_bytes = sizeof(struct header) + (size_bytes + 7) / 8 * 8;
    if ((uintptr_t)ring->write_end - (uintptr_t)ring->write < whole_bytes && !turn_page(ring, pool))
        return NULL;
    struct header *header = (struct header *)ring->write;
    *header = (struct header){kind, (uint32_t)whole_bytes};
    return header + 1;
}

HOT void ring_commit(struct ring *ring) {
    ring->write += ((struct header *)ring->write)->value;
    // The consumer's core read these lines last. Fetched now, they arrive during the job's next
    // call.
    processor_prefetch_for_writing(ring->write + CACHE_LINE_BYTES);
    processor_prefetch_for_writing(ring->write + 2 * CACHE_LINE_BYTES);
    // Release: the record, and any page link before it, are visible to whoever sees the count.
    uint64_t pushed = atomic_load_explicit(&ring->pushed, memory_order_relaxed);
    atomic_store_explicit(&ring->pushed, pushed + 1, memory_order_release);
}

static void give_page(struct ring_pool *pool, const char *inside) {
    atomic_fetch_sub(&pool->pages_used, 1);
    slots_give(pool->taken, (size_t)(inside - pool->pages) / pool->page_bytes);
}

static const struct header *next_header(struct ring *ring, struct ring_pool *pool) {
    if (!ring->read)
        ring->read = ring->first;
    for (;;) {
        const struct header *header = (const struct header *)ring->read;
        if (header->kind != NEXT_PAGE)
            return header;
        const char *finished = ring->read;
        ring->read = pool->pages + header->value * pool->page_bytes;
        give_page(pool, finished);
    }
}

uint64_t ring_drain(struct ring *ring, struct ring_pool *pool, ring_visitor *visit) {
    uint64_t count = atomic_load_explicit(&ring->pushed, memory_order_acquire) - ring->popped;
    for (uint64_t i = 0; i < count; i++) {
        const struct header *header = next_header(ring, pool);
        visit(header->kind, header + 1);
        ring->read += header->value;
    }
    ring->popped += count;
    return count;
}

// A producer that was cut off may have turned a page that the consumer has not reached.
void ring_empty(struct ring *ring, struct ring_pool *pool) {
    if (!ring->write)
        return;
    const char *read = ring->read ? ring->read : ring->first;
    while (read != ring->write) {
        const char *next = pool->pages + ((const struct header *)read)->value * pool->page_bytes;
        give_page(pool, read);
        read = next;
    }
    give_page(pool, read);
    ring->write = ring->write_end = ring->first = ring->read = NULL;
}
