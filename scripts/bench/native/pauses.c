// pauses STEPS: each step launches a few empty kernels, waits for them, and keeps the host busy for
// a millisecond. Prints JSON: every step's nanoseconds, with no time between two steps left out.
#include "scripts/bench/native/driver.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAUNCHES = 20, HOST_WORK_NS = 1000000, MOST_STEPS = 1000000 };

static uint64_t edges_ns[MOST_STEPS + 1];

static void step(CUstream stream) {
    for (uint64_t end_ns = now_ns() + HOST_WORK_NS; now_ns() < end_ns;)
        continue;
    driver_launch_many(driver.cuLaunchKernel, stream, LAUNCHES);
    CHECK(driver.cuStreamSynchronize(stream));
}

int main(int argc, char **argv) {
    long steps = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (steps < 1 || steps > MOST_STEPS)
        driver_fail("usage", "pauses STEPS, with 1 to 1000000 steps");
    driver_start();
    CUstream stream = driver_new_stream();
    edges_ns[0] = now_ns();
    for (long i = 1; i <= steps; i++) {
        step(stream);
        edges_ns[i] = now_ns();
    }
    printf("{\"times_ns\": [");
    for (long i = 0; i < steps; i++)
        printf("%s%" PRIu64, i ? "," : "", edges_ns[i + 1] - edges_ns[i]);
    printf("]}\n");
    return 0;
}
