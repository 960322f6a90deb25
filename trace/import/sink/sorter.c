#include "trace/import/sink/sorter.h"

#include "trace/model/pairs.h"
#include "trace/model/queue.h"

#include <string.h>

enum { POOL_BYTES = 12 << 20, WRITE_BYTES = 1 << 16, READ_BYTES = 1 << 14 };

// A sorted run in the pool's file, and the part of it that has been read.
struct spilled_run {
    uint64_t offset, end;
    char *buffer;
    size_t at, size_bytes;
};

struct sorter {
    struct sorter_pool *pool;
    LIST(char) held;
    pair_list order; // the key of each held item, and its offset
    LIST(struct spilled_run) runs;
    bool reading;
    size_t next;
    turn_queue heads; // the next item of each run
};

static uint64_t key_of(int64_t time_ns) {
    return (uint64_t)time_ns ^ UINT64_C(1) << 63;
}

static size_t size_of(const struct sorted *item) {
    return sizeof *item + item->size_bytes;
}

struct sorter *sorter_new(struct sorter_pool *pool) {
    struct sorter *sorter = heap_zeroed(1, sizeof *sorter);
    sorter->pool = pool;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    *LIST_ADD(pool->sorters) = sorter;
    return sorter;
}

static const struct sorted *held_item(const struct sorter *sorter, size_t index) {
    return (const void *)(sorter->held.items + sorter->order.items[index].value);
}

static void release_held(struct sorter *sorter) {
    free(sorter->held.items);
    free(sorter->order.items);
    memset(&sorter->held, 0, sizeof sorter->held);
    sorter->order = (pair_list){0};
}

static void spill(struct sorter *sorter) {
    struct scratch *file = &sorter->pool->spilled;
    char buffer[WRITE_BYTES];
    size_t used = 0;
    uint64_t offset = file->size_bytes;
    pairs_sort_once(&sorter->order);
    for (size_t i = 0; i < sorter->order.count; i++) {
        const struct sorted *item = held_item(sorter, i);
        if (used + size_of(item) > sizeof buffer) {
            scratch_append(file, buffer, used);
            used = 0;
        }
        memcpy(buffer + used, item, size_of(item));
        used += size_of(item);
    }
    scratch_append(file, buffer, used);
    *LIST_ADD(sorter->runs) = (struct spilled_run){.offset = offset, .end = file->size_bytes};
    sorter->pool->held_bytes -= sorter->held.count;
    sorter->held.count = sorter->order.count = 0;
}

// The one that is being filled keeps its memory for the next run.
static void make_room(struct sorter *filling) {
    struct sorter *largest = filling;
    for (size_t i = 0; i < filling->pool->sorters.count; i++) {
        struct sorter *other = filling->pool->sorters.items[i];
        if (!other->reading && other->held.count > largest->held.count)
            largest = other;
    }
    spill(largest);
    if (largest != filling)
        release_held(largest);
}

void sorter_add(struct sorter *sorter, int64_t time_ns, uint32_t tag, const void *data,
                size_t size_bytes) {
    struct sorted head = {time_ns, tag, (uint32_t)(size_bytes + 7) & ~UINT32_C(7)};
    if (sorter->pool->held_bytes >= POOL_BYTES)
        make_room(sorter);
    size_t at = sorter->held.count;
    LIST_WIDEN(sorter->held, at + size_of(&head));
    memset(sorter->held.items + at + size_of(&head) - 8, 0, 8); // the padding
    memcpy(sorter->held.items + at, &head, sizeof head);
    memcpy(sorter->held.items + at + sizeof head, data, size_bytes);
    LIST_WIDEN(sorter->order, sorter->order.count + 1);
    sorter->order.items[sorter->order.count++] = (struct pair){key_of(time_ns), at};
    sorter->held.count += size_of(&head);
    sorter->pool->held_bytes += size_of(&head);
}

static const struct sorted *head_of(const struct spilled_run *run) {
    return (const void *)(run->buffer + run->at);
}

// Makes the run's next item whole in its buffer. False if it has no more.
static bool load(const struct sorter *sorter, struct spilled_run *run) {
    size_t left = run->size_bytes - run->at;
    if (left >= sizeof(struct sorted) && left >= size_of(head_of(run)))
        return true;
    run->offset -= left;
    run->at = 0;
    run->size_bytes = lesser(READ_BYTES, run->end - run->offset);
    if (!run->buffer)
        run->buffer = heap_zeroed(1, READ_BYTES);
    scratch_read(&sorter->pool->spilled, run->offset, run->buffer, run->size_bytes);
    run->offset += run->size_bytes;
    return run->size_bytes > 0;
}

static struct turn turn_of(const struct sorter *sorter, uint32_t run) {
    return (struct turn){key_of(head_of(&sorter->runs.items[run])->time_ns), run, run};
}

static void start_reading(struct sorter *sorter) {
    sorter->reading = true;
    if (!sorter->runs.count) {
        sorter->pool->held_bytes -= sorter->held.count;
        pairs_sort_once(&sorter->order);
        return;
    }
    spill(sorter);
    release_held(sorter);
    for (uint32_t i = 0; i < sorter->runs.count; i++)
        if (load(sorter, &sorter->runs.items[i]))
            queue_add(&sorter->heads, turn_of(sorter, i));
}

static void pass_head(struct sorter *sorter) {
    uint32_t index = sorter->heads.items[0].value;
    struct spilled_run *run = &sorter->runs.items[index];
    run->at += size_of(head_of(run));
    if (load(sorter, run))
        queue_replace_next(&sorter->heads, turn_of(sorter, index));
    else
        queue_take(&sorter->heads);
}

static void empty(struct sorter *sorter) {
    release_held(sorter);
    for (size_t i = 0; i < sorter->runs.count; i++)
        free(sorter->runs.items[i].buffer);
    free(sorter->runs.items);
    free(sorter->heads.items);
    *sorter = (struct sorter){.pool = sorter->pool, .reading = true};
}

const struct sorted *sorter_next(struct sorter *sorter) {
    if (!sorter->reading)
        start_reading(sorter);
    else if (sorter->heads.count)
        pass_head(sorter);
    if (sorter->heads.count)
        return head_of(&sorter->runs.items[sorter->heads.items[0].value]);
    if (sorter->next < sorter->order.count)
        return held_item(sorter, sorter->next++);
    empty(sorter);
    return NULL;
}

void sorter_pool_free(struct sorter_pool *pool) {
    for (size_t i = 0; i < pool->sorters.count; i++) {
        empty(pool->sorters.items[i]);
        free(pool->sorters.items[i]);
    }
    free(pool->sorters.items);
    scratch_close(&pool->spilled);
}
