// A job that holds one allocation of each runtime kind at once, frees them all, and does so again:
// a missed allocation lowers the peak, and a missed free or a double count raises it. Managed
// memory is left to the simulated stack, since it can hang a shared GPU.
#include "tests/gpu/programs/job.cuh"

static const size_t MIB = 1 << 20;

struct Held {
    void *plain, *pitched, *ordered, *pooled, *host, *host_flagged;
    cudaPitchedPtr volume;
    cudaArray_t array, array_3d;
    size_t device_bytes, pinned_bytes;
};

static void allocate_linear(Held &held) {
    size_t pitch;
    CHECK(cudaMalloc(&held.plain, 64 * MIB));
    CHECK(cudaMallocPitch(&held.pitched, &pitch, 4000, 1024));
    CHECK(cudaMalloc3D(&held.volume, make_cudaExtent(1000, 64, 32)));
    held.device_bytes += 64 * MIB + pitch * 1024 + held.volume.pitch * 64 * 32;
}

static void allocate_arrays(Held &held) {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaMallocArray(&held.array, &format, 2048, 1024));
    CHECK(cudaMalloc3DArray(&held.array_3d, &format, make_cudaExtent(64, 64, 64)));
    held.device_bytes += sizeof(float) * (2048 * 1024 + 64 * 64 * 64);
}

static void allocate_ordered(Held &held, cudaMemPool_t pool, cudaStream_t stream) {
    CHECK(cudaMallocAsync(&held.ordered, 32 * MIB, stream));
    CHECK(cudaMallocFromPoolAsync(&held.pooled, 16 * MIB, pool, stream));
    CHECK(cudaStreamSynchronize(stream));
    held.device_bytes += 48 * MIB;
}

static void allocate_pinned(Held &held) {
    CHECK(cudaMallocHost(&held.host, 3 * MIB));
    CHECK(cudaHostAlloc(&held.host_flagged, 6 * MIB, cudaHostAllocPortable));
    held.pinned_bytes += 9 * MIB;
}

static void release(const Held &held, cudaStream_t stream) {
    for (void *address : {held.plain, held.pitched, held.volume.ptr})
        CHECK(cudaFree(address));
    for (cudaArray_t array : {held.array, held.array_3d})
        CHECK(cudaFreeArray(array));
    for (void *address : {held.ordered, held.pooled})
        CHECK(cudaFreeAsync(address, stream));
    for (void *address : {held.host, held.host_flagged})
        CHECK(cudaFreeHost(address));
    CHECK(cudaStreamSynchronize(stream));
}

void job_allocations() {
    cudaStream_t stream;
    cudaMemPool_t pool;
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMemPoolCreate(&pool, &properties));

    Held held;
    for (int round = 0; round < 2; round++) {
        held = {};
        allocate_linear(held);
        allocate_arrays(held);
        allocate_ordered(held, pool, stream);
        allocate_pinned(held);
        release(held, stream);
    }
    printf("RESULT {\"device_bytes\": %zu, \"pinned_bytes\": %zu}\n", held.device_bytes,
           held.pinned_bytes);
}
