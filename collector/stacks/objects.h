// The programs and libraries that stacks have passed through. An entry outlives its object, so that
// frames keep their meaning after dlclose. Bounded; any thread.
#ifndef GPUSHIM_COLLECTOR_OBJECTS_H
#define GPUSHIM_COLLECTOR_OBJECTS_H

#include <limits.h>
#include <stdatomic.h>

#include "collector/base/loader.h"

enum { OBJECTS_LIMIT = 2048, BUILD_ID_LIMIT_BYTES = 64 };

#define OBJECTS_PROGRAM_LINK "/proc/thread-self/exe"

// Bytes that a file must hold to be the one that was loaded: the build id, or else the table of
// its functions' addresses.
struct object_mark {
    uint64_t offset, hash;
    size_t size_bytes;
};

struct object {
    atomic_bool loaded;
    bool is_program;
    uintptr_t start, end, bias;
    const uint8_t *unwind_table; // .eh_frame_hdr, or NULL
    struct object_mark mark;
    uint8_t build_id_bytes, build_id[BUILD_ID_LIMIT_BYTES];
    char path[PATH_MAX];
};

// The id of the object that holds this address, or 0. The first takes the loader's lock to add one.
uint16_t objects_add(uintptr_t address);
uint16_t objects_find(uintptr_t address);

const struct object *objects_at(uint16_t id);
size_t objects_count(void);

// Notes which have been unloaded. False if none has since the last call.
bool objects_notice_unloads(void);

#endif
