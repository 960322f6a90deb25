// The kernel of a matrix product, for the simulated cuBLAS and cuBLASLt. Like the real ones, they
// launch it through a runtime of their own, which no hook can see. Any thread.
// NVIDIA's headers for them are not among those that the build uses, so types are declared here.
#ifndef GPUSHIM_SIM_PRODUCT_H
#define GPUSHIM_SIM_PRODUCT_H

#include <cuda_runtime_api.h>
#include <library_types.h>
#include <stdbool.h>

#include "tests/sim/host.h"

enum blas_status { BLAS_OK = 0, BLAS_FAILED = 13 };

struct product {
    uint64_t m, n, k, batch;
    cudaDataType type;
    bool tf32, a_transposed, b_transposed;
};

enum blas_status product_launch(struct product product, cudaStream_t stream);

// A function lists the real one's parameters up to the last that matters here.
#pragma GCC diagnostic ignored "-Wunused-parameter"

#endif
