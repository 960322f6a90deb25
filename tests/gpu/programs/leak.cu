// A loop that forgets one of its two allocations in every step, and prints where.
#include "preload/gpushim.h"
#include "tests/gpu/programs/job.cuh"

enum { STEPS = 60, LEAK_BYTES = 3 << 20, SCRATCH_BYTES = 16 << 20 };

COUNTING_KERNEL(leaky_step)

// Returns the line of its allocation.
extern "C" __attribute__((noinline)) int forget_a_buffer(void) {
    void *buffer;
    const int line = __LINE__ + 1;
    CHECK(cudaMalloc(&buffer, LEAK_BYTES));
    return line;
}

void job_leak() {
    Tally tally({"leaky_step"});
    int line = 0;
    for (int step = 0; step < STEPS; step++) {
        void *scratch;
        CHECK(cudaMalloc(&scratch, SCRATCH_BYTES));
        LAUNCH(leaky_step, tally, 1, 0);
        line = forget_a_buffer();
        CHECK(cudaFree(scratch));
        gpushim_step();
    }
    printf("RESULT {\"line\": %d, \"bytes_per_step\": %d}\n", line, LEAK_BYTES);
}
