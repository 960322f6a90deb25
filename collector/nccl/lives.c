#include "collector/nccl/lives.h"

#include <errno.h>
#include <unistd.h>

#include "collector/base/clock.h"
#include "collector/cuda/driver.h"
#include "collector/state.h"

// Children that NCCL has yet to show. The next unknown handle is one of them, but which is sure
// only if there has been just one.
static struct {
    atomic_int count;
    atomic_uint parent;
    _Atomic uint64_t seed;
} awaited;

static uint16_t current_device(void) {
    CUdevice device;
    bool known = state_phase() == PHASE_RUNNING && driver.cuCtxGetDevice(&device) == CUDA_SUCCESS;
    return known ? (uint16_t)device : DEVICE_ALL;
}

void lives_joined(const void *handle, int size, int rank, const struct nccl_id *id,
                  const void *config) {
    if (!handle || rank < 0 || rank >= size)
        return;
    uint64_t seed = (uint64_t)size;
    for (size_t i = 0; i < sizeof id->words / sizeof *id->words; i++)
        seed = communicators_mix(seed, id->words[i]);
    struct record_communicator description = {.rank = (uint32_t)rank,
                                              .size = (uint32_t)size,
                                              .device = current_device(),
                                              .label = nccl_label(config)};
    communicators_add(handle, description, seed);
}

void lives_joined_all(void *const *handles, int size, const int *devices) {
    uint64_t seed = communicators_mix(clock_read_ns(CLOCK_REALTIME), (uint64_t)getpid());
    for (int i = 0; i < size; i++) {
        struct record_communicator description = {.rank = (uint32_t)i,
                                                  .size = (uint32_t)size,
                                                  .device = (uint16_t)(devices ? devices[i] : i)};
        if (handles[i])
            communicators_add(handles[i], description, seed);
    }
}

// Its members all come from one parent, and agree in `mark`.
static void add_child(const void *function, const struct communicator *parent, uint64_t mark,
                      const void *handle, const void *config) {
    uint64_t identity = parent->description.identity;
    uint64_t seed = identity ? communicators_mix(identity, mark) : 0;
    struct record_communicator description = {.parent = parent->description.number,
                                              .label = nccl_label(config)};
    if (!handle) {
        bool alone = atomic_fetch_add(&awaited.count, 1) == 0;
        awaited.parent = alone || awaited.parent == description.parent ? description.parent : 0;
        awaited.seed = alone ? seed : 0;
    } else if (nccl_describe(function, handle, &description)) {
        communicators_add(handle, description, seed);
    }
}

void lives_split(const void *function, struct communicator *parent, int colour, const void *handle,
                 const void *config) {
    uint64_t mark = (uint64_t)++parent->splits << 32 | (uint32_t)colour;
    if (colour != NCCL_NO_COLOUR)
        add_child(function, parent, mark, handle, config);
}

void lives_shrunk(const void *function, struct communicator *parent, const int *excluded, int count,
                  const void *handle, const void *config) {
    uint64_t mark = ++parent->shrinks;
    for (int i = 0; i < count; i++)
        mark += communicators_mix(1, (uint64_t)excluded[i]);
    add_child(function, parent, mark, handle, config);
}

// Only an awaited child is asked about: any other unknown handle may be a bad one.
struct communicator *lives_adopt(const void *function, const void *handle) {
    if (!handle || atomic_load(&awaited.count) <= 0)
        return NULL;
    int saved = errno;
    struct record_communicator description = {.parent = awaited.parent};
    uint64_t seed = awaited.seed;
    atomic_fetch_sub(&awaited.count, 1);
    struct communicator *adopted = nccl_describe(function, handle, &description)
                                       ? communicators_add(handle, description, seed)
                                       : NULL;
    errno = saved;
    return adopted;
}

void lives_end(const void *handle) {
    struct communicator *communicator = communicators_find(handle);
    if (communicator)
        atomic_store(&communicator->ended, true);
}
