// The part of NCCL's interface that is simulated. NVIDIA's header is not among the packages that
// the build uses; where a test finds it, it checks these declarations against it.
#ifndef GPUSHIM_SIM_NCCL_H
#define GPUSHIM_SIM_NCCL_H

#include <cuda.h>

#ifndef NCCL_H_
typedef struct ncclComm *ncclComm_t;
typedef struct {
    char internal[128];
} ncclUniqueId;
typedef enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInvalidArgument = 4,
    ncclInvalidUsage,
    ncclInProgress = 7
} ncclResult_t;
typedef enum { ncclFloat32 = 7 } ncclDataType_t;
typedef enum { ncclSum } ncclRedOp_t;
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare, trafficClass;
    const char *commName;
} ncclConfig_t;
#endif
#ifndef NCCL_COLLCONFIG_INITIALIZER
typedef struct {
    size_t size;
} ncclCollConfig_t;
#endif

#define FROM_TO const void *from, void *to, size_t count, ncclDataType_t type
#define ON_STREAM ncclComm_t comm, CUstream stream

// F(function, parameters...)
#define NCCL_FUNCTIONS(F)                                                                 \
    F(ncclGetVersion, int *version)                                                       \
    F(ncclGetUniqueId, ncclUniqueId *id)                                                  \
    F(ncclCommInitRank, ncclComm_t *comm, int size, ncclUniqueId id, int rank)            \
    F(ncclCommInitRankConfig, ncclComm_t *comm, int size, ncclUniqueId id, int rank,      \
      ncclConfig_t *config)                                                               \
    F(ncclCommInitRankScalable, ncclComm_t *comm, int size, int rank, int count,          \
      ncclUniqueId *ids, ncclConfig_t *config)                                            \
    F(ncclCommInitAll, ncclComm_t *comms, int size, const int *devices)                   \
    F(ncclCommSplit, ncclComm_t comm, int colour, int key, ncclComm_t *child,             \
      ncclConfig_t *config)                                                               \
    F(ncclCommShrink, ncclComm_t comm, int *excluded, int count, ncclComm_t *child,       \
      ncclConfig_t *config, int flags)                                                    \
    F(ncclCommFinalize, ncclComm_t comm)                                                  \
    F(ncclCommDestroy, ncclComm_t comm)                                                   \
    F(ncclCommAbort, ncclComm_t comm)                                                     \
    F(ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *error)                        \
    F(ncclCommCount, ncclComm_t comm, int *size)                                          \
    F(ncclCommUserRank, ncclComm_t comm, int *rank)                                       \
    F(ncclCommCuDevice, ncclComm_t comm, int *device)                                     \
    F(ncclGroupStart, void)                                                               \
    F(ncclGroupEnd, void)                                                                 \
    F(ncclAllReduce, FROM_TO, ncclRedOp_t reduction, ON_STREAM)                           \
    F(ncclAllGather, FROM_TO, ON_STREAM)                                                  \
    F(ncclReduceScatter, FROM_TO, ncclRedOp_t reduction, ON_STREAM)                       \
    F(ncclBroadcast, FROM_TO, int root, ON_STREAM)                                        \
    F(ncclBcast, void *buffer, size_t count, ncclDataType_t type, int root, ON_STREAM)    \
    F(ncclReduce, FROM_TO, ncclRedOp_t reduction, int root, ON_STREAM)                    \
    F(ncclReduceConfig, FROM_TO, ncclRedOp_t reduction, int root, ON_STREAM,              \
      const ncclCollConfig_t *config)                                                     \
    F(ncclAlltoAll, FROM_TO, ON_STREAM)                                                   \
    F(ncclGather, FROM_TO, int root, ON_STREAM)                                           \
    F(ncclScatter, FROM_TO, int root, ON_STREAM)                                          \
    F(ncclSend, const void *from, size_t count, ncclDataType_t type, int peer, ON_STREAM) \
    F(ncclRecv, void *to, size_t count, ncclDataType_t type, int peer, ON_STREAM)

#define NCCL_DECLARE(name, ...) \
    __attribute__((visibility("default"))) ncclResult_t name(__VA_ARGS__);
NCCL_FUNCTIONS(NCCL_DECLARE)

#endif
