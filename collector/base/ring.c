#include "collector/base/ring.h"

enum { LEAST_PAGE_BYTES = 2048, PAGES_WANTED = 4096, WAKES_PER_POOL = 16 };

_Static_assert(RING_RECORD_LIMIT_BYTES + 2 * sizeof(struct ring_header) <= LEAST_PAGE_BYTES,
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

static size_t page_of(const struct ring_pool *pool, const char *inside) {
    return (size_t)(inside - pool->pages) / pool->page_bytes;
}

static char *end_of(const struct ring_pool *pool, size_t page) {
    return pool->pages + (page + 1) * pool->page_bytes - sizeof(struct ring_header);
}

void ring_mend(struct ring *ring, const struct ring_pool *pool) {
    const char *place = ring_place(ring);
    ring->write_end = place ? end_of(pool, page_of(pool, place)) : NULL;
}

HOT bool ring_turn_page(struct ring *ring, struct ring_pool *pool) {
    size_t page = take_page(pool);
    if (page == SLOT_NONE)
        return false;
    char *start = pool->pages + page * pool->page_bytes;
    processor_prefetch_for_writing(start + CACHE_LINE_BYTES);
    char *place = ring_place(ring);
    if (place)
        *(struct ring_header *)place = (struct ring_header){RING_NEXT_PAGE, (uint32_t)page};
    else
        ring->first = start;
    atomic_store_explicit(&ring->write, start, memory_order_release);
    ring->write_end = end_of(pool, page);
    return true;
}

static void give_page(struct ring_pool *pool, const char *inside) {
    atomic_fetch_sub(&pool->pages_used, 1);
    slots_give(pool->taken, page_of(pool, inside));
}

uint64_t ring_drain(struct ring *ring, struct ring_pool *pool, ring_visitor *visit) {
    const char *end = atomic_load_explicit(&ring->write, memory_order_acquire);
    if (end && !ring->read)
        ring->read = ring->first;
    uint64_t count = 0;
    while (ring->read != end) {
        const struct ring_header *header = (const struct ring_header *)ring->read;
        if (header->kind == RING_NEXT_PAGE) {
            ring->read = pool->pages + header->value * pool->page_bytes;
            give_page(pool, (const char *)header);
        } else {
            visit(header->kind, header + 1);
            ring->read += header->value;
            count++;
        }
    }
    return count;
}

void ring_empty(struct ring *ring, struct ring_pool *pool) {
    if (ring->read)
        give_page(pool, ring->read);
    atomic_store_explicit(&ring->write, NULL, memory_order_relaxed);
    ring->write_end = ring->first = ring->read = NULL;
}
