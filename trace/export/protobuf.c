#include "trace/export/protobuf.h"

#include <string.h>

enum { WIRE_VARINT, WIRE_FIXED64, WIRE_SIZED };
enum { VARINT_BYTES = 10 };

static size_t encode(uint8_t *at, uint64_t value) {
    size_t size_bytes = 0;
    for (; value >= 0x80; value >>= 7)
        at[size_bytes++] = (uint8_t)(value | 0x80);
    at[size_bytes++] = (uint8_t)value;
    return size_bytes;
}

void protobuf_varint(struct protobuf *buffer, uint64_t value) {
    LIST_RESERVE(buffer->bytes, buffer->bytes.count + VARINT_BYTES);
    buffer->bytes.count += encode(buffer->bytes.items + buffer->bytes.count, value);
}

static void put_tag(struct protobuf *buffer, unsigned field, unsigned wire) {
    protobuf_varint(buffer, (uint64_t)field << 3 | wire);
}

void protobuf_number(struct protobuf *buffer, unsigned field, uint64_t value) {
    put_tag(buffer, field, WIRE_VARINT);
    protobuf_varint(buffer, value);
}

void protobuf_fixed64(struct protobuf *buffer, unsigned field, uint64_t value) {
    put_tag(buffer, field, WIRE_FIXED64);
    for (size_t i = 0; i < sizeof value; i++)
        *LIST_ADD(buffer->bytes) = (uint8_t)(value >> 8 * i);
}

void protobuf_double(struct protobuf *buffer, unsigned field, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    protobuf_fixed64(buffer, field, bits);
}

void protobuf_bytes(struct protobuf *buffer, unsigned field, const void *data, size_t size_bytes) {
    put_tag(buffer, field, WIRE_SIZED);
    protobuf_varint(buffer, size_bytes);
    LIST_RESERVE(buffer->bytes, buffer->bytes.count + size_bytes);
    if (size_bytes)
        memcpy(buffer->bytes.items + buffer->bytes.count, data, size_bytes);
    buffer->bytes.count += size_bytes;
}

void protobuf_text(struct protobuf *buffer, unsigned field, struct text text) {
    char *printable = text_printable(text);
    protobuf_bytes(buffer, field, printable, strlen(printable));
    free(printable);
}

// Most lengths take one byte, so that is what is left for it.
size_t protobuf_begin(struct protobuf *buffer, unsigned field) {
    put_tag(buffer, field, WIRE_SIZED);
    protobuf_varint(buffer, 0);
    return buffer->bytes.count;
}

void protobuf_end(struct protobuf *buffer, size_t start) {
    uint8_t length[VARINT_BYTES];
    size_t size_bytes = buffer->bytes.count - start, more = encode(length, size_bytes) - 1;
    if (more) {
        LIST_RESERVE(buffer->bytes, buffer->bytes.count + more);
        memmove(buffer->bytes.items + start + more, buffer->bytes.items + start, size_bytes);
        buffer->bytes.count += more;
    }
    memcpy(buffer->bytes.items + start - 1, length, more + 1);
}

void protobuf_flush(struct protobuf *buffer, FILE *out) {
    if (buffer->bytes.count)
        fwrite(buffer->bytes.items, 1, buffer->bytes.count, out);
    buffer->bytes.count = 0;
}

void protobuf_free(struct protobuf *buffer) {
    free(buffer->bytes.items);
    *buffer = (struct protobuf){0};
}
