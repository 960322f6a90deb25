// cuBLAS: handles, and the products of real matrices and vectors. Any thread.
#include "tests/sim/libraries/product.h"

enum { MATH_TF32 = 3, COMPUTE_TF32 = 77 };

struct handle {
    cudaStream_t stream;
    int math_mode, pointer_mode;
};

static enum blas_status multiply(const struct handle *handle, struct product product) {
    product.tf32 |= (handle->math_mode & 0xf) == MATH_TF32;
    return product_launch(product, handle->stream);
}

#define SETTER(name, parameters, assignment)      \
    SIM_EXPORT enum blas_status name parameters { \
        assignment;                               \
        return BLAS_OK;                           \
    }

#define LIST(...) __VA_ARGS__
#define MULTIPLY(name, parameters, ...)                                              \
    SIM_EXPORT enum blas_status name(const struct handle *handle, LIST parameters) { \
        return multiply(handle, (struct product){__VA_ARGS__});                      \
    }

// clang-format off
SETTER(cublasCreate_v2, (struct handle **handle), *handle = sim_new(sizeof **handle))
SETTER(cublasSetStream_v2, (struct handle *handle, cudaStream_t stream), handle->stream = stream)
SETTER(cublasSetWorkspace_v2, (struct handle *handle), )
SETTER(cublasSetMathMode, (struct handle *handle, int mode), handle->math_mode = mode)
SETTER(cublasGetMathMode, (struct handle *handle, int *mode), *mode = handle->math_mode)
SETTER(cublasSetPointerMode_v2, (struct handle *handle, int mode), handle->pointer_mode = mode)
SETTER(cublasGetPointerMode_v2, (struct handle *handle, int *mode), *mode = handle->pointer_mode)

#define SHAPE int ta, int tb, int m, int n, int k
#define PLAIN(x) void *x, int x##_leading
#define TYPED(x) void *x, cudaDataType x##_type, int x##_leading
#define STRIDED(form, x) form(x), long long x##_stride
#define BATCH(form) \
    SHAPE, void *alpha, STRIDED(form, a), STRIDED(form, b), void *beta, STRIDED(form, c), int count

MULTIPLY(cublasSgemm_v2, (SHAPE), m, n, k, 1, CUDA_R_32F, false, ta, tb)
MULTIPLY(cublasDgemm_v2, (SHAPE), m, n, k, 1, CUDA_R_64F, false, ta, tb)
MULTIPLY(cublasSgemmEx, (SHAPE, void *alpha, TYPED(a)), m, n, k, 1, a_type, false, ta, tb)
MULTIPLY(cublasGemmEx, (SHAPE, void *alpha, TYPED(a), TYPED(b), void *beta, TYPED(c), int compute),
         m, n, k, 1, a_type, compute == COMPUTE_TF32, ta, tb)
MULTIPLY(cublasSgemmStridedBatched, (BATCH(PLAIN)), m, n, k, count, CUDA_R_32F, false, ta, tb)
MULTIPLY(cublasDgemmStridedBatched, (BATCH(PLAIN)), m, n, k, count, CUDA_R_64F, false, ta, tb)
MULTIPLY(cublasGemmStridedBatchedEx, (BATCH(TYPED), int compute),
         m, n, k, count, a_type, compute == COMPUTE_TF32, ta, tb)
MULTIPLY(cublasSgemv_v2, (int ta, int m, int n), m, 1, n, 1, CUDA_R_32F, false, ta, false)
MULTIPLY(cublasDgemv_v2, (int ta, int m, int n), m, 1, n, 1, CUDA_R_64F, false, ta, false)
MULTIPLY(cublasSdot_v2, (int n), 1, 1, n, 1, CUDA_R_32F, false, true, false)
MULTIPLY(cublasDdot_v2, (int n), 1, 1, n, 1, CUDA_R_64F, false, true, false)
// clang-format on
