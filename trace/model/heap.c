#include "trace/model/heap.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *heap_zeroed(size_t count, size_t size_bytes) {
    void *memory = calloc(count ? count : 1, size_bytes);
    if (!memory)
        fail_without_memory();
    return memory;
}

void *heap_widen(void *items, size_t *capacity, size_t wanted, size_t size_bytes) {
    size_t grown = *capacity + *capacity / 2 + 8;
    if (grown < wanted)
        grown = wanted;
    char *memory = reallocarray(items, grown, size_bytes);
    if (!memory)
        fail_without_memory();
    *capacity = grown;
    return memory;
}

void *heap_grow(void *items, size_t *capacity, size_t wanted, size_t size_bytes) {
    size_t before = *capacity;
    char *memory = heap_widen(items, capacity, wanted, size_bytes);
    memset(memory + before * size_bytes, 0, (*capacity - before) * size_bytes);
    return memory;
}

char *heap_copy(const char *data, size_t size_bytes) {
    char *copy = heap_zeroed(size_bytes + 1, 1);
    if (size_bytes)
        memcpy(copy, data, size_bytes);
    return copy;
}

char *heap_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *result;
    int size = vasprintf(&result, format, arguments);
    va_end(arguments);
    if (size < 0)
        fail_without_memory();
    return result;
}

void heap_append(char **string, const char *format, ...) {
    char *old = *string, *more;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&more, format, arguments);
    va_end(arguments);
    if (length < 0)
        fail_without_memory();
    *string = heap_printf("%s%s", old, more);
    free(old);
    free(more);
}
