// The inside of a chunk builder, for the encoder. Private to trace/format; one thread an object.
#ifndef GPUSHIM_FORMAT_BUILDER_H
#define GPUSHIM_FORMAT_BUILDER_H

#include "trace/format/buffer.h"
#include "trace/format/writer.h"

// The waiting records of one kind.
struct table {
    const struct schema_kind *schema; // NULL if the kind is of another class
    size_t rows;
    uint64_t text_fields;         // one bit a field
    struct format_buffer records; // the structs as given: their text pointers are stale
    struct format_buffer texts;   // the bytes of the texts, row by row and field by field
};

// A device's highest totals in the tensor events so far.
struct highest {
    uint64_t allocated_bytes, reserved_bytes;
    uint16_t device;
};
enum { HIGHEST_SLOTS = 64 };

struct chunk_builder {
    enum chunk_class chunk_class;
    size_t full_bytes, used_bytes, count;
    struct table tables[RECORD_KIND_LIMIT];
    // For rounding.c; these outlast a clearing.
    struct format_buffer cells;
    struct highest highest[HIGHEST_SLOTS];
};

static inline const struct text *record_text(const void *record, const struct schema_field *field) {
    return (const struct text *)((const char *)record + field->offset);
}

#endif
