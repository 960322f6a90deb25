#include "trace/model/native_join.h"

#include <string.h>

enum { CACHED_AT_FIRST = 2, CACHED_CHUNKS = 16 };

struct cached {
    const struct indexed_chunk *indexed;
    struct chunk *chunk;
    uint64_t last_use;
    bool listed;
    pair_list calls; // correlation and row, sorted, once `listed`
};

struct join {
    struct native *native;
    uint64_t kinds; // that the scan itself gives
    struct cached cache[CACHED_CHUNKS];
    size_t slots; // those in use
    const struct indexed_chunk *evicted[CACHED_CHUNKS];
    uint64_t uses, evictions;
    pair_list wanted, scratch; // correlation and row, sorted
    LIST(uint64_t) call_ns, return_ns;
    bool in_full;
    LIST(struct launch) launches;
};

struct join *join_new(struct native *native, uint64_t kinds) {
    struct join *join = heap_zeroed(1, sizeof *join);
    join->native = native;
    join->kinds = kinds;
    join->slots = CACHED_AT_FIRST;
    return join;
}

void join_free(struct join *join) {
    for (size_t i = 0; i < CACHED_CHUNKS; i++) {
        if (join->cache[i].chunk)
            chunk_free(join->cache[i].chunk);
        free(join->cache[i].calls.items);
    }
    free(join->wanted.items);
    free(join->scratch.items);
    free(join->call_ns.items);
    free(join->return_ns.items);
    free(join->launches.items);
    free(join);
}

// A small cache stays in the processor's, so it grows only when a larger one would have helped.
static struct cached *make_room(struct join *join, struct cached *oldest,
                                const struct indexed_chunk *wanted) {
    for (size_t i = 0; i < CACHED_CHUNKS && join->slots < CACHED_CHUNKS; i++)
        if (join->evicted[i] == wanted)
            return &join->cache[join->slots++];
    join->evicted[join->evictions++ % CACHED_CHUNKS] = oldest->indexed;
    return oldest;
}

static void narrow(const struct join *join, struct chunk *chunk) {
    enum {
        TIMES =
            1 << COLUMN_call_start_ns | 1 << COLUMN_call_duration_ns | 1 << COLUMN_call_correlation
    };
    uint64_t whole = join->kinds | (join->in_full ? KIND(CALL) : 0);
    for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++)
        chunk_narrow(chunk, kind, whole >> kind & 1 ? UINT64_MAX : kind == RECORD_CALL ? TIMES : 0);
}

static struct cached *fetch(struct join *join, struct indexed_chunk *indexed) {
    struct cached *slot = &join->cache[0];
    for (size_t i = 0; i < join->slots && slot->indexed != indexed; i++)
        if (join->cache[i].indexed == indexed || join->cache[i].last_use < slot->last_use)
            slot = &join->cache[i];
    if (slot->indexed != indexed) {
        slot = make_room(join, slot, indexed);
        if (!slot->chunk)
            slot->chunk = native_chunk_new();
        narrow(join, slot->chunk);
        slot->listed = false;
        slot->indexed = native_load(join->native, indexed, slot->chunk) ? indexed : NULL;
    }
    slot->last_use = slot->indexed ? ++join->uses : 0;
    return slot->indexed ? slot : NULL;
}

const struct chunk *join_host_chunk(struct join *join, struct indexed_chunk *indexed) {
    const struct cached *slot = fetch(join, indexed);
    return slot ? slot->chunk : NULL;
}

static void list_calls(struct join *join, struct cached *slot) {
    size_t rows = chunk_rows(slot->chunk, RECORD_CALL), count = 0;
    const uint64_t *correlations = chunk_column(slot->chunk, RECORD_CALL, COLUMN_call_correlation);
    LIST_RESERVE(slot->calls, rows);
    for (size_t row = 0; row < rows; row++)
        if (correlations[row])
            slot->calls.items[count++] = (struct pair){correlations[row], row};
    slot->calls.count = count;
    pairs_sort(&slot->calls, &join->scratch);
    slot->listed = true;
}

static struct launch launch_of(const uint64_t *const *columns, size_t row) {
    return (struct launch){.start_ns = columns[COLUMN_call_start_ns][row],
                           .duration_ns = columns[COLUMN_call_duration_ns][row],
                           .thread = (uint32_t)columns[COLUMN_call_thread][row],
                           .api = (uint32_t)columns[COLUMN_call_api][row],
                           .stack = (uint32_t)columns[COLUMN_call_stack][row],
                           .category = (uint8_t)columns[COLUMN_call_category][row],
                           .flags = (uint8_t)columns[COLUMN_call_flags][row]};
}

// Goes through the wanted ids from `at` on, and the chunk's, side by side.
static void pair_up(struct join *join, const struct cached *slot, size_t at) {
    const pair_list *wanted = &join->wanted, *calls = &slot->calls;
    const uint64_t *columns[COLUMNS_call];
    for (unsigned i = 0; i < COLUMNS_call; i++)
        columns[i] = chunk_column(slot->chunk, RECORD_CALL, i);
    uint64_t *call_ns = join->call_ns.items;
    size_t next = pairs_search(calls, wanted->items[at].key);
    while (at < wanted->count && next < calls->count) {
        struct pair work = wanted->items[at], call = calls->items[next];
        if (call.key < work.key) {
            next++;
            continue;
        }
        if (call.key == work.key && !call_ns[work.value]) {
            call_ns[work.value] = columns[COLUMN_call_start_ns][call.value];
            join->return_ns.items[work.value] =
                capped_sum(call_ns[work.value], columns[COLUMN_call_duration_ns][call.value]);
            if (join->in_full && call_ns[work.value])
                join->launches.items[work.value] = launch_of(columns, call.value);
        }
        at++;
    }
}

static void match(struct join *join, struct indexed_chunk *host) {
    const pair_list *wanted = &join->wanted;
    uint64_t *call_ns = join->call_ns.items, last_link = host->header.last_link;
    size_t at = pairs_search(wanted, host->header.first_link);
    while (at < wanted->count && wanted->items[at].key <= last_link &&
           call_ns[wanted->items[at].value])
        at++;
    bool needed = at < wanted->count && wanted->items[at].key <= last_link;
    struct cached *slot = needed ? fetch(join, host) : NULL;
    if (!slot)
        return;
    if (!slot->listed)
        list_calls(join, slot);
    pair_up(join, slot, at);
}

// The next host chunk, from *at in `linked`, whose ids overlap [first, last]; or NULL.
static struct indexed_chunk *next_overlap(const struct native *native, size_t *at, uint64_t first,
                                          uint64_t last) {
    while (*at < native->linked.count && native->linked.items[*at].key <= last) {
        struct indexed_chunk *host = &native->chunks.items[native->linked.items[(*at)++].value];
        if (host->header.last_link >= first)
            return host;
    }
    return NULL;
}

const uint64_t *join_calls(struct join *join, const uint64_t *correlations, size_t rows) {
    pair_list *wanted = &join->wanted;
    LIST_RESERVE(join->call_ns, rows);
    LIST_RESERVE(join->return_ns, rows);
    LIST_RESERVE(*wanted, rows);
    wanted->count = 0;
    for (size_t row = 0; row < rows; row++) {
        join->call_ns.items[row] = join->return_ns.items[row] = 0;
        if (correlations[row])
            wanted->items[wanted->count++] = (struct pair){correlations[row], row};
    }
    if (join->in_full) {
        LIST_RESERVE(join->launches, rows);
        memset(join->launches.items, 0, rows * sizeof *join->launches.items);
    }
    if (!wanted->count)
        return join->call_ns.items;
    pairs_sort(wanted, &join->scratch);
    uint64_t first = wanted->items[0].key, last = wanted->items[wanted->count - 1].key;
    size_t at = pairs_search(&join->native->link_reach, first);
    for (struct indexed_chunk *host; (host = next_overlap(join->native, &at, first, last));)
        match(join, host);
    return join->call_ns.items;
}

const uint64_t *join_returns(const struct join *join) {
    return join->return_ns.items;
}

void join_in_full(struct join *join) {
    for (size_t i = 0; i < CACHED_CHUNKS && !join->in_full; i++)
        join->cache[i].indexed = NULL;
    join->in_full = true;
}

const struct launch *join_launches(const struct join *join) {
    return join->launches.items;
}

uint64_t join_earliest_ns(const struct join *join, const struct chunk_header *gpu) {
    uint64_t earliest_ns = gpu->first_ns;
    size_t at = pairs_search(&join->native->link_reach, gpu->first_link);
    for (const struct indexed_chunk *host;
         (host = next_overlap(join->native, &at, gpu->first_link, gpu->last_link));)
        earliest_ns = lesser(earliest_ns, host->header.first_ns);
    return earliest_ns;
}

bool join_may_select(const struct join *join, const struct chunk_header *gpu,
                     const struct selection *selection) {
    size_t at = pairs_search(&join->native->link_reach, gpu->first_link);
    for (const struct indexed_chunk *host;
         (host = next_overlap(join->native, &at, gpu->first_link, gpu->last_link));)
        if (selection_meets(selection, host->header.first_ns, capped_sum(host->header.last_ns, 1)))
            return true;
    return false;
}
