// Conjugate gradients on a 2D Poisson problem. The scalars stay on the device, and the host reads
// the residual after every fifth iteration. A step is an iteration.
#include "tests/gpu/loops/log.cuh"
#include "tests/gpu/programs/job.cuh"

constexpr int SIDE = 1024, CELLS = SIDE * SIDE, BLOCK = 256, BLOCKS = CELLS / BLOCK;
constexpr int ITERATIONS = 40, CHECK_EVERY = 5;

__device__ int cell() {
    return blockIdx.x * BLOCK + threadIdx.x;
}

__global__ void fill(float *x, float value) {
    x[cell()] = value;
}

__global__ void laplacian(float *y, const float *x) {
    int i = cell(), row = i / SIDE, column = i % SIDE;
    y[i] = 4.5f * x[i] - (column ? x[i - 1] : 0) - (column < SIDE - 1 ? x[i + 1] : 0) -
           (row ? x[i - SIDE] : 0) - (row < SIDE - 1 ? x[i + SIDE] : 0);
}

__global__ void add_products(float *sum, const float *x, const float *y) {
    float value = x[cell()] * y[cell()];
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_down_sync(~0u, value, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(sum, value);
}

__global__ void axpy(float *y, const float *x, float sign, const float *top, const float *bottom) {
    y[cell()] += sign * *top / *bottom * x[cell()];
}

__global__ void xpay(float *y, const float *x, const float *top, const float *bottom) {
    y[cell()] = x[cell()] + *top / *bottom * y[cell()];
}

static float *filled(float value) {
    float *x;
    CHECK(cudaMalloc(&x, CELLS * sizeof *x));
    fill<<<BLOCKS, BLOCK>>>(x, value);
    return x;
}

static void dot(float *sum, const float *x, const float *y) {
    CHECK(cudaMemsetAsync(sum, 0, sizeof *sum));
    add_products<<<BLOCKS, BLOCK>>>(sum, x, y);
}

int main() {
    Log log;
    float *x = filled(0), *r = filled(1), *p = filled(1), *q = filled(0), *scalars = filled(0);
    float *rr = scalars, *next_rr = scalars + 1, *pq = scalars + 2, residual = CELLS;
    dot(rr, r, r);
    for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
        log.start();
        laplacian<<<BLOCKS, BLOCK>>>(q, p);
        dot(pq, p, q);
        axpy<<<BLOCKS, BLOCK>>>(x, p, 1, rr, pq);
        axpy<<<BLOCKS, BLOCK>>>(r, q, -1, rr, pq);
        dot(next_rr, r, r);
        log.closing();
        xpay<<<BLOCKS, BLOCK>>>(p, r, next_rr, rr);
        std::swap(rr, next_rr);
        if (iteration % CHECK_EVERY == 0)
            CHECK(cudaMemcpy(&residual, rr, sizeof residual, cudaMemcpyDeviceToHost));
        log.end();
    }
    CHECK(cudaGetLastError());
    printf("squared residual %g\n", residual);
    return log.write("log.json") ? 0 : 1;
}
