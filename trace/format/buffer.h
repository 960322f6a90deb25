// Growing memory that is kept from one chunk to the next. Private to trace/format. Each buffer
// belongs to one thread; all zeros is an empty one.
#ifndef GPUSHIM_FORMAT_BUFFER_H
#define GPUSHIM_FORMAT_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct format_buffer {
    uint8_t *data;
    size_t size, capacity;
};

bool format_buffer_grow(struct format_buffer *buffer, size_t more_bytes);
void format_buffer_free(struct format_buffer *buffer);

// Makes room after `size`. On success `data` is not NULL, and may have moved.
static inline bool format_buffer_reserve(struct format_buffer *buffer, size_t more_bytes) {
    return buffer->capacity - buffer->size > more_bytes || format_buffer_grow(buffer, more_bytes);
}

// Empties the buffer and makes room. NULL without memory.
static inline void *format_buffer_reuse(struct format_buffer *buffer, size_t size_bytes) {
    buffer->size = 0;
    return format_buffer_reserve(buffer, size_bytes) ? buffer->data : NULL;
}

#endif
