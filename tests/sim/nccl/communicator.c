// Making and ending communicators. As in the real NCCL, set-up waits for all members.
#include "tests/sim/nccl/room.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { VERSION = 22809, POLL_NS = 500000, NO_COLOUR = -1 };

void *driver_function(const char *name) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *function = NULL;
    __typeof__(cuGetProcAddress) *get = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!get || get(name, &function, 12000, 0, NULL) != CUDA_SUCCESS)
        abort();
    return function;
}

static uint64_t mix(uint64_t name, uint64_t value) {
    return (name ^ name >> 31 ^ value) * UINT64_C(0xd6e8feb86659fd93);
}

// The last to come removes the file.
static struct room *enter_room(uint64_t name, int size) {
    char path[4096];
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/sim-nccl-%016llx", folder ? folder : "/tmp",
             (unsigned long long)name);
    size_t bytes = sizeof(struct room) + (size_t)size * sizeof(struct seat);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, (off_t)bytes) != 0)
        abort();
    struct room *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (room == MAP_FAILED)
        abort();
    if (++room->joined == size)
        unlink(path);
    return room;
}

static ncclComm_t make(uint64_t name, int size, int rank, int device, bool blocking) {
    ncclComm_t comm = sim_new(sizeof *comm);
    *comm = (struct ncclComm){.room = enter_room(name, size),
                              .name = name,
                              .size = size,
                              .rank = rank,
                              .device = device,
                              .blocking = blocking};
    return comm;
}

static ncclResult_t join(ncclComm_t *result, uint64_t name, int size, int rank, bool blocking) {
    CUdevice device;
    if (!result || size > RANKS_LIMIT || rank < 0 || rank >= size)
        return ncclInvalidArgument;
    if (DRIVER(cuCtxGetDevice)(&device) != CUDA_SUCCESS)
        return ncclUnhandledCudaError;
    *result = make(name, size, rank, device, blocking);
    while (blocking && (*result)->room->joined < size)
        sim_wait_until(sim_now_ns() + POLL_NS);
    return blocking ? ncclSuccess : ncclInProgress;
}

static bool blocks(const ncclConfig_t *config, bool usually) {
    return config && config->blocking >= 0 ? config->blocking : usually;
}

static uint64_t fresh_name(void) {
    return mix(sim_clock_ns(CLOCK_REALTIME), (uint64_t)getpid());
}

ncclResult_t ncclGetVersion(int *version) {
    *version = (int)sim_number("SIM_NCCL_VERSION", VERSION);
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    *id = (ncclUniqueId){0};
    memcpy(id, &(uint64_t){fresh_name()}, sizeof(uint64_t));
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int count,
                                      ncclUniqueId *ids, ncclConfig_t *config) {
    uint64_t name;
    memcpy(&name, ids, sizeof name);
    return join(comm, name, size, rank, blocks(config, true));
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *config) {
    return ncclCommInitRankScalable(comm, size, rank, 1, &id, config);
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank) {
    return ncclCommInitRankScalable(comm, size, rank, 1, &id, NULL);
}

ncclResult_t ncclCommInitAll(ncclComm_t *comms, int size, const int *devices) {
    uint64_t name = fresh_name();
    for (int i = 0; i < size; i++)
        comms[i] = make(name, size, i, devices ? devices[i] : i, true);
    return ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int colour, int key, ncclComm_t *child,
                           ncclConfig_t *config) {
    uint64_t own = (uint64_t)(uint32_t)colour << 32 | (uint32_t)key;
    uint64_t place = lane_arrive(&comm->room->seats[comm->rank].splits, 0, own);
    int size = 0, rank = 0;
    for (int i = 0; i < comm->size; i++) {
        const struct arrival *other;
        while (!(other = lane_at(&comm->room->seats[i].splits, place)))
            sim_wait_until(sim_now_ns() + POLL_NS);
        int other_key = (int)(uint32_t)other->what;
        bool together = other->what >> 32 == own >> 32;
        size += together;
        rank += together && (other_key < key || (other_key == key && i < comm->rank));
    }
    *child = NULL;
    if (colour == NO_COLOUR)
        return ncclSuccess;
    return join(child, mix(mix(comm->name, place), own >> 32), size, rank,
                blocks(config, comm->blocking));
}

ncclResult_t ncclCommShrink(ncclComm_t comm, int *excluded, int count, ncclComm_t *child,
                            ncclConfig_t *config, int flags) {
    int rank = comm->rank;
    for (int i = 0; i < count; i++)
        rank -= excluded[i] < comm->rank;
    return join(child, mix(~comm->name, ++comm->shrinks), comm->size - count, rank,
                blocks(config, comm->blocking));
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
    *error = comm->room->joined < comm->size ? ncclInProgress : ncclSuccess;
    return ncclSuccess;
}

static ncclResult_t tell(ncclComm_t comm, int *answer, int value) {
    *answer = value;
    return comm->room->joined < comm->size ? ncclInvalidArgument : ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *size) {
    return tell(comm, size, comm->size);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank) {
    return tell(comm, rank, comm->rank);
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device) {
    return tell(comm, device, comm->device);
}

// Nothing is freed, as graphs and CUPTI's buffers may still ask when its kernels end.
ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    if (comm)
        comm->aborted = true;
    return ncclSuccess;
}

SIM_EXPORT const char *ncclGetErrorString(ncclResult_t result) {
    return result == ncclSuccess ? "no error" : "an error in the simulated NCCL";
}

SIM_EXPORT const char *ncclGetLastError(ncclComm_t comm) {
    return "";
}
