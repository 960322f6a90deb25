#include "trace/format/buffer.h"

#include <stdlib.h>

bool format_buffer_grow(struct format_buffer *buffer, size_t more_bytes) {
    size_t capacity = buffer->size + more_bytes + buffer->size / 2 + 1024;
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void format_buffer_free(struct format_buffer *buffer) {
    free(buffer->data);
    *buffer = (struct format_buffer){0};
}
