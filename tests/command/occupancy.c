// Prints NVIDIA's own occupancy, as resident warps, for each line of standard input: a device's
// major, minor, threads and shared bytes a multiprocessor; a block's threads, registers and shared
// bytes. Before it stands the device's limit on blocks.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <cuda_occupancy.h>

enum { MAJOR, MINOR, MOST_THREADS, MOST_SHARED, THREADS, REGISTERS, SHARED, NUMBERS };

static bool read_numbers(int numbers[NUMBERS]) {
    char line[200], *at = line;
    if (!fgets(line, sizeof line, stdin))
        return false;
    for (size_t i = 0; i < NUMBERS; i++)
        numbers[i] = (int)strtol(at, &at, 10);
    return true;
}

int main(void) {
    for (int numbers[NUMBERS]; read_numbers(numbers);) {
        size_t reserved = numbers[MAJOR] >= 8 ? 1024 : 0, most = (size_t)numbers[MOST_SHARED];
        cudaOccDeviceProp device = {.computeMajor = numbers[MAJOR],
                                    .computeMinor = numbers[MINOR],
                                    .maxThreadsPerBlock = 1024,
                                    .maxThreadsPerMultiprocessor = numbers[MOST_THREADS],
                                    .regsPerBlock = 65536,
                                    .regsPerMultiprocessor = 65536,
                                    .warpSize = 32,
                                    .sharedMemPerBlock = 49152,
                                    .sharedMemPerMultiprocessor = most,
                                    .numSms = 100,
                                    .sharedMemPerBlockOptin = most - reserved,
                                    .reservedSharedMemPerBlock = reserved};
        cudaOccFuncAttributes kernel = {.maxThreadsPerBlock = 1024,
                                        .numRegs = numbers[REGISTERS],
                                        .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                        .maxDynamicSharedSizeBytes = most - reserved};
        cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
        cudaOccResult result;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state,
                                                    numbers[THREADS],
                                                    (size_t)numbers[SHARED]) != CUDA_OCC_SUCCESS)
            return 1;
        printf("%d %d\n", result.blockLimitBlocks,
               result.activeBlocksPerMultiprocessor * ((numbers[THREADS] + 31) / 32));
    }
    return 0;
}
