#include "collector/nccl/library.h"

#include <stdatomic.h>
#include <string.h>

#include "collector/base/loader.h"
#include "collector/log.h"
#include "collector/nccl/communicators.h"

// Up to 2.8 a version was 2xyy, and since then it is 2xxyy.
enum { FIRST_SHORT = 2000, LAST_SHORT = 2999, FIRST_LONG = 20000, LAST_LONG = 29999 };
enum { FIRST_WITH_NAMES = 22700 };
#define CONFIG_MAGIC 0xcafebeefU

const struct nccl_type nccl_types[NCCL_TYPES + 1] = {
    {"int8", 1},    {"uint8", 1},    {"int32", 4},         {"uint32", 4},
    {"int64", 8},   {"uint64", 8},   {"float16", 2},       {"float32", 4},
    {"float64", 8}, {"bfloat16", 2}, {"float8_e4m3fn", 1}, {"float8_e5m2", 1},
};

// `function` may be another preload's stand-in, and then the library is found by its name.
static void *sibling(const void *function, const char *name) {
    struct loaded_object object;
    void *found = loader_find_address(function, &object) ? libc_lookup_in(object.elf, name) : NULL;
    if (!found && loader_find_name(NCCL_LIBRARY ".so", &object))
        found = libc_lookup_in(object.elf, name);
    return found;
}

bool nccl_is_known(const void *function) {
    static atomic_bool warned;
    int (*get_version)(int *) = sibling(function, "ncclGetVersion");
    int version = 0;
    if (get_version && get_version(&version) == NCCL_OK &&
        ((FIRST_SHORT <= version && version <= LAST_SHORT) ||
         (FIRST_LONG <= version && version <= LAST_LONG)))
        return true;
    if (!atomic_exchange(&warned, true))
        log_warn("this NCCL gives its version as %d, and only 2.x is known; its calls are not "
                 "recorded",
                 version);
    return false;
}

static bool ask(const void *function, const char *name, const void *handle, int *answer) {
    int (*question)(const void *, int *) = sibling(function, name);
    return question && question(handle, answer) == NCCL_OK && *answer >= 0;
}

bool nccl_describe(const void *function, const void *handle, struct record_communicator *answer) {
    int size, rank, device;
    if (!ask(function, "ncclCommCount", handle, &size) ||
        !ask(function, "ncclCommUserRank", handle, &rank) ||
        !ask(function, "ncclCommCuDevice", handle, &device))
        return false;
    answer->size = (uint32_t)size;
    answer->rank = (uint32_t)rank;
    answer->device = (uint16_t)device;
    return true;
}

struct text nccl_label(const void *config) {
    const struct {
        size_t size;
        unsigned magic, version;
        int blocking, cluster_size, least_blocks, most_blocks;
        const char *network;
        int split_share, traffic_class;
        const char *name;
    } *start = config;
    if (!start || start->size < sizeof *start || start->magic != CONFIG_MAGIC ||
        start->version < FIRST_WITH_NAMES || !start->name)
        return (struct text){"", 0};
    return (struct text){start->name, (uint32_t)strnlen(start->name, COMMUNICATOR_LABEL_BYTES)};
}
