// Turns records into the bytes of a trace. It does no I/O. Each object belongs to one thread.
#ifndef GPUSHIM_FORMAT_WRITER_H
#define GPUSHIM_FORMAT_WRITER_H

#include "trace/format/schema.h"

enum { SEGMENT_HEADER_BYTES = 40, PROCESS_ID_BYTES = 16, CHUNK_BUILDER_LIMIT_BYTES = 16 << 20 };

// The first bytes of each segment. `process_id` is random, and ties a trace's segments together.
void segment_header_encode(uint8_t out[SEGMENT_HEADER_BYTES],
                           const uint8_t process_id[PROCESS_ID_BYTES], uint32_t segment);

// Records of one class that wait to become a chunk.
struct chunk_builder;

// `full_bytes` is the size of records and texts at which it calls itself full. NULL without memory.
struct chunk_builder *chunk_builder_new(enum chunk_class chunk_class, size_t full_bytes);
void chunk_builder_free(struct chunk_builder *builder);

// Copies a struct record_*, with its texts, even into a full builder. False without memory, for a
// kind of another class, or past CHUNK_BUILDER_LIMIT_BYTES (a builder is full at half of that).
bool chunk_builder_add(struct chunk_builder *builder, enum record_kind kind, const void *record);
bool chunk_builder_full(const struct chunk_builder *builder);
size_t chunk_builder_count(const struct chunk_builder *builder);
void chunk_builder_clear(struct chunk_builder *builder);

enum { LEAST_TENSOR_UNIT_NS = 256, MOST_TENSOR_UNIT_NS = 1024, CALL_UNIT_NS = 16 };

// Rounds the times of tensor events up, and those of calls inwards, to whole units. It keeps
// their order against all times in either builder, and leaves a few records as they are.
void chunk_builder_round_times(struct chunk_builder *host, const struct chunk_builder *steps);

// The compressor and its scratch memory.
struct chunk_encoder;

struct chunk_encoder *chunk_encoder_new(void);
void chunk_encoder_free(struct chunk_encoder *encoder);

// Makes larger chunks that are quicker to write and to read, for a file that is not kept.
void chunk_encoder_hurry(struct chunk_encoder *encoder);

// Encodes the builder's records, header included, and leaves the builder as it was. `sequence`
// counts a process's chunks from 0, across segments. The bytes last until the encoder's next use.
// NULL on failure.
const uint8_t *chunk_encode(struct chunk_encoder *encoder, const struct chunk_builder *builder,
                            uint32_t sequence, size_t *size_bytes);

#endif
