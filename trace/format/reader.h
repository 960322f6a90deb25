// Reads one segment file: lists its chunks from their headers alone, and decodes those asked for.
// Cut and damaged files are normal input. Each object belongs to one thread.
#ifndef GPUSHIM_FORMAT_READER_H
#define GPUSHIM_FORMAT_READER_H

#include "trace/format/writer.h"

struct chunk_header {
    uint64_t offset; // of the header in the file
    uint32_t sequence;
    uint32_t stored_bytes, raw_bytes, record_count;
    uint8_t chunk_class;            // may be one that this version does not know
    uint64_t first_ns, last_ns;     // earliest start and latest end; both 0 if no record is timed
    uint64_t first_link, last_link; // range of the correlation ids; both 0 if there is none
    uint64_t checksum;
};

struct segment_header {
    bool intact; // false: damaged, and the fields below are unknown
    uint32_t version, segment;
    uint8_t process_id[PROCESS_ID_BYTES];
};

enum read_status {
    READ_OK,
    READ_END,     // no more chunks
    READ_CUT,     // the file stops inside a header or a chunk
    READ_DAMAGED, // a checksum or a structure is wrong
    READ_NOT_A_TRACE,
    READ_TOO_NEW, // a later format version
    READ_SYSTEM,  // see errno
};

// These read with pread, up to `size_bytes`, so that a growing file gives one steady view.
// A damaged header gives READ_DAMAGED and intact = false; the chunks after it can still be read.
enum read_status segment_read_header(int fd, uint64_t size_bytes, struct segment_header *header);

// Reads the header at *offset (first SEGMENT_HEADER_BYTES), and moves *offset to the next one.
// After READ_DAMAGED, *offset is at the next sound header, or at the end: call again.
// After READ_END and READ_CUT it stays, and there is no more to read.
enum read_status segment_next_chunk(int fd, uint64_t size_bytes, uint64_t *offset,
                                    struct chunk_header *header);

// One decoded chunk; loading another into it reuses its memory.
struct chunk;

struct chunk *chunk_new(void);
void chunk_free(struct chunk *chunk);

// Checks and decodes a chunk. Kinds and fields that this version does not know are passed over.
// After a failure the chunk has no rows.
enum read_status chunk_load(struct chunk *chunk, int fd, const struct chunk_header *header);
// Only compares its bytes with their checksum. What was loaded stays.
enum read_status chunk_check(struct chunk *chunk, int fd, const struct chunk_header *header);

// Later loads need only these fields of that kind, one bit each. Its other numbers may then read as
// 0, and go unchecked but for the chunk's checksum.
void chunk_narrow(struct chunk *chunk, enum record_kind kind, uint64_t fields);

size_t chunk_rows(const struct chunk *chunk, enum record_kind kind);
size_t chunk_unknown_rows(const struct chunk *chunk);

// One value a row, valid until the next load. A field that the file lacks reads as 0 or empty.
const uint64_t *chunk_column(const struct chunk *chunk, enum record_kind kind, unsigned column);
const struct text *chunk_texts(const struct chunk *chunk, enum record_kind kind, unsigned column);

// Fills a struct record_* from one row.
void chunk_record(const struct chunk *chunk, enum record_kind kind, size_t row, void *record);

#endif
