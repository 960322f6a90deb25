#include "trace/model/merge.h"

#include "trace/model/queue.h"

#include <string.h>

enum { HELD_LIMIT_BYTES = 128 << 20, SPARE_LIMIT = 8 };

// One batch, in order. It holds the rows from `first` to `first + rows.count`, of `total`.
struct lane {
    uint64_t part;
    enum record_kind kind;
    size_t first, next, total;
    struct rows {
        struct merged *items;
        size_t count, capacity;
    } rows;
    char *texts;
    size_t bytes;
};

struct merge {
    struct cursor cursor;
    struct merge_aside aside;
    pair_list parts, order, scratch;
    size_t next_part;
    LIST(struct lane) lanes;
    LIST(uint32_t) vacant;
    LIST(struct rows) spare; // fresh memory costs more than the rows that go into it
    turn_queue queue;        // the lanes, by their next rows
    size_t held_bytes, trimmed_bytes;
};

static const uint8_t ranks[RECORD_KIND_LIMIT] = {
    [RECORD_STEP] = 0, [RECORD_PHASE] = 1,    [RECORD_RANGE] = 2,
    [RECORD_CALL] = 3, [RECORD_TRANSFER] = 4, [RECORD_KERNEL] = 4};

struct merge *merge_open(struct trace *trace, uint64_t kinds, const struct selection *selection) {
    return merge_open_with(trace, kinds, selection, (struct merge_aside){0});
}

struct merge *merge_open_with(struct trace *trace, uint64_t kinds,
                              const struct selection *selection, struct merge_aside aside) {
    struct merge *merge = heap_zeroed(1, sizeof *merge);
    kinds &= KIND(STEP) | KIND(PHASE) | KIND(RANGE) | KIND(CALL) | KINDS_GPU;
    merge->aside = aside;
    cursor_open(&merge->cursor, trace, kinds | aside.kinds, selection);
    merge->cursor.by_any_part |= (KIND(STEP) | KIND(PHASE)) & kinds;
    trace->source->scan_parts(merge->cursor.scan, &merge->parts);
    pairs_sort(&merge->parts, &merge->scratch);
    return merge;
}

void merge_close(struct merge *merge) {
    cursor_close(&merge->cursor);
    for (size_t i = 0; i < merge->lanes.count; i++) {
        free(merge->lanes.items[i].rows.items);
        free(merge->lanes.items[i].texts);
    }
    for (size_t i = 0; i < merge->spare.count; i++)
        free(merge->spare.items[i].items);
    free(merge->parts.items);
    free(merge->order.items);
    free(merge->scratch.items);
    free(merge->lanes.items);
    free(merge->vacant.items);
    free(merge->spare.items);
    free(merge->queue.items);
    free(merge);
}

// Gives the lane its own copies of its rows' texts, and counts what it now holds.
static void settle(struct merge *merge, struct lane *lane) {
    size_t text_bytes = 0, count = lane->kind == RECORD_RANGE ? lane->rows.count : 0;
    for (size_t i = 0; i < count; i++)
        text_bytes += lane->rows.items[i].record.range.text.size;
    char *texts = text_bytes ? heap_zeroed(text_bytes, 1) : NULL;
    for (size_t i = 0, at = 0; i < count && texts; i++) {
        struct text *text = &lane->rows.items[i].record.range.text;
        if (text->size)
            text->data = memcpy(texts + at, text->data, text->size);
        at += text->size;
    }
    free(lane->texts);
    lane->texts = texts;
    merge->held_bytes -= lane->bytes;
    lane->bytes = text_bytes + lane->rows.capacity * sizeof(struct merged);
    merge->held_bytes += lane->bytes;
}

static void replace_rows(struct merge *merge, struct lane *lane, struct rows rows) {
    if (lane->rows.capacity && merge->spare.count < SPARE_LIMIT &&
        lane->rows.capacity * sizeof(struct merged) <= HELD_LIMIT_BYTES / SPARE_LIMIT)
        *LIST_ADD(merge->spare) = lane->rows;
    else
        free(lane->rows.items);
    lane->rows = rows;
    settle(merge, lane);
}

// A spare list, unless each is too short or would be mostly empty.
static struct rows room_for(struct merge *merge, size_t count) {
    for (size_t i = 0; i < merge->spare.count; i++) {
        struct rows rows = merge->spare.items[i];
        if (rows.capacity >= count && rows.capacity <= 2 * count) {
            merge->spare.items[i] = merge->spare.items[--merge->spare.count];
            return (struct rows){rows.items, count, rows.capacity};
        }
    }
    if (merge->spare.count == SPARE_LIMIT)
        free(merge->spare.items[--merge->spare.count].items);
    size_t capacity = count + count / 8;
    return (struct rows){heap_zeroed(capacity, sizeof(struct merged)), count, capacity};
}

static void trim_lane(struct merge *merge, struct lane *lane, size_t share_bytes) {
    if (lane->bytes <= share_bytes)
        return;
    size_t from = lane->next - lane->first;
    size_t count = greater(1, lane->rows.count * share_bytes / lane->bytes);
    count = lesser(count, lane->rows.count - from);
    struct rows rows = {heap_zeroed(count, sizeof(struct merged)), count, count};
    memcpy(rows.items, lane->rows.items + from, count * sizeof(struct merged));
    lane->first = lane->next;
    replace_rows(merge, lane, rows);
}

// Leaves each waiting lane its first few rows.
static void trim(struct merge *merge) {
    if (merge->held_bytes < merge->trimmed_bytes + HELD_LIMIT_BYTES)
        return;
    for (size_t i = 0; i < merge->queue.count; i++)
        trim_lane(merge, &merge->lanes.items[merge->queue.items[i].value],
                  HELD_LIMIT_BYTES / 2 / merge->queue.count);
    merge->trimmed_bytes = merge->held_bytes;
}

static void copy_row(const struct batch *batch, struct pick pick, struct merged *row) {
    row->kind = batch->kind;
    row->timing = pick.timing;
    row->time_ns = row->end_ns = batch_anchor_ns(batch, pick.row);
    if (pick.timing == TIMING_GOOD && !batch->call_ns)
        row->end_ns += batch->columns[1][pick.row];
    if (batch->kind != RECORD_STEP) {
        batch_record(batch, pick.row, &row->record);
        return;
    }
    struct record_step step;
    batch_record(batch, pick.row, &step);
    row->record.step = (struct merged_step){step.number, step.flags, step.stage, step.phase_source};
}

// Fills the lane from the cursor's batch, from its `next` row on.
static void fill(struct merge *merge, struct lane *lane) {
    const struct cursor *cursor = &merge->cursor;
    const struct batch *batch = &cursor->batch;
    pair_list *order = &merge->order;
    LIST_RESERVE(*order, cursor->picks.count);
    lane->total = order->count = cursor->picks.count;
    for (size_t i = 0; i < order->count; i++)
        order->items[i] = (struct pair){batch_anchor_ns(batch, cursor->picks.items[i].row), i};
    pairs_sort(order, &merge->scratch);
    const struct launch *launches =
        batch->call_ns ? cursor->trace->source->scan_launches(cursor->scan) : NULL;
    struct rows rows = room_for(merge, lane->total - lane->next);
    for (size_t i = 0; i < rows.count; i++) {
        struct pick pick = cursor->picks.items[order->items[lane->next + i].value];
        copy_row(batch, pick, &rows.items[i]);
        if (launches)
            rows.items[i].launch = launches[pick.row];
    }
    lane->first = lane->next;
    replace_rows(merge, lane, rows);
}

static struct merged *row_of(const struct lane *lane) {
    return &lane->rows.items[lane->next - lane->first];
}

// Of a graph's nodes, which share a call, those in an earlier part go first.
static struct turn turn_of(const struct merge *merge, uint32_t index) {
    const struct lane *lane = &merge->lanes.items[index];
    uint32_t rank = (uint32_t)ranks[lane->kind] << 28 | (uint32_t)(lane->part & 0xfffffff);
    return (struct turn){row_of(lane)->time_ns, rank, index};
}

static void load_part(struct merge *merge, uint64_t part) {
    struct cursor *cursor = &merge->cursor;
    trim(merge);
    cursor->trace->source->scan_seek(cursor->scan, part);
    while (cursor_next(cursor)) {
        bool is_aside = merge->aside.kinds >> cursor->batch.kind & 1;
        if (is_aside)
            merge->aside.take(merge->aside.context, cursor);
        if (is_aside || !cursor->picks.count)
            continue;
        if (!merge->vacant.count) {
            LIST_RESERVE(merge->lanes, merge->lanes.count + 1);
            *LIST_ADD(merge->vacant) = (uint32_t)merge->lanes.count++;
        }
        uint32_t index = merge->vacant.items[--merge->vacant.count];
        merge->lanes.items[index] = (struct lane){.part = part, .kind = cursor->batch.kind};
        fill(merge, &merge->lanes.items[index]);
        queue_add(&merge->queue, turn_of(merge, index));
    }
}

// False if its rows are no longer there, which takes a file that was changed meanwhile.
static bool reload(struct merge *merge, struct lane *lane) {
    struct cursor *cursor = &merge->cursor;
    trim(merge);
    cursor->trace->source->scan_seek(cursor->scan, lane->part);
    while (cursor_next(cursor)) {
        if (cursor->batch.kind == lane->kind && cursor->picks.count > lane->next) {
            fill(merge, lane);
            return true;
        }
    }
    return false;
}

const struct merged *merge_peek(struct merge *merge) {
    while (merge->next_part < merge->parts.count &&
           merge->parts.items[merge->next_part].key <= queue_next_ns(&merge->queue))
        load_part(merge, merge->parts.items[merge->next_part++].value);
    return merge->queue.count ? row_of(&merge->lanes.items[merge->queue.items[0].value]) : NULL;
}

void merge_pass(struct merge *merge) {
    uint32_t index = merge->queue.items[0].value;
    struct lane *lane = &merge->lanes.items[index];
    if (++lane->next < lane->first + lane->rows.count) {
        queue_replace_next(&merge->queue, turn_of(merge, index));
        return;
    }
    queue_take(&merge->queue);
    replace_rows(merge, lane, (struct rows){0});
    merge->trimmed_bytes = lesser(merge->trimmed_bytes, merge->held_bytes);
    if (lane->next < lane->total && reload(merge, lane))
        queue_add(&merge->queue, turn_of(merge, index));
    else
        *LIST_ADD(merge->vacant) = index;
}
