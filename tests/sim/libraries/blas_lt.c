// cuBLASLt: descriptors, and the product that they describe. Any thread.
#include "tests/sim/libraries/product.h"

enum {
    OPERATION_A_TRANSPOSED = 3,
    OPERATION_B_TRANSPOSED = 4,
    LAYOUT_BATCH = 5,
    COMPUTE_TF32 = 77
};

struct operation {
    bool tf32, a_transposed, b_transposed;
};

struct layout {
    cudaDataType type;
    uint64_t rows, columns, batch;
};

struct heuristic {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
};

SIM_EXPORT size_t cublasLtGetVersion(void) {
    return 130100;
}

SIM_EXPORT enum blas_status cublasLtMatmulDescCreate(struct operation **operation, int compute) {
    *operation = sim_new(sizeof **operation);
    (*operation)->tf32 = compute == COMPUTE_TF32;
    return BLAS_OK;
}

SIM_EXPORT enum blas_status cublasLtMatmulDescSetAttribute(struct operation *operation,
                                                           int attribute, const int *value) {
    if (attribute == OPERATION_A_TRANSPOSED)
        operation->a_transposed = *value;
    if (attribute == OPERATION_B_TRANSPOSED)
        operation->b_transposed = *value;
    return BLAS_OK;
}

SIM_EXPORT enum blas_status cublasLtMatrixLayoutCreate(struct layout **layout, cudaDataType type,
                                                       uint64_t rows, uint64_t columns) {
    *layout = sim_new(sizeof **layout);
    **layout = (struct layout){type, rows, columns, 1};
    return BLAS_OK;
}

SIM_EXPORT enum blas_status cublasLtMatrixLayoutSetAttribute(struct layout *layout, int attribute,
                                                             const uint32_t *value) {
    if (attribute == LAYOUT_BATCH)
        layout->batch = *value;
    return BLAS_OK;
}

SIM_EXPORT enum blas_status cublasLtMatmulPreferenceCreate(void **preference) {
    *preference = sim_new(1);
    return BLAS_OK;
}

SIM_EXPORT enum blas_status cublasLtMatmulPreferenceSetAttribute(void *preference) {
    return BLAS_OK;
}

static enum blas_status destroy(void *descriptor) {
    free(descriptor);
    return BLAS_OK;
}

#define DESTROYER(name) SIM_EXPORT __attribute__((alias("destroy"))) enum blas_status name(void *)
DESTROYER(cublasLtMatmulDescDestroy);
DESTROYER(cublasLtMatrixLayoutDestroy);
DESTROYER(cublasLtMatmulPreferenceDestroy);

SIM_EXPORT enum blas_status cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a,
                                                           void *b, void *c, void *d,
                                                           void *preference, int wanted,
                                                           struct heuristic *results, int *count) {
    results[0] = (struct heuristic){.status = BLAS_OK};
    *count = 1;
    return BLAS_OK;
}

SIM_EXPORT enum blas_status cublasLtMatmul(void *handle, const struct operation *operation,
                                           void *alpha, void *a_data, const struct layout *a,
                                           void *b_data, void *b, void *beta, void *c_data, void *c,
                                           void *d_data, const struct layout *d, void *algorithm,
                                           void *workspace, size_t workspace_bytes,
                                           cudaStream_t stream) {
    uint64_t depth = operation->a_transposed ? a->rows : a->columns;
    return product_launch((struct product){d->rows, d->columns, depth, d->batch, a->type,
                                           operation->tf32, operation->a_transposed,
                                           operation->b_transposed},
                          stream);
}
