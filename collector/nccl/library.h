// The parts of NCCL's interface that have stood through all of version 2, so that the shim needs no
// header of NCCL's. Any thread.
#ifndef GPUSHIM_COLLECTOR_NCCL_LIBRARY_H
#define GPUSHIM_COLLECTOR_NCCL_LIBRARY_H

#include "trace/format/schema.h"

#define NCCL_LIBRARY "libnccl"

enum { NCCL_OK = 0, NCCL_SYSTEM_ERROR = 2, NCCL_IN_PROGRESS = 7, NCCL_NO_COLOUR = -1 };

struct nccl_id {
    uint64_t words[16];
};

static inline bool nccl_accepted(int status) {
    return status == NCCL_OK || status == NCCL_IN_PROGRESS;
}

struct nccl_type {
    const char *name;
    uint8_t size_bytes;
};

enum { NCCL_TYPES = 12 };
extern const struct nccl_type nccl_types[NCCL_TYPES + 1] __attribute__((visibility("hidden")));

// An index into nccl_types. The last stands for any that is not known, and has no name or size.
static inline uint8_t nccl_type_index(unsigned type) {
    return (uint8_t)(type < NCCL_TYPES ? type : NCCL_TYPES);
}

// Whether the library that holds `function` is of a version whose arguments we can read. If not,
// it warns, once.
bool nccl_is_known(const void *function);

// Asks that library for a communicator's size, rank and device. It must be ready for use.
bool nccl_describe(const void *function, const void *handle, struct record_communicator *answer);

// The name in an ncclConfig_t, which may be NULL or too old to have one.
struct text nccl_label(const void *config);

#endif
