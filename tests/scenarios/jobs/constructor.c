// A library whose constructor waits for a thread that calls CUDA. The loader's lock is held
// meanwhile, so a hook that needs the loader on its first call never returns.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>
#include <pthread.h>

static void *allocate(void *context) {
    CUdeviceptr address;
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc(&address, 1 << 20));
    CHECK(cuMemsetD8(address, 0, 64));
    CHECK(cuCtxSynchronize());
    return NULL;
}

__attribute__((constructor)) static void wait_for_thread(void) {
    CUcontext context;
    pthread_t thread;
    CHECK(cuCtxGetCurrent(&context));
    CHECK(pthread_create(&thread, NULL, allocate, context));
    CHECK(pthread_join(thread, NULL));
}
