// Holds 3, 0.5 and 8 MiB from cudaMalloc and 16 from cudaMallocAsync, frees the 8 and the 16,
// launches one kernel and ends with status 7.
#include "tests/scenarios/jobs/check.h"

#include <cuda_runtime_api.h>

int main(void) {
    void *kept, *freed, *pooled;
    static cudaLibrary_t library; // in sight of the leak checker
    cudaKernel_t kernel;
    dim3 one = {1, 1, 1};
    CHECK(cudaSetDevice(0));
    CHECK(cudaMalloc(&kept, 3 << 20));
    CHECK(cudaMalloc(&kept, 1 << 19));
    CHECK(cudaMalloc(&freed, 8 << 20));
    CHECK(cudaMallocAsync(&pooled, 16 << 20, NULL));
    CHECK(cudaFree(freed));
    CHECK(cudaFree(pooled));
    CHECK(cudaLibraryLoadData(&library, PTX_EMPTY("scale"), NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cudaLibraryGetKernel(&kernel, library, "scale"));
    CHECK(cudaLaunchKernel(kernel, one, one, NULL, 0, NULL));
    CHECK(cudaDeviceSynchronize());
    puts("done");
    return 7;
}
