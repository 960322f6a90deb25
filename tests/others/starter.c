// A preload that makes a CUDA job of any process: it runs a kernel before `main`. List it ahead of
// the shim, since the loader starts preloads from last to first.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>

__attribute__((constructor)) static void start_cuda(void) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX_EMPTY("first")));
    CHECK(cuModuleGetFunction(&function, module, "first"));
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    CHECK(cuCtxSynchronize());
}
