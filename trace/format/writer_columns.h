// Lays a builder's records out as the columns of a payload, before compression. Private to
// trace/format; one thread an object.
#ifndef GPUSHIM_FORMAT_WRITER_COLUMNS_H
#define GPUSHIM_FORMAT_WRITER_COLUMNS_H

#include "trace/format/builder.h"
#include "trace/format/forecast.h"

// Empty while least > most.
struct extent {
    uint64_t least, most;
};

// All zeros is a valid one.
struct payload {
    bool hurried; // it makes no forecasts, and is compressed lightly
    struct format_buffer bytes;
    struct extent times, links;
    // A part is a run of like bytes: a column, or for a forecast its symbols and then its bits.
    size_t part_count;
    uint32_t part_ends[RECORD_KIND_LIMIT * (FIELDS_LIMIT + 2)]; // offsets into `bytes`

    struct format_buffer values, spans, hashes; // scratch: one uint64_t a row
    uint64_t last_by_slot[KEY_SLOTS];
    struct forecasts forecasts;
};

// False without memory.
bool payload_fill(struct payload *payload, const struct chunk_builder *builder);
void payload_free(struct payload *payload);

#endif
