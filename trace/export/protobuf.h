// Protocol buffers' wire format, built up in memory. Zeroed, a buffer is empty. One thread a
// buffer.
#ifndef GPUSHIM_EXPORT_PROTOBUF_H
#define GPUSHIM_EXPORT_PROTOBUF_H

#include "trace/model/text.h"

#include <stdio.h>

struct protobuf {
    LIST(uint8_t) bytes;
};

// With no field: an item of a packed list, between protobuf_begin and protobuf_end.
void protobuf_varint(struct protobuf *buffer, uint64_t value);

// For every type that is a plain varint. A negative int32 or int64 is given as its 64 bits.
void protobuf_number(struct protobuf *buffer, unsigned field, uint64_t value);
void protobuf_fixed64(struct protobuf *buffer, unsigned field, uint64_t value);
void protobuf_double(struct protobuf *buffer, unsigned field, double value);
void protobuf_bytes(struct protobuf *buffer, unsigned field, const void *data, size_t size_bytes);

// Readers demand UTF-8 of a string, so it is made printable.
void protobuf_text(struct protobuf *buffer, unsigned field, struct text text);

// A nested message or a packed list. The first returns what the second takes.
size_t protobuf_begin(struct protobuf *buffer, unsigned field);
void protobuf_end(struct protobuf *buffer, size_t start);

// Writes the buffer out and empties it. Nothing may be begun and not ended.
void protobuf_flush(struct protobuf *buffer, FILE *out);
void protobuf_free(struct protobuf *buffer);

#endif
