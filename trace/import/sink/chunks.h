// Writes one trace's records to a temporary file, as chunks of our own format. Main thread.
#ifndef GPUSHIM_IMPORT_SINK_CHUNKS_H
#define GPUSHIM_IMPORT_SINK_CHUNKS_H

#include "trace/format/writer.h"
#include "trace/model/scratch.h"

struct chunks {
    struct scratch *out;
    struct chunk_encoder *encoder;
    struct chunk_builder *builders[CHUNK_CLASS_LIMIT];
    uint32_t sequence;
};

void chunks_start(struct chunks *chunks, struct scratch *out);
void chunks_add(struct chunks *chunks, enum record_kind kind, const void *record);

// Writes all that was added so far, but for the end record.
void chunks_flush(struct chunks *chunks);

// Writes what is left, the end record last.
void chunks_finish(struct chunks *chunks);

#endif
