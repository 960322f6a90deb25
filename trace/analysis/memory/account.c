// From the framework's totals to the device's figure.
#include "trace/analysis/memory/holding.h"

#include <string.h>

// The tensors' addresses and sizes, in order.
static pair_list tensors_of(const struct snapshot *snapshot) {
    pair_list tensors = {0}, scratch = {0};
    for (size_t i = 0; i < snapshot->blocks.list.count; i++) {
        const struct block *block = &snapshot->blocks.list.items[i];
        if (block_is_tensor(block))
            *LIST_ADD(tensors) = (struct pair){block->address, block->bytes};
    }
    pairs_sort(&tensors, &scratch);
    free(scratch.items);
    return tensors;
}

static bool holds_tensor(const struct block *block, const pair_list *tensors) {
    size_t at = pairs_search(tensors, block->address);
    return block->memory != MEMORY_VIRTUAL && at < tensors->count &&
           tensors->items[at].key - block->address < block->bytes;
}

// An empty segment is known by its maker. So is virtual memory, which the ledger has by its handle.
bool *account_segments(const struct snapshot *snapshot, struct origins *origins) {
    const struct block *blocks = snapshot->blocks.list.items;
    size_t count = snapshot->blocks.list.count;
    bool *segments = heap_zeroed(count, sizeof *segments);
    pair_list tensors = tensors_of(snapshot);
    for (size_t i = 0; i < count; i++) {
        if (block_is_tensor(&blocks[i]))
            continue;
        struct text owner = origins_of(origins, blocks[i].stack).owner;
        segments[i] =
            holds_tensor(&blocks[i], &tensors) || (owner.data && strstr(owner.data, "libc10"));
    }
    free(tensors.items);
    return segments;
}

static uint64_t largest_gap_in(const struct block *segment, const pair_list *tensors) {
    uint64_t largest = 0, reached = segment->address,
             end = capped_sum(segment->address, segment->bytes);
    for (size_t at = pairs_search(tensors, reached);
         at < tensors->count && tensors->items[at].key < end; at++) {
        largest = greater(largest, floored_difference(tensors->items[at].key, reached));
        reached = capped_sum(tensors->items[at].key, tensors->items[at].value);
    }
    return greater(largest, floored_difference(end, reached));
}

struct segments {
    uint64_t bytes[MEMORY_KIND_LIMIT + 1], tensor_bytes, largest_gap_bytes;
    uint64_t outside_bytes;
};

static struct segments survey(const struct snapshot *snapshot, struct origins *origins,
                              bool framework, struct grouper *owners) {
    struct segments found = {0};
    bool *segments = account_segments(snapshot, origins);
    pair_list tensors = tensors_of(snapshot);
    for (size_t i = 0; i < snapshot->blocks.list.count; i++) {
        const struct block *block = &snapshot->blocks.list.items[i];
        uint64_t *sum = &found.tensor_bytes;
        if (framework && segments[i]) {
            sum = &found.bytes[lesser(block->memory, MEMORY_KIND_LIMIT)];
            found.largest_gap_bytes =
                greater(found.largest_gap_bytes, largest_gap_in(block, &tensors));
        } else if (!block_is_tensor(block)) {
            sum = &found.outside_bytes;
            grouper_add(owners, origins_of(origins, block->stack).owner, block->bytes, 1);
        }
        capped_add(sum, block->bytes);
    }
    free(tensors.items);
    free(segments);
    return found;
}

// A figure that is less than its parts was read at another moment, or leaves out managed memory
// that is on the host. Either way it explains nothing.
static void add_leftovers(struct account *account, const struct snapshot *snapshot,
                          uint64_t own_bytes) {
    struct maybe process = snapshot->process_bytes, used = snapshot->used_bytes;
    process.known &= process.value >= own_bytes;
    used.known &= used.value >= (process.known ? process.value : own_bytes);
    account->context_bytes = known_if(process.known, process.value - own_bytes);
    account->others_bytes = known_if(process.known && used.known, used.value - process.value);
    account->unexplained_bytes = known_if(!process.known && used.known, used.value - own_bytes);
    account->used_bytes = known_if(used.known, used.value);
}

void account_make(struct account *account, const struct snapshot *snapshot, struct origins *origins,
                  bool framework) {
    struct grouper owners = {0};
    struct segments segments = survey(snapshot, origins, framework, &owners);
    uint64_t allocated = snapshot->allocated_bytes.value;
    uint64_t reserved = framework ? greater(snapshot->reserved_bytes.value, allocated) : 0;
    // Of a stream-ordered pool, the ledger has only what is handed out.
    uint64_t in_ledger = segments.bytes[MEMORY_POOL] ? segments.bytes[MEMORY_POOL] : reserved;
    uint64_t outside = floored_difference(snapshot->cuda_bytes.value, in_ledger);
    *account = (struct account){
        .allocated_bytes = known_if(framework, allocated),
        .unused_bytes = known_if(framework && (snapshot->reserved_bytes.value || !allocated),
                                 reserved - allocated),
        .cuda_bytes = known_if(snapshot->cuda_bytes.known, outside),
        .largest_gap_bytes = known_if(framework && segments.bytes[MEMORY_PLAIN] == reserved &&
                                          segments.tensor_bytes == allocated,
                                      segments.largest_gap_bytes),
        .expandable = segments.bytes[MEMORY_VIRTUAL] > 0,
    };
    grouper_add(&owners, text_of(NULL), floored_difference(outside, segments.outside_bytes), 0);
    account->owners = grouper_finish(&owners);
    if (segments.outside_bytes > outside)
        account->owners.count = 0;
    if (snapshot->cuda_bytes.known)
        add_leftovers(account, snapshot, capped_sum(reserved, outside));
}
