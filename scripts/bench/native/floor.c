// The least that a profiler built on CUPTI can cost: it asks for kernel records, counts them, and
// keeps nothing. The driver starts it through CUDA_INJECTION64_PATH. At exit the count goes to the
// file that FLOOR_COUNT_FILE names. CUPTI calls it from any thread.
#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))
#define FIND(name) ((__typeof__(name) *)find(#name))

enum { BUFFER_BYTES = 1 << 20 };

static void *cupti;
static __typeof__(cuptiActivityGetNextRecord) *next_record;
static atomic_ullong kernels;

// A floor that measured nothing would flatter no one, so a failure ends the process.
static void require(int condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "floor: %s failed\n", what);
    _Exit(1);
}

static void *find(const char *name) {
    void *function = dlsym(cupti, name);
    require(function != NULL, name);
    return function;
}

static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size_bytes = BUFFER_BYTES;
    *most_records = 0;
    require(*buffer != NULL, "malloc");
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t used_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    unsigned long long count = 0;
    CUpti_Activity *record = NULL;
    while (next_record(buffer, used_bytes, &record) == CUPTI_SUCCESS)
        count += record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    kernels += count;
    free(buffer);
}

EXPORT unsigned long long floor_kernels(void) {
    FIND(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return kernels;
}

static void write_count(void) {
    unsigned long long count = floor_kernels();
    const char *path = getenv("FLOOR_COUNT_FILE");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file)
        return;
    fprintf(file, "%llu\n", count);
    fclose(file);
}

static void floor_start(void) {
    if (cupti)
        return;
    cupti = dlopen("libcupti.so.13", RTLD_NOW);
    if (!cupti)
        cupti = dlopen("libcupti.so.12", RTLD_NOW);
    require(cupti != NULL, "loading libcupti (put its folder on LD_LIBRARY_PATH)");
    next_record = FIND(cuptiActivityGetNextRecord);
    require(FIND(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer) == CUPTI_SUCCESS,
            "cuptiActivityRegisterCallbacks");
    require(FIND(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS,
            "cuptiActivityEnable");
    require(atexit(write_count) == 0, "atexit");
}

EXPORT int InitializeInjection(void) {
    floor_start();
    return 1;
}
