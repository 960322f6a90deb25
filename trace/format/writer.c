#include "trace/format/writer.h"

#include "trace/format/writer_columns.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 3,
    // Has no entropy coder, whose table saves a tiny chunk little and is most of its reading.
    HURRIED_LEVEL = -1,
    TINY_BYTES = 160,
    // Columns have little in common, so a longer window would only cost memory.
    WINDOW_LOG = 17,
    // Among jittery times, shorter repeats are by chance, and cost more than they save.
    LEAST_MATCH_BYTES = 7,
    // A zstd block has one set of entropy tables. From this size on, a part pays for its own.
    OWN_BLOCK_BYTES = 256,
    BLOCK_HEADER_BYTES = 3,
};

struct chunk_encoder {
    ZSTD_CCtx *zstd;
    struct format_buffer chunk;
    struct payload payload;
};

void segment_header_encode(uint8_t out[SEGMENT_HEADER_BYTES],
                           const uint8_t process_id[PROCESS_ID_BYTES], uint32_t segment) {
    memcpy(out, SEGMENT_MAGIC, SEGMENT_MAGIC_BYTES);
    fixed_put(out + SEGMENT_AT_VERSION, FORMAT_VERSION, 4);
    fixed_put(out + SEGMENT_AT_NUMBER, segment, 4);
    memcpy(out + SEGMENT_AT_PROCESS_ID, process_id, PROCESS_ID_BYTES);
    fixed_put(out + SEGMENT_AT_CHECKSUM, layout_checksum(out, SEGMENT_AT_CHECKSUM), 8);
}

static bool configure(ZSTD_CCtx *zstd, ZSTD_cParameter parameter, int value) {
    return !ZSTD_isError(ZSTD_CCtx_setParameter(zstd, parameter, value));
}

struct chunk_encoder *chunk_encoder_new(void) {
    struct chunk_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder)
        return NULL;
    encoder->zstd = ZSTD_createCCtx();
    if (encoder->zstd && configure(encoder->zstd, ZSTD_c_windowLog, WINDOW_LOG) &&
        configure(encoder->zstd, ZSTD_c_minMatch, LEAST_MATCH_BYTES))
        return encoder;
    chunk_encoder_free(encoder);
    return NULL;
}

void chunk_encoder_hurry(struct chunk_encoder *encoder) {
    encoder->payload.hurried = true;
}

void chunk_encoder_free(struct chunk_encoder *encoder) {
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->zstd);
    format_buffer_free(&encoder->chunk);
    payload_free(&encoder->payload);
    free(encoder);
}

// Compresses the input up to `end`, and closes the block there.
static bool compress_to(ZSTD_CCtx *zstd, ZSTD_outBuffer *out, ZSTD_inBuffer *in, size_t end,
                        ZSTD_EndDirective directive) {
    in->size = end;
    return ZSTD_compressStream2(zstd, out, in, directive) == 0;
}

static bool compress(ZSTD_CCtx *zstd, const struct payload *payload, ZSTD_outBuffer *out) {
    bool hurried = payload->hurried || payload->bytes.size < TINY_BYTES;
    if (ZSTD_isError(ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only)) ||
        !configure(zstd, ZSTD_c_compressionLevel, hurried ? HURRIED_LEVEL : COMPRESSION_LEVEL) ||
        ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(zstd, payload->bytes.size)))
        return false;
    ZSTD_inBuffer in = {.src = payload->bytes.data};
    size_t start = 0;
    for (size_t part = 0; part < payload->part_count; part++) {
        size_t end = payload->part_ends[part];
        bool sizeable = end - start >= OWN_BLOCK_BYTES && end < payload->bytes.size;
        if (sizeable && !compress_to(zstd, out, &in, end, ZSTD_e_flush))
            return false;
        start = end;
    }
    return compress_to(zstd, out, &in, payload->bytes.size, ZSTD_e_end);
}

static void put_extent(uint8_t *first, uint8_t *last, struct extent extent) {
    fixed_put(first, extent.least <= extent.most ? extent.least : 0, 8);
    fixed_put(last, extent.most, 8);
}

static void put_header(uint8_t *out, const struct chunk_builder *builder,
                       const struct payload *payload, uint32_t sequence, size_t stored_bytes) {
    memset(out, 0, CHUNK_HEADER_BYTES);
    memcpy(out, CHUNK_MAGIC, CHUNK_MAGIC_BYTES);
    out[CHUNK_AT_CLASS] = (uint8_t)builder->chunk_class;
    fixed_put(out + CHUNK_AT_SEQUENCE, sequence, 4);
    fixed_put(out + CHUNK_AT_STORED, stored_bytes, 4);
    fixed_put(out + CHUNK_AT_RAW, payload->bytes.size, 4);
    fixed_put(out + CHUNK_AT_RECORDS, builder->count, 4);
    put_extent(out + CHUNK_AT_FIRST_NS, out + CHUNK_AT_LAST_NS, payload->times);
    put_extent(out + CHUNK_AT_FIRST_LINK, out + CHUNK_AT_LAST_LINK, payload->links);
    fixed_put(out + CHUNK_AT_PAYLOAD_CHECKSUM,
              layout_checksum(out + CHUNK_HEADER_BYTES, stored_bytes), 8);
    fixed_put(out + CHUNK_AT_CHECKSUM, layout_checksum(out, CHUNK_AT_CHECKSUM), 8);
}

const uint8_t *chunk_encode(struct chunk_encoder *encoder, const struct chunk_builder *builder,
                            uint32_t sequence, size_t *size_bytes) {
    struct payload *payload = &encoder->payload;
    if (!payload_fill(payload, builder))
        return NULL;
    size_t most_bytes =
        ZSTD_compressBound(payload->bytes.size) + payload->part_count * BLOCK_HEADER_BYTES;
    uint8_t *chunk = format_buffer_reuse(&encoder->chunk, CHUNK_HEADER_BYTES + most_bytes);
    if (!chunk)
        return NULL;
    ZSTD_outBuffer out = {.dst = chunk + CHUNK_HEADER_BYTES, .size = most_bytes};
    if (!compress(encoder->zstd, payload, &out))
        return NULL;
    put_header(chunk, builder, payload, sequence, out.pos);
    *size_bytes = CHUNK_HEADER_BYTES + out.pos;
    return chunk;
}
