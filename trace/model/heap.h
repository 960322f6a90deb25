// Allocation that never returns NULL (the command ends instead), and growing lists. Any thread.
#ifndef GPUSHIM_MODEL_HEAP_H
#define GPUSHIM_MODEL_HEAP_H

#include "trace/model/failure.h"

#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define LIST(type)              \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

// Makes room for `wanted` items; new room is zeroed. `list` is evaluated more than once.
#define LIST_RESERVE(list, wanted)                                                                \
    ((wanted) > (list).capacity ? (void)((list).items = heap_grow((list).items, &(list).capacity, \
                                                                  wanted, sizeof *(list).items))  \
                                : (void)0)

// The same, for a list whose new room is always written before it is read.
#define LIST_WIDEN(list, wanted)                                                                   \
    ((wanted) > (list).capacity ? (void)((list).items = heap_widen((list).items, &(list).capacity, \
                                                                   wanted, sizeof *(list).items))  \
                                : (void)0)

// The address of a new last item.
#define LIST_ADD(list) (LIST_RESERVE(list, (list).count + 1), &(list).items[(list).count++])

// A loop over `count` items. With none, `items` may be NULL, to which C lets nothing be added.
#define ARRAY_EACH(type, item, items, count) \
    for (type *item = (items); (count) != 0 && item < (items) + (count); item++)
#define LIST_EACH(type, item, list) ARRAY_EACH (type, item, (list).items, (list).count)

#define LIST_SORT(list, compare) \
    ((list).count > 1 ? qsort((list).items, (list).count, sizeof *(list).items, compare) : (void)0)

__attribute__((returns_nonnull)) void *heap_zeroed(size_t count, size_t size_bytes);
__attribute__((returns_nonnull)) void *heap_grow(void *items, size_t *capacity, size_t wanted,
                                                 size_t size_bytes);
__attribute__((returns_nonnull)) void *heap_widen(void *items, size_t *capacity, size_t wanted,
                                                  size_t size_bytes);

// A terminated copy of `size_bytes` bytes.
__attribute__((returns_nonnull)) char *heap_copy(const char *data, size_t size_bytes);
PRINTF_LIKE(1) __attribute__((returns_nonnull)) char *heap_printf(const char *format, ...);

// Replaces a string on the heap by a longer one.
PRINTF_LIKE(2) void heap_append(char **string, const char *format, ...);

#endif
