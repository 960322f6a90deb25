// The wave equation by three Runge-Kutta stages, with the same kernels in each stage and a snapshot
// on a second stream after every eighth time step. A step is a time step.
#include "tests/gpu/loops/log.cuh"
#include "tests/gpu/programs/job.cuh"

constexpr int POINTS = 1 << 20, BLOCK = 256, BLOCKS = POINTS / BLOCK;
constexpr int TIME_STEPS = 36, SNAPSHOT_EVERY = 8;
constexpr size_t BYTES = POINTS * sizeof(float2);

__device__ int point() {
    return blockIdx.x * BLOCK + threadIdx.x;
}

__global__ void pluck(float2 *state) {
    state[point()] = {sinf(point() * 0.01f), 0};
}

__global__ void slopes(float2 *slope, const float2 *state) {
    int i = point();
    float left = state[(i + POINTS - 1) % POINTS].x, right = state[(i + 1) % POINTS].x;
    slope[i] = {state[i].y, left - 2 * state[i].x + right};
}

__global__ void advance(float2 *next, const float2 *state, const float2 *slope, float time) {
    int i = point();
    next[i] = {state[i].x + time * slope[i].x, state[i].y + time * slope[i].y};
}

__global__ void damp(float2 *state, const float2 *next) {
    state[point()] = {next[point()].x, 0.999f * next[point()].y};
}

int main() {
    Log log;
    float2 *state, *next, *slope, *snapshot;
    cudaStream_t compute, output;
    for (float2 **array : {&state, &next, &slope})
        CHECK(cudaMalloc(array, BYTES));
    CHECK(cudaMallocHost(&snapshot, BYTES));
    CHECK(cudaStreamCreate(&compute));
    CHECK(cudaStreamCreate(&output));
    pluck<<<BLOCKS, BLOCK, 0, compute>>>(state);
    for (int step = 1; step <= TIME_STEPS; step++) {
        log.start();
        for (int stage = 3; stage > 0; stage--) {
            slopes<<<BLOCKS, BLOCK, 0, compute>>>(slope, stage == 3 ? state : next);
            advance<<<BLOCKS, BLOCK, 0, compute>>>(next, state, slope, 0.5f / stage);
        }
        log.closing();
        damp<<<BLOCKS, BLOCK, 0, compute>>>(state, next);
        if (step % SNAPSHOT_EVERY == 0) {
            CHECK(cudaStreamSynchronize(compute));
            CHECK(cudaMemcpyAsync(snapshot, state, BYTES, cudaMemcpyDeviceToHost, output));
            CHECK(cudaStreamSynchronize(output));
        }
        log.end();
    }
    CHECK(cudaDeviceSynchronize());
    printf("height %g\n", snapshot[100].x);
    return log.write("log.json") ? 0 : 1;
}
