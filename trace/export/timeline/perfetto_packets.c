#include "trace/export/timeline/perfetto_packets.h"

#include <zlib.h>

enum { TRACE_PACKET = 1, PACKET_SEQUENCE = 10, PACKET_FLAGS = 13, PACKET_PACKED = 50 };

// A packet that holds others must stay under 512 KB.
enum { BATCH_BYTES = 256 << 10, PACKED_LIMIT_BYTES = 500000 };

static bool pack(struct packets *packets) {
    const struct protobuf *batch = &packets->batch;
    uLongf size_bytes = compressBound(batch->bytes.count);
    LIST_RESERVE(packets->scratch, size_bytes);
    if (compress2(packets->scratch.items, &size_bytes, batch->bytes.items, batch->bytes.count,
                  Z_BEST_SPEED) != Z_OK)
        fail_without_memory();
    if (size_bytes > PACKED_LIMIT_BYTES)
        return false;
    size_t packet = protobuf_begin(&packets->packed, TRACE_PACKET);
    protobuf_bytes(&packets->packed, PACKET_PACKED, packets->scratch.items, size_bytes);
    protobuf_end(&packets->packed, packet);
    return true;
}

static void write_batch(struct packets *packets) {
    bool packed = packets->packs && pack(packets);
    protobuf_flush(packed ? &packets->packed : &packets->batch, packets->out);
    packets->batch.bytes.count = 0;
}

void packet_begin(struct packets *packets, unsigned sequence_flags) {
    packets->open = protobuf_begin(&packets->batch, TRACE_PACKET);
    protobuf_number(&packets->batch, PACKET_SEQUENCE, 1);
    if (sequence_flags)
        protobuf_number(&packets->batch, PACKET_FLAGS, sequence_flags);
}

void packet_end(struct packets *packets) {
    protobuf_end(&packets->batch, packets->open);
    if (packets->batch.bytes.count >= BATCH_BYTES)
        write_batch(packets);
}

void packets_finish(struct packets *packets) {
    if (packets->batch.bytes.count)
        write_batch(packets);
    protobuf_free(&packets->batch);
    protobuf_free(&packets->packed);
    free(packets->scratch.items);
}
