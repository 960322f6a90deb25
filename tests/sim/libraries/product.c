#include "tests/sim/libraries/product.h"

#include <pthread.h>
#include <stdio.h>

enum { TILE = 128, THREADS = 256, LAYOUTS = 4, LEAST_NS = 3000 };
enum precision { FP64, FP32, TF32, FP16, BF16, PRECISIONS };

// The names follow cuBLAS's on an H100, and the speeds roughly that card's.
static const struct {
    const char *start, *end;
    uint64_t operations_per_ns;
} families[PRECISIONS] = {
    [FP64] = {"sm90_xmma_gemm_f64f64_f64f64_f64", "tensor16x8x16_execute_kernel__5x_cublas", 50000},
    [FP32] = {"sm80_xmma_gemm_f32f32_f32f32_f32", "ffma_aligna4_alignc4_execute_kernel__5x_cublas",
              40000},
    [TF32] = {"sm90_xmma_gemm_f32f32_tf32f32_f32", "warpgroupsize1x1x1_execute_kernel__5x_cublas",
              300000},
    [FP16] = {"sm90_xmma_gemm_f16f16_f16f32_f32", "warpgroupsize1x1x1_execute_kernel__5x_cublas",
              600000},
    [BF16] = {"sm90_xmma_gemm_bf16bf16_bf16f32_f32", "warpgroupsize1x1x1_execute_kernel__5x_cublas",
              600000},
};

static enum precision precision_of(struct product product) {
    switch (product.type) {
    case CUDA_R_64F:
        return FP64;
    case CUDA_R_16F:
        return FP16;
    case CUDA_R_16BF:
        return BF16;
    default:
        return product.tf32 ? TF32 : FP32;
    }
}

static cudaKernel_t load(enum precision precision, const char *layout) {
    char name[160], ptx[240];
    snprintf(name, sizeof name, "%s_%s_n_tilesize128x128x32_%s", families[precision].start, layout,
             families[precision].end);
    snprintf(ptx, sizeof ptx, ".version 8.0\n.entry %s() { %%globaltimer }", name);
    cudaLibrary_t library;
    cudaKernel_t kernel = NULL;
    if (cudaLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0) == cudaSuccess)
        cudaLibraryGetKernel(&kernel, library, name);
    return kernel;
}

static cudaKernel_t find(enum precision precision, unsigned layout) {
    static const char *const layouts[LAYOUTS] = {"nn", "nt", "tn", "tt"};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cudaKernel_t kernels[PRECISIONS][LAYOUTS];
    pthread_mutex_lock(&lock);
    cudaKernel_t kernel = kernels[precision][layout] ?: load(precision, layouts[layout]);
    kernels[precision][layout] = kernel;
    pthread_mutex_unlock(&lock);
    return kernel;
}

enum blas_status product_launch(struct product product, cudaStream_t stream) {
    enum precision precision = precision_of(product);
    cudaKernel_t kernel = find(precision, 2u * product.a_transposed + product.b_transposed);
    uint64_t operations = 2 * product.m * product.n * product.k * product.batch;
    uint64_t duration_ns = LEAST_NS + operations / families[precision].operations_per_ns;
    dim3 grid = {(product.m + TILE - 1) / TILE, (product.n + TILE - 1) / TILE, product.batch};
    void *parameters[] = {&duration_ns};
    return cudaLaunchKernel(kernel, grid, (dim3){THREADS, 1, 1}, parameters, 0, stream)
               ? BLAS_FAILED
               : BLAS_OK;
}
