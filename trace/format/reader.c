#include "trace/format/reader.h"

#include "trace/format/layout.h"
#include "trace/format/reader_io.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { SCAN_BYTES = 8192 };

enum read_status segment_read_at(int fd, void *out, size_t size_bytes, uint64_t offset) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t got = pread(fd, (char *)out + done, size_bytes - done, (off_t)(offset + done));
        if (got == 0)
            return READ_CUT;
        if (got < 0 && errno != EINTR)
            return READ_SYSTEM;
        done += got > 0 ? (size_t)got : 0;
    }
    return READ_OK;
}

static size_t at_most(uint64_t size_bytes, size_t limit) {
    return size_bytes < limit ? (size_t)size_bytes : limit;
}

static bool chunk_header_is_sound(const uint8_t *in) {
    return memcmp(in, CHUNK_MAGIC, CHUNK_MAGIC_BYTES) == 0 &&
           fixed_get(in + CHUNK_AT_CHECKSUM, 8) == layout_checksum(in, CHUNK_AT_CHECKSUM) &&
           fixed_get(in + CHUNK_AT_STORED, 4) <= CHUNK_STORED_LIMIT &&
           fixed_get(in + CHUNK_AT_RAW, 4) <= CHUNK_RAW_LIMIT &&
           fixed_get(in + CHUNK_AT_RECORDS, 4) <= CHUNK_RECORDS_LIMIT;
}

// Moves *offset to the first sound header at or after it, or to the end.
static enum read_status find_chunk_header(int fd, uint64_t size_bytes, uint64_t *offset) {
    uint8_t block[SCAN_BYTES];
    while (*offset + CHUNK_HEADER_BYTES <= size_bytes) {
        size_t count = at_most(size_bytes - *offset, sizeof block);
        enum read_status status = segment_read_at(fd, block, count, *offset);
        if (status != READ_OK)
            return status;
        for (size_t at = 0; at + CHUNK_HEADER_BYTES <= count; at++, ++*offset)
            if (chunk_header_is_sound(block + at))
                return READ_OK;
    }
    *offset = size_bytes;
    return READ_OK;
}

// Without its magic, a file is a trace if the rest of its header vouches for that, or if a chunk
// stands where the first one should.
static bool is_damaged_trace(uint8_t *in, size_t count) {
    if (count < SEGMENT_HEADER_BYTES)
        return false;
    memcpy(in, SEGMENT_MAGIC, SEGMENT_MAGIC_BYTES);
    return fixed_get(in + SEGMENT_AT_CHECKSUM, 8) == layout_checksum(in, SEGMENT_AT_CHECKSUM) ||
           (count == SEGMENT_HEADER_BYTES + CHUNK_HEADER_BYTES &&
            chunk_header_is_sound(in + SEGMENT_HEADER_BYTES));
}

enum read_status segment_read_header(int fd, uint64_t size_bytes, struct segment_header *header) {
    *header = (struct segment_header){0};
    uint8_t in[SEGMENT_HEADER_BYTES + CHUNK_HEADER_BYTES] = {0};
    size_t count = at_most(size_bytes, sizeof in);
    enum read_status status = segment_read_at(fd, in, count, 0);
    if (status != READ_OK)
        return status;
    if (memcmp(in, SEGMENT_MAGIC, at_most(count, SEGMENT_MAGIC_BYTES)) != 0)
        return is_damaged_trace(in, count) ? READ_DAMAGED : READ_NOT_A_TRACE;
    if (count < SEGMENT_HEADER_BYTES)
        return READ_CUT;
    if (fixed_get(in + SEGMENT_AT_CHECKSUM, 8) != layout_checksum(in, SEGMENT_AT_CHECKSUM))
        return READ_DAMAGED;
    header->intact = true;
    header->version = (uint32_t)fixed_get(in + SEGMENT_AT_VERSION, 4);
    header->segment = (uint32_t)fixed_get(in + SEGMENT_AT_NUMBER, 4);
    memcpy(header->process_id, in + SEGMENT_AT_PROCESS_ID, PROCESS_ID_BYTES);
    return header->version > FORMAT_VERSION ? READ_TOO_NEW : READ_OK;
}

static struct chunk_header chunk_header_decode(const uint8_t *in, uint64_t offset) {
    return (struct chunk_header){
        .offset = offset,
        .sequence = (uint32_t)fixed_get(in + CHUNK_AT_SEQUENCE, 4),
        .stored_bytes = (uint32_t)fixed_get(in + CHUNK_AT_STORED, 4),
        .raw_bytes = (uint32_t)fixed_get(in + CHUNK_AT_RAW, 4),
        .record_count = (uint32_t)fixed_get(in + CHUNK_AT_RECORDS, 4),
        .chunk_class = in[CHUNK_AT_CLASS],
        .first_ns = fixed_get(in + CHUNK_AT_FIRST_NS, 8),
        .last_ns = fixed_get(in + CHUNK_AT_LAST_NS, 8),
        .first_link = fixed_get(in + CHUNK_AT_FIRST_LINK, 8),
        .last_link = fixed_get(in + CHUNK_AT_LAST_LINK, 8),
        .checksum = fixed_get(in + CHUNK_AT_PAYLOAD_CHECKSUM, 8),
    };
}

enum read_status segment_next_chunk(int fd, uint64_t size_bytes, uint64_t *offset,
                                    struct chunk_header *header) {
    *header = (struct chunk_header){.offset = *offset};
    if (*offset >= size_bytes)
        return READ_END;
    uint8_t in[CHUNK_HEADER_BYTES] = {0};
    size_t count = at_most(size_bytes - *offset, sizeof in);
    enum read_status status = segment_read_at(fd, in, count, *offset);
    if (status != READ_OK)
        return status;
    if (count < sizeof in && memcmp(in, CHUNK_MAGIC, at_most(count, CHUNK_MAGIC_BYTES)) == 0)
        return READ_CUT;
    if (!chunk_header_is_sound(in)) {
        status = find_chunk_header(fd, size_bytes, offset);
        return status == READ_OK ? READ_DAMAGED : status;
    }
    *header = chunk_header_decode(in, *offset);
    if (header->stored_bytes > size_bytes - *offset - CHUNK_HEADER_BYTES)
        return READ_CUT;
    *offset += CHUNK_HEADER_BYTES + header->stored_bytes;
    return READ_OK;
}
