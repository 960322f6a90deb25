#include "trace/format/layout.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t layout_checksum(const void *data, size_t size_bytes) {
    return XXH64(data, size_bytes, 0);
}
