#include "trace/import/sink/chunks.h"

#include "trace/model/failure.h"

enum { FULL_BYTES = 256 << 10 };

void chunks_start(struct chunks *chunks, struct scratch *out) {
    *chunks = (struct chunks){.out = out, .encoder = chunk_encoder_new()};
    if (!chunks->encoder)
        fail_without_memory();
    chunk_encoder_hurry(chunks->encoder);
}

static void flush(struct chunks *chunks, struct chunk_builder *builder) {
    if (!builder || !chunk_builder_count(builder))
        return;
    size_t size_bytes;
    const uint8_t *chunk = chunk_encode(chunks->encoder, builder, chunks->sequence++, &size_bytes);
    if (!chunk)
        fail_without_memory();
    scratch_append(chunks->out, chunk, size_bytes);
    chunk_builder_clear(builder);
}

void chunks_add(struct chunks *chunks, enum record_kind kind, const void *record) {
    enum chunk_class chunk_class = schema_kind(kind)->chunk_class;
    struct chunk_builder **builder = &chunks->builders[chunk_class];
    if (!*builder)
        *builder = chunk_builder_new(chunk_class, FULL_BYTES);
    if (!*builder || !chunk_builder_add(*builder, kind, record))
        fail_without_memory();
    if (!chunk_builder_full(*builder))
        return;
    flush(chunks, *builder);
    // So that the calls of one chunk's work lie in few chunks.
    if (chunk_class == CHUNK_HOST)
        flush(chunks, chunks->builders[CHUNK_GPU]);
}

void chunks_flush(struct chunks *chunks) {
    for (size_t i = 0; i < CHUNK_CLASS_LIMIT; i++)
        if (i != CHUNK_END)
            flush(chunks, chunks->builders[i]);
}

void chunks_finish(struct chunks *chunks) {
    chunks_flush(chunks);
    flush(chunks, chunks->builders[CHUNK_END]);
    for (size_t i = 0; i < CHUNK_CLASS_LIMIT; i++)
        chunk_builder_free(chunks->builders[i]);
    chunk_encoder_free(chunks->encoder);
}
