#include "collector/stacks/tree.h"

#include <string.h>

#include "collector/base/slots.h"
#include "collector/stacks/memos.h"
#include "collector/stacks/mix.h"

enum { BUCKETS = 2 * TREE_LIMIT, MEMO_SETS = 1 << 13 };

_Static_assert((int)TREE_LIMIT <= MEMO_ID_LIMIT, "a memo holds any frame");

struct table {
    struct memo_set memos[MEMO_SETS];
    _Atomic uint32_t buckets[BUCKETS]; // an id, or 0; storing one publishes its frame
    struct tree_frame frames[TREE_LIMIT];
};

static _Atomic(void *) shared_table;
static atomic_size_t used;

static struct table *table(void) {
    return slots_map_once(&shared_table, sizeof(struct table));
}

static uint32_t store(struct table *tree, const struct tree_frame *frame) {
    size_t index;
    if (!slots_claim(&used, 1, TREE_LIMIT - 1, &index))
        return 0;
    tree->frames[index + 1] = *frame;
    return (uint32_t)index + 1;
}

static uint64_t hash_of(const struct tree_frame *frame) {
    uint64_t hash = mix(frame->language, (uint64_t)frame->parent << 32 | frame->site << 2);
    return mix(mix(hash, (uint64_t)frame->function << 32 | frame->file), frame->line);
}

uint32_t tree_intern(const struct tree_frame *frame) {
    struct table *tree = table();
    if (!tree)
        return 0;
    uint32_t stored = 0;
    for (uint64_t hash = hash_of(frame);; hash++) {
        _Atomic uint32_t *bucket = &tree->buckets[hash % BUCKETS];
        uint32_t id = atomic_load(bucket);
        if (!id) {
            stored = stored ? stored : store(tree, frame);
            if (!stored || atomic_compare_exchange_strong(bucket, &id, stored))
                return stored;
        }
        if (!memcmp(&tree->frames[id], frame, sizeof *frame))
            return id;
    }
}

const struct tree_frame *tree_at(uint32_t id) {
    return &table()->frames[id];
}

uint32_t tree_recall(uint64_t hash) {
    struct table *tree = table();
    return tree ? memos_recall(tree->memos, MEMO_SETS, hash) : 0;
}

void tree_remember(uint64_t hash, uint32_t id) {
    memos_keep(table()->memos, MEMO_SETS, hash, id);
}
