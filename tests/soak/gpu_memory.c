// For the `script` job's `call`: the memory in use on the whole GPU, as the driver tells the job.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>

__attribute__((visibility("default"))) void say_gpu_memory(void) {
    size_t free_bytes, total_bytes;
    CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
    printf("gpu-used %zu\n", total_bytes - free_bytes);
}
