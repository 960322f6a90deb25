#include "collector/names.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/state.h"

enum { ARENA_BYTES = 24 << 20, BUCKETS = 2 * NAMES_LIMIT };

struct table {
    _Atomic uint32_t buckets[BUCKETS]; // an id, or 0; storing one publishes its text
    struct text texts[NAMES_LIMIT];
    char arena[ARENA_BYTES];
};

static _Atomic(struct table *) shared_table;
static atomic_size_t ids_used, arena_used_bytes;

// Mapped on first use: most processes that carry the shim never name anything.
static struct table *table(void) {
    struct table *found = atomic_load(&shared_table);
    if (found)
        return found;
    struct table *made = slots_map(sizeof *made);
    // The loser of this race wastes address space, once.
    return atomic_compare_exchange_strong(&shared_table, &found, made) ? made : found;
}

static uint32_t store(struct table *names, struct text text, enum name_use use) {
    size_t share = use == NAME_OF_LABEL ? 2 : 1, offset, index;
    if (!slots_claim(&arena_used_bytes, text.size, ARENA_BYTES / share, &offset) ||
        !slots_claim(&ids_used, 1, NAMES_LIMIT / share - 1, &index))
        return 0;
    memcpy(names->arena + offset, text.data, text.size);
    names->texts[index + 1] = (struct text){names->arena + offset, text.size};
    return (uint32_t)index + 1;
}

static uint32_t find_or_store(struct table *names, struct text text, enum name_use use) {
    uint32_t stored = 0;
    for (uint64_t hash = XXH3_64bits(text.data, text.size);; hash++) {
        _Atomic uint32_t *bucket = &names->buckets[hash % BUCKETS];
        uint32_t id = atomic_load(bucket);
        if (!id) {
            if (!stored)
                stored = store(names, text, use);
            if (!stored || atomic_compare_exchange_strong(bucket, &id, stored))
                return stored;
        }
        struct text known = names->texts[id];
        if (known.size == text.size && !memcmp(known.data, text.data, text.size))
            return id;
    }
}

uint32_t names_intern(const char *text, enum name_use use) {
    if (!text)
        return 0;
    struct table *names = table();
    struct text whole = {text, (uint32_t)strnlen(text, NAME_LIMIT_BYTES)};
    uint32_t id = names ? find_or_store(names, whole, use) : 0;
    if (!id)
        state_lose(LOSS_NAMES, 1);
    return id;
}

struct text names_text(uint32_t id) {
    return id ? table()->texts[id] : (struct text){"", 0};
}
