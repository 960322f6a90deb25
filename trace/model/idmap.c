#include "trace/model/idmap.h"

static inline uint32_t *slot_of(const struct idmap *map, uint64_t key) {
    size_t mask = map->slot_count - 1;
    size_t at = ((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & mask;
    while (map->slots[at] && map->keys.items[map->slots[at] - 1] != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(struct idmap *map) {
    free(map->slots);
    map->slot_count = map->slot_count ? map->slot_count * 2 : 64;
    map->slots = heap_zeroed(map->slot_count, sizeof *map->slots);
    for (size_t i = 0; i < map->keys.count; i++)
        *slot_of(map, map->keys.items[i]) = (uint32_t)i + 1;
}

size_t idmap_find(const struct idmap *map, uint64_t key) {
    uint32_t slot = map->slot_count ? *slot_of(map, key) : 0;
    return slot ? slot - 1 : IDMAP_ABSENT;
}

size_t idmap_add(struct idmap *map, uint64_t key) {
    if (map->recent < map->keys.count && map->keys.items[map->recent] == key)
        return map->recent;
    if (map->keys.count * 2 >= map->slot_count)
        grow(map);
    uint32_t *slot = slot_of(map, key);
    if (!*slot) {
        *LIST_ADD(map->keys) = key;
        *slot = (uint32_t)map->keys.count;
    }
    return map->recent = *slot - 1;
}

void idmap_free(struct idmap *map) {
    free(map->keys.items);
    free(map->slots);
    *map = (struct idmap){0};
}
