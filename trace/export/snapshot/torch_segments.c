// A snapshot's final state. Readers demand that blocks tile their segments, and that every block of
// the events lies in one. Where the trace has no such segments, stand-ins cover those addresses.
#include "trace/analysis/words.h"
#include "trace/export/snapshot/torch_pickle.h"

enum { SMALL_SEGMENT_BYTES = 2 << 20, TOUCHED_SLACK = 1024 };

struct tiler {
    struct torch_device *device;
    const struct block *blocks;
    pair_list order; // addresses and indexes of the blocks that count
    bool *placed;    // by place in `order`
    uint64_t placed_bytes, reserved_bytes;
};

static uint64_t end_of(const struct block *block) {
    return capped_sum(block->address, block->bytes);
}

// Virtual memory is in the ledger by its handle, and of a pool only what is handed out.
void torch_find_segments(struct torch_device *device, const struct snapshot *state,
                         struct origins *origins, struct blocks *segments) {
    bool *found = account_segments(state, origins);
    for (size_t i = 0; i < state->blocks.list.count; i++) {
        const struct block *block = &state->blocks.list.items[i];
        if (found[i])
            blocks_put(segments, block);
        device->stand_ins |=
            found[i] && (block->memory == MEMORY_VIRTUAL || block->memory == MEMORY_POOL);
    }
    free(found);
    pair_list spans = {0};
    for (size_t i = 0; i < segments->list.count; i++)
        *LIST_ADD(spans) =
            (struct pair){segments->list.items[i].address, end_of(&segments->list.items[i])};
    pairs_sort_once(&spans);
    for (size_t i = 0; i < state->blocks.list.count; i++) {
        const struct block *block = &state->blocks.list.items[i];
        size_t after = pairs_search(&spans, capped_sum(block->address, 1));
        device->stand_ins |=
            block_is_tensor(block) && (!after || spans.items[after - 1].value < end_of(block));
    }
    free(spans.items);
}

static void merge_touched(struct torch_device *device) {
    pairs_sort_once(&device->touched);
    struct pair *spans = device->touched.items;
    size_t kept = 0;
    for (size_t i = 0; i < device->touched.count; i++) {
        if (kept && spans[i].key <= spans[kept - 1].value)
            spans[kept - 1].value = greater(spans[kept - 1].value, spans[i].value);
        else
            spans[kept++] = spans[i];
    }
    device->touched.count = device->touched_merged = kept;
}

void torch_touch(struct torch_device *device, const struct block *block) {
    *LIST_ADD(device->touched) = (struct pair){block->address, end_of(block)};
    if (device->touched.count > 2 * device->touched_merged + TOUCHED_SLACK)
        merge_touched(device);
}

// Free space is a block of no origin.
static void append_block(struct torch_device *device, const struct block *block, bool active) {
    struct pickle *pickle = device->pickle;
    if (!block->bytes)
        return;
    pickle_do(pickle, PICKLE_DICT);
    pickle_do(pickle, PICKLE_MARK);
    torch_number(pickle, "address", block->address);
    torch_number(pickle, "size", block->bytes);
    torch_number(pickle, "requested_size", active ? block->bytes : 0);
    torch_word(pickle, "state", active ? "active_allocated" : "inactive");
    torch_frames(device, block);
    pickle_do(pickle, PICKLE_SET_ITEMS);
    pickle_do(pickle, PICKLE_APPEND);
}

static void append_gap(struct torch_device *device, uint64_t from, uint64_t to) {
    append_block(device, &(struct block){.address = from, .bytes = to - from}, false);
}

// Of blocks that overlap, the first is placed.
static uint64_t append_blocks(struct tiler *tiler, const struct block *segment) {
    uint64_t reached = segment->address, end = end_of(segment), active_bytes = 0;
    for (size_t at = pairs_search(&tiler->order, reached);
         at < tiler->order.count && tiler->order.items[at].key < end; at++) {
        const struct block *block = &tiler->blocks[tiler->order.items[at].value];
        if (block->address < reached || block->bytes > end - block->address)
            continue;
        append_gap(tiler->device, reached, block->address);
        append_block(tiler->device, block, true);
        tiler->placed[at] = true;
        reached = end_of(block);
        active_bytes += block->bytes;
    }
    append_gap(tiler->device, reached, end);
    return active_bytes;
}

static void append_segment(struct tiler *tiler, const struct block *segment) {
    struct pickle *pickle = tiler->device->pickle;
    uint64_t bytes = end_of(segment) - segment->address;
    pickle_do(pickle, PICKLE_DICT);
    pickle_do(pickle, PICKLE_MARK);
    torch_number(pickle, "device", tiler->device->index);
    torch_number(pickle, "address", segment->address);
    torch_number(pickle, "total_size", bytes);
    torch_number(pickle, "stream", 0);
    torch_word(pickle, "segment_type", bytes <= SMALL_SEGMENT_BYTES ? "small" : "large");
    torch_number(pickle, "segment_pool_id", 0);
    pickle_number(pickle, known(0));
    pickle_do(pickle, PICKLE_PAIR);
    torch_frames(tiler->device, segment);
    pickle_text(pickle, text_of("blocks"));
    pickle_do(pickle, PICKLE_LIST);
    uint64_t active_bytes = append_blocks(tiler, segment);
    torch_number(pickle, "allocated_size", active_bytes);
    torch_number(pickle, "active_size", active_bytes);
    torch_number(pickle, "requested_size", active_bytes);
    pickle_do(pickle, PICKLE_SET_ITEMS);
    pickle_do(pickle, PICKLE_APPEND);
    capped_add(&tiler->placed_bytes, active_bytes);
    capped_add(&tiler->reserved_bytes, bytes);
}

// Handles of virtual memory, and an old trace's addresses, are only numbers and may overlap.
static void append_unplaced(struct tiler *tiler) {
    for (size_t i = 0; i < tiler->order.count; i++)
        if (!tiler->placed[i])
            append_segment(tiler, &tiler->blocks[tiler->order.items[i].value]);
}

// What the allocator counted, and no known block explains, is one block. Returns where it ends.
static uint64_t append_unlisted(struct tiler *tiler, uint64_t address) {
    struct torch_device *device = tiler->device;
    struct block block = {
        .address = address,
        .bytes = floored_difference(memory_moment_bytes(device->moment), tiler->placed_bytes)};
    if (!block.bytes)
        return address;
    struct tiler alone = *tiler;
    alone.blocks = &block;
    alone.order = (pair_list){&(struct pair){address, 0}, 1, 1};
    append_segment(&alone, &block);
    tiler->placed_bytes = alone.placed_bytes;
    tiler->reserved_bytes = alone.reserved_bytes;
    notes_say(device->notes, device->trace->rank,
              "%s of GPU %u's tensors are not known one by one, and stand as one block.",
              words_bytes(block.bytes).text, device->moment->state.device);
    return end_of(&block);
}

static pair_list blocks_by_address(const struct device_moment *moment) {
    pair_list order = {0};
    for (size_t i = 0; i < moment->state.blocks.list.count; i++)
        if (memory_moment_counts(moment, &moment->state.blocks.list.items[i]))
            *LIST_ADD(order) = (struct pair){moment->state.blocks.list.items[i].address, i};
    pairs_sort_once(&order);
    return order;
}

struct cutter {
    uint64_t spare_bytes; // reserved, and in no block or kept gap so far
    uint64_t start;       // of the span that is being kept
    pair_list kept, unmapped;
};

static void cut_gap(struct cutter *cutter, uint64_t from, uint64_t to) {
    uint64_t kept_bytes = lesser(to - from, cutter->spare_bytes);
    cutter->spare_bytes -= kept_bytes;
    if (from + kept_bytes == to)
        return;
    if (cutter->start < from + kept_bytes)
        *LIST_ADD(cutter->kept) = (struct pair){cutter->start, from + kept_bytes};
    *LIST_ADD(cutter->unmapped) = (struct pair){from + kept_bytes, to};
    cutter->start = to;
}

pair_list torch_fit_stand_ins(struct torch_device *device) {
    const struct device_moment *moment = device->moment;
    const struct block *blocks = moment->state.blocks.list.items;
    pair_list order = blocks_by_address(moment);
    uint64_t live_bytes = 0, reserved_bytes = moment->state.reserved_bytes.value;
    for (size_t i = 0; i < order.count; i++) {
        torch_touch(device, &blocks[order.items[i].value]);
        capped_add(&live_bytes, blocks[order.items[i].value].bytes);
    }
    merge_touched(device);
    live_bytes = greater(live_bytes, memory_moment_bytes(moment));
    struct cutter cutter = {.spare_bytes = reserved_bytes
                                               ? floored_difference(reserved_bytes, live_bytes)
                                               : UINT64_MAX};
    for (size_t i = 0, at = 0; i < device->touched.count; i++) {
        uint64_t reached = cutter.start = device->touched.items[i].key;
        uint64_t end = device->touched_end = device->touched.items[i].value;
        for (; at < order.count && order.items[at].key < end; at++) {
            if (order.items[at].key < reached)
                continue;
            cut_gap(&cutter, reached, order.items[at].key);
            reached = end_of(&blocks[order.items[at].value]);
        }
        cut_gap(&cutter, reached, end);
        if (cutter.start < end)
            *LIST_ADD(cutter.kept) = (struct pair){cutter.start, end};
    }
    free(device->touched.items);
    free(order.items);
    device->touched = cutter.kept;
    return cutter.unmapped;
}

// The last of them is the rest of what the allocator holds.
static void append_stand_ins(struct tiler *tiler) {
    struct torch_device *device = tiler->device;
    uint64_t reserved_bytes = device->moment->state.reserved_bytes.value;
    for (size_t i = 0; i < device->touched.count; i++) {
        struct pair span = device->touched.items[i];
        append_segment(tiler, &(struct block){.address = span.key, .bytes = span.value - span.key});
    }
    append_unplaced(tiler);
    uint64_t end = append_unlisted(tiler, device->touched_end);
    if (reserved_bytes > tiler->reserved_bytes)
        append_segment(tiler, &(struct block){.address = end,
                                              .bytes = reserved_bytes - tiler->reserved_bytes});
    notes_say(device->notes, device->trace->rank,
              "The trace does not hold the allocator's segments, so those in the snapshot are "
              "stand-ins, and say nothing of fragmentation.");
}

static void note_difference(const struct torch_device *device, const char *what, uint64_t found,
                            uint64_t counted) {
    if (found != counted)
        notes_say(device->notes, device->trace->rank,
                  "GPU %u's %s come to %s %s than the allocator counted.",
                  device->moment->state.device, what,
                  words_bytes(greater(found, counted) - lesser(found, counted)).text,
                  found < counted ? "less" : "more");
}

void torch_write_segments(struct torch_device *device) {
    const struct device_moment *moment = device->moment;
    struct tiler tiler = {.device = device,
                          .blocks = moment->state.blocks.list.items,
                          .order = blocks_by_address(moment)};
    tiler.placed = heap_zeroed(tiler.order.count + 1, sizeof *tiler.placed);
    if (!moment->framework) {
        append_unplaced(&tiler);
    } else if (device->stand_ins) {
        append_stand_ins(&tiler);
    } else {
        for (size_t i = 0; i < device->segments.list.count; i++)
            append_segment(&tiler, &device->segments.list.items[i]);
    }
    note_difference(device, "blocks", tiler.placed_bytes, memory_moment_bytes(moment));
    if (moment->framework && moment->state.reserved_bytes.value)
        note_difference(device, "segments", tiler.reserved_bytes,
                        moment->state.reserved_bytes.value);
    free(tiler.placed);
    free(tiler.order.items);
}
