#include "trace/analysis/memory/blocks.h"

static size_t home_of(const struct blocks *blocks, const struct block *block) {
    uint64_t key = block->address ^ block->address >> 32;
    return (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & (blocks->slot_count - 1);
}

static size_t slot_of(const struct blocks *blocks, const struct block *like) {
    size_t at = home_of(blocks, like);
    for (; blocks->slots[at]; at = (at + 1) & (blocks->slot_count - 1)) {
        const struct block *block = &blocks->list.items[blocks->slots[at] - 1];
        if (block->address == like->address && block_is_tensor(block) == block_is_tensor(like))
            break;
    }
    return at;
}

struct block *blocks_find(const struct blocks *blocks, const struct block *like) {
    uint32_t slot = blocks->slot_count ? blocks->slots[slot_of(blocks, like)] : 0;
    return slot ? &blocks->list.items[slot - 1] : NULL;
}

static void grow(struct blocks *blocks) {
    free(blocks->slots);
    blocks->slot_count = blocks->slot_count ? blocks->slot_count * 2 : 64;
    blocks->slots = heap_zeroed(blocks->slot_count, sizeof *blocks->slots);
    for (size_t i = 0; i < blocks->list.count; i++)
        blocks->slots[slot_of(blocks, &blocks->list.items[i])] = (uint32_t)i + 1;
}

void blocks_put(struct blocks *blocks, const struct block *block) {
    if (blocks->list.count * 2 >= blocks->slot_count)
        grow(blocks);
    uint32_t *slot = &blocks->slots[slot_of(blocks, block)];
    if (*slot) {
        blocks->list.items[*slot - 1] = *block;
    } else {
        *LIST_ADD(blocks->list) = *block;
        *slot = (uint32_t)blocks->list.count;
    }
}

// Those that were pushed past the slot move back, so that no search stops short of them.
static void vacate(struct blocks *blocks, size_t hole) {
    size_t mask = blocks->slot_count - 1;
    for (size_t at = (hole + 1) & mask; blocks->slots[at]; at = (at + 1) & mask) {
        size_t home = home_of(blocks, &blocks->list.items[blocks->slots[at] - 1]);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[at];
            hole = at;
        }
    }
    blocks->slots[hole] = 0;
}

void blocks_remove(struct blocks *blocks, const struct block *found) {
    size_t index = (size_t)(found - blocks->list.items);
    vacate(blocks, slot_of(blocks, found));
    const struct block *last = &blocks->list.items[--blocks->list.count];
    if (last == found)
        return;
    blocks->slots[slot_of(blocks, last)] = (uint32_t)index + 1;
    blocks->list.items[index] = *last;
}

void blocks_free(struct blocks *blocks) {
    free(blocks->list.items);
    free(blocks->slots);
    *blocks = (struct blocks){0};
}

uint64_t listing_level(const struct record_listing *listing, bool framework) {
    return framework ? listing->allocated_bytes : listing->live_bytes;
}

static void add_listing(listing_list *listings, struct idmap *kept,
                        const struct record_listing *listing) {
    uint64_t key = listing->cause == LISTING_PEAK ? UINT64_MAX - listing->device : listing->number;
    size_t index = idmap_add(kept, key);
    if (index == listings->count)
        *LIST_ADD(*listings) = *listing;
    else if (listing->number > listings->items[index].number)
        listings->items[index] = *listing;
}

static int listing_order(const void *left, const void *right) {
    const struct record_listing *a = left, *b = right;
    return a->time_ns != b->time_ns ? order_of(a->time_ns, b->time_ns)
                                    : order_of(a->number, b->number);
}

void listings_read(listing_list *listings, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct idmap kept = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, KIND(LISTING), &everything);
    while (cursor_next(&cursor)) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            struct record_listing listing;
            batch_record(&cursor.batch, cursor.picks.items[i].row, &listing);
            if (cursor.picks.items[i].timing == TIMING_GOOD)
                add_listing(listings, &kept, &listing);
        }
    }
    cursor_close(&cursor);
    idmap_free(&kept);
    LIST_SORT(*listings, listing_order);
}

static struct block block_of_row(const struct batch *batch, size_t row) {
    struct record_held held;
    batch_record(batch, row, &held);
    return (struct block){
        .address = held.address,
        .bytes = held.bytes,
        .born = {held.born_ns, held.born_step, phase_of(held.born_phase)},
        .freed = {.time_ns = held.freed_ns, .phase = phase_of(held.freed_phase)},
        .stack = held.stack,
        .module = held.module,
        .memory = held.memory,
    };
}

static void read_rows(struct blocks *blocks, struct trace *trace,
                      const struct record_listing *listing) {
    struct selection moment = selection_between(trace, listing->time_ns, listing->time_ns + 1);
    struct cursor cursor;
    cursor_open(&cursor, trace, KIND(HELD), &moment);
    while (cursor_next(&cursor)) {
        for (size_t row = 0; row < cursor.batch.rows; row++) {
            if (cursor.batch.columns[COLUMN_held_listing][row] != listing->number)
                continue;
            struct block block = block_of_row(&cursor.batch, row);
            blocks_put(blocks, &block);
        }
    }
    cursor_close(&cursor);
}

void snapshot_of_listing(struct snapshot *snapshot, struct trace *trace,
                         const struct record_listing *listing) {
    *snapshot = (struct snapshot){
        .device = listing->device,
        .at = {listing->time_ns, listing->step, phase_of(listing->phase)},
        .allocated_bytes = known(listing->allocated_bytes),
        .reserved_bytes = known(listing->reserved_bytes),
        .cuda_bytes = trace_cuda_bytes(trace, listing->live_bytes),
        .process_bytes = known_if(listing->process_bytes > 0, listing->process_bytes),
        .used_bytes = known_if(listing->used_bytes > 0, listing->used_bytes),
    };
    read_rows(&snapshot->blocks, trace, listing);
}

// Each pair is a time, and twice the index of its block, plus 1 for a free. The index past the last
// block stands for the snapshot's own moment.
static void list_moments(pair_list *moments, const struct snapshot *snapshot) {
    size_t count = snapshot->blocks.list.count;
    for (size_t i = 0; i < count; i++) {
        const struct block *block = &snapshot->blocks.list.items[i];
        if (block->born.time_ns)
            *LIST_ADD(*moments) = (struct pair){block->born.time_ns, 2 * i};
        if (block->freed.time_ns)
            *LIST_ADD(*moments) = (struct pair){block->freed.time_ns, 2 * i + 1};
    }
    *LIST_ADD(*moments) = (struct pair){snapshot->at.time_ns, 2 * count};
    pairs_sort_once(moments);
}

static struct life_event *moment_of(struct snapshot *snapshot, uint64_t place) {
    if (place / 2 == snapshot->blocks.list.count)
        return &snapshot->at;
    struct block *block = &snapshot->blocks.list.items[place / 2];
    return place % 2 ? &block->freed : &block->born;
}

// What no phase record covers, in a traced step that has phases, is the rest.
static void place_moment(struct life_event *moment, const struct batch *batch, size_t row,
                         bool with_phases) {
    const uint64_t *const *columns = batch->columns;
    if (batch->kind == RECORD_PHASE) {
        if (moment->phase == STEP_PHASE_NONE || moment->phase == STEP_PHASE_REST)
            moment->phase = phase_of(columns[COLUMN_phase_phase][row]);
        return;
    }
    moment->step = columns[COLUMN_step_number][row] + 1;
    if (with_phases && moment->phase == STEP_PHASE_NONE &&
        columns[COLUMN_step_flags][row] & STEP_TRACED &&
        columns[COLUMN_step_phase_source][row] != PHASES_UNKNOWN)
        moment->phase = STEP_PHASE_REST;
}

static void place_batch(struct snapshot *snapshot, const pair_list *moments,
                        const struct cursor *cursor, struct life_event *last_end) {
    const struct batch *batch = &cursor->batch;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        if (pick.timing != TIMING_GOOD)
            continue;
        uint64_t start_ns = batch->columns[0][pick.row],
                 end_ns = start_ns + batch->columns[1][pick.row];
        for (size_t at = pairs_search(moments, start_ns);
             at < moments->count && moments->items[at].key < end_ns; at++)
            place_moment(moment_of(snapshot, moments->items[at].value), batch, pick.row,
                         cursor->kinds & KIND(PHASE));
        if (batch->kind == RECORD_STEP && end_ns > last_end->time_ns)
            *last_end = (struct life_event){
                .time_ns = end_ns, .step = batch->columns[COLUMN_step_number][pick.row] + 1};
    }
}

// What follows the last step is in one that never finished. The job may have counted it to the
// step before, whose end it had yet to find.
static void place_unfinished(struct snapshot *snapshot, const pair_list *moments,
                             struct life_event last_end) {
    for (size_t at = pairs_search(moments, last_end.time_ns); at < moments->count; at++) {
        struct life_event *moment = moment_of(snapshot, moments->items[at].value);
        if (moment->step || moments->items[at].value % 2)
            moment->step = greater(moment->step, last_end.step + 1);
    }
}

void snapshot_place(struct snapshot *snapshot, struct trace *trace, bool with_phases) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    everything.around_windows = true;
    pair_list moments = {0};
    list_moments(&moments, snapshot);
    struct life_event last_end = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, KIND(STEP) | (with_phases ? KIND(PHASE) : 0), &everything);
    while (cursor_next(&cursor))
        place_batch(snapshot, &moments, &cursor, &last_end);
    cursor_close(&cursor);
    if (last_end.step)
        place_unfinished(snapshot, &moments, last_end);
    free(moments.items);
}

void snapshot_free(struct snapshot *snapshot) {
    blocks_free(&snapshot->blocks);
}
