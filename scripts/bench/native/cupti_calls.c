#include "scripts/bench/native/cupti_calls.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 1 << 20 };

static __typeof__(cuptiActivityGetNextRecord) *next_record;
static void (*take_record)(const CUpti_Activity *record);
static bool zeroed;

static void require(int condition, const char *what, const char *why) {
    if (condition)
        return;
    fprintf(stderr, "%s failed: %s\n", what, why);
    _Exit(1);
}

void *cupti_find(const char *name) {
    static void *library;
    if (!library)
        library = dlopen("libcupti.so.13", RTLD_NOW);
    if (!library)
        library = dlopen("libcupti.so.12", RTLD_NOW);
    require(library != NULL, "loading libcupti", "put its folder on LD_LIBRARY_PATH");
    void *function = dlsym(library, name);
    require(function != NULL, name, "this CUPTI lacks it");
    return function;
}

void cupti_require(CUptiResult result, const char *what) {
    const char *why = "unknown";
    if (result != CUPTI_SUCCESS)
        ((__typeof__(cuptiGetResultString) *)cupti_find("cuptiGetResultString"))(result, &why);
    require(result == CUPTI_SUCCESS, what, why);
}

static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records) {
    *buffer = zeroed ? calloc(1, BUFFER_BYTES) : malloc(BUFFER_BYTES);
    *size_bytes = BUFFER_BYTES;
    *most_records = 0;
    require(*buffer != NULL, "making a buffer", "there is no memory");
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                        size_t used_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    CUpti_Activity *record = NULL;
    while (next_record(buffer, used_bytes, &record) == CUPTI_SUCCESS)
        take_record(record);
    free(buffer);
}

void cupti_take_records(void (*take)(const CUpti_Activity *record), bool zeroed_buffers) {
    zeroed = zeroed_buffers;
    next_record = (__typeof__(next_record))cupti_find("cuptiActivityGetNextRecord");
    take_record = take;
    CUPTI(cuptiActivityRegisterCallbacks, give_buffer, take_buffer);
}
