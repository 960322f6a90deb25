// A library that links to NCCL, as PyTorch's and CuPy's do. The caller has made a context current.
#include "tests/scenarios/jobs/check.h"
#include "tests/sim/nccl/nccl.h"

EXPORT void reduce_once(void) {
    ncclUniqueId id;
    ncclComm_t comm;
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, 1024));
    EXPECT_RESULT(ncclGetUniqueId(&id), ncclSuccess);
    EXPECT_RESULT(ncclCommInitRank(&comm, 1, id, 0), ncclSuccess);
    EXPECT_RESULT(
        ncclReduce((void *)buffer, (void *)(buffer + 512), 3, ncclFloat32, ncclSum, 0, comm, NULL),
        ncclSuccess);
    CHECK(cuCtxSynchronize());
    EXPECT_RESULT(ncclCommDestroy(comm), ncclSuccess);
}
