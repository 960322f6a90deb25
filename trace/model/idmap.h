// Gives each distinct 64-bit key a dense index, in order of first sight, so that arrays can hold
// what belongs to it. Zeroed, it is empty. Each map belongs to one thread.
#ifndef GPUSHIM_MODEL_IDMAP_H
#define GPUSHIM_MODEL_IDMAP_H

#include "trace/model/heap.h"

#include <stdint.h>

#define IDMAP_ABSENT SIZE_MAX

struct idmap {
    LIST(uint64_t) keys; // by index
    uint32_t *slots;     // an index plus 1, or 0
    size_t slot_count;
    size_t recent; // the index that was last added or met again; keys come in runs
};

size_t idmap_find(const struct idmap *map, uint64_t key);

// A new key gets the index `keys.count`.
size_t idmap_add(struct idmap *map, uint64_t key);
void idmap_free(struct idmap *map);

#endif
