// Rebuilds the blocks of a traced moment. The listing at which tracing began races with the events,
// and may even be later than the moment, so the two are reconciled by address. The events after
// the moment count too: they tell when its blocks were freed, and show those that no listing has.
#include "trace/analysis/memory/blocks.h"

#include "trace/model/timeline.h"

#define LISTING_DELAY_NS (SECOND_NS / 10)

struct replay {
    struct snapshot *snapshot;
    struct blocks later; // born after the moment, and still live
};

// The traced time around a moment, over windows that touch.
static struct pair traced_around(const struct trace *trace, uint64_t time_ns) {
    const pair_list *times = &trace->catalog.windows.times;
    size_t first = times_after(times, time_ns), last = first;
    if (first == times->count)
        return (struct pair){time_ns, time_ns + 1};
    while (first && times->items[first - 1].value == times->items[first].key)
        first--;
    while (last + 1 < times->count && times->items[last].value == times->items[last + 1].key)
        last++;
    return (struct pair){times->items[first].key, times->items[last].value};
}

// Tracing may begin ahead of its window, and its listing may come after a short window is over.
static const struct record_listing *opening_listing(const listing_list *listings, unsigned device,
                                                    struct pair traced) {
    const struct record_listing *before = NULL;
    LIST_EACH (const struct record_listing, listing, *listings) {
        if (listing->device != device || listing->cause != LISTING_TRACING)
            continue;
        if (listing->time_ns < traced.key)
            before = listing;
        else if (listing->time_ns < capped_sum(traced.value, LISTING_DELAY_NS))
            return listing;
    }
    return before;
}

static void seed(struct snapshot *snapshot, struct trace *trace,
                 const struct record_listing *listing) {
    struct snapshot listed;
    snapshot_of_listing(&listed, trace, listing);
    for (size_t i = 0; i < listed.blocks.list.count; i++) {
        const struct block *block = &listed.blocks.list.items[i];
        bool gone = block->freed.time_ns && block->freed.time_ns <= snapshot->at.time_ns;
        if (block->born.time_ns <= snapshot->at.time_ns && !gone)
            blocks_put(&snapshot->blocks, block);
    }
    snapshot_free(&listed);
}

static void apply_before(struct blocks *blocks, const struct block *block) {
    const struct block *found = blocks_find(blocks, block);
    if (!block->freed.time_ns)
        blocks_put(blocks, block);
    else if (found && found->born.time_ns <= block->freed.time_ns)
        blocks_remove(blocks, found);
}

static void apply_after(struct replay *replay, const struct block *block) {
    struct blocks *blocks = &replay->snapshot->blocks;
    const struct block *later = blocks_find(&replay->later, block);
    struct block *found = blocks_find(blocks, block);
    if (!block->freed.time_ns)
        blocks_put(&replay->later, block);
    else if (later)
        blocks_remove(&replay->later, later);
    else if (found && !found->freed.time_ns)
        found->freed = block->freed;
    else if (!found && block->born.time_ns <= replay->snapshot->at.time_ns)
        blocks_put(blocks, block);
}

// Sets a level from the last event before the moment, or else from the first one after it.
static void follow_level(struct maybe *level, bool before, uint64_t total_bytes,
                         const struct block *block) {
    if (before)
        *level = known(total_bytes);
    else if (!level->known && block->freed.time_ns)
        *level = known(capped_sum(total_bytes, block->bytes));
    else if (!level->known)
        *level = known(floored_difference(total_bytes, block->bytes));
}

struct block block_of_tensor(const struct record_tensor *tensor) {
    return (struct block){
        .address = tensor->address,
        .bytes = tensor->bytes,
        .born = {tensor->freed ? tensor->born_ns : tensor->time_ns, tensor->born_step,
                 phase_of(tensor->born_phase)},
        .freed.time_ns = tensor->freed ? tensor->time_ns : 0,
        .stack = tensor->stack,
        .module = tensor->module,
        .memory = MEMORY_TENSOR,
    };
}

// The stack of a free is not that of its birth.
struct block block_of_allocation(const struct record_allocation *allocation) {
    return (struct block){
        .address = allocation->address,
        .bytes = allocation->bytes,
        .born.time_ns = allocation->freed ? 0 : allocation->time_ns,
        .freed.time_ns = allocation->freed ? allocation->time_ns : 0,
        .stack = allocation->freed ? 0 : allocation->stack,
        .memory = (uint8_t)lesser(allocation->memory, MEMORY_KIND_LIMIT),
    };
}

static void apply(struct replay *replay, const struct event *event) {
    const struct record_tensor *tensor = &event->record.tensor;
    const struct record_allocation *allocation = &event->record.allocation;
    struct snapshot *snapshot = replay->snapshot;
    bool is_tensor = event->kind == RECORD_TENSOR;
    if ((is_tensor ? tensor->device : allocation->device) != snapshot->device)
        return;
    bool before = (is_tensor ? tensor->time_ns : allocation->time_ns) <= snapshot->at.time_ns;
    struct block block = is_tensor ? block_of_tensor(tensor) : block_of_allocation(allocation);
    if (!block.freed.time_ns && block.born.time_ns == snapshot->at.time_ns)
        snapshot->at = block.born;
    if (is_tensor && (before || !snapshot->reserved_bytes.known))
        snapshot->reserved_bytes = known(tensor->reserved_bytes);
    if (is_tensor)
        follow_level(&snapshot->allocated_bytes, before, tensor->allocated_bytes, &block);
    else
        follow_level(&snapshot->cuda_bytes, before, allocation->live_bytes, &block);
    if (before)
        apply_before(&snapshot->blocks, &block);
    else
        apply_after(replay, &block);
}

static void replay_events(struct snapshot *snapshot, struct trace *trace, struct pair times) {
    struct selection selection = selection_between(trace, times.key, times.value);
    selection.around_windows = true;
    struct replay replay = {.snapshot = snapshot};
    struct timeline *timeline = timeline_open(trace, KIND(TENSOR) | KIND(ALLOCATION), &selection);
    for (const struct event *event; (event = timeline_next(timeline));)
        if (event->timing == TIMING_GOOD)
            apply(&replay, event);
    timeline_close(timeline);
    blocks_free(&replay.later);
}

static bool is_overcounted(const struct snapshot *snapshot) {
    uint64_t tensor_bytes = 0, cuda_bytes = 0;
    for (size_t i = 0; i < snapshot->blocks.list.count; i++) {
        const struct block *block = &snapshot->blocks.list.items[i];
        uint64_t *sum = block_is_tensor(block) ? &tensor_bytes : &cuda_bytes;
        capped_add(sum, block->bytes);
    }
    return tensor_bytes > snapshot->allocated_bytes.value ||
           (snapshot->cuda_bytes.known && cuda_bytes > snapshot->cuda_bytes.value);
}

// With no listing, tracing may have been on since before anything was allocated. If instead it was
// off for a while, frees are missing, and only the window's own events can be trusted.
void snapshot_of_events(struct snapshot *snapshot, struct trace *trace,
                        const listing_list *listings, unsigned device, uint64_t time_ns) {
    *snapshot = (struct snapshot){.device = device, .at.time_ns = time_ns};
    struct pair traced = traced_around(trace, time_ns), times = {0, traced.value};
    const struct record_listing *listing = opening_listing(listings, device, traced);
    if (listing) {
        seed(snapshot, trace, listing);
        times = (struct pair){lesser(traced.key, listing->time_ns),
                              greater(traced.value, listing->time_ns + 1)};
    }
    replay_events(snapshot, trace, times);
    if (times.key < traced.key && !listing && is_overcounted(snapshot)) {
        snapshot_free(snapshot);
        *snapshot = (struct snapshot){.device = device, .at.time_ns = time_ns};
        replay_events(snapshot, trace, traced);
    }
    if (listing && !snapshot->cuda_bytes.known)
        snapshot->cuda_bytes = trace_cuda_bytes(trace, listing->live_bytes);
}
