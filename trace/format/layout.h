// The bytes that the writer and the reader agree on; docs/format.md is their specification.
// Private to trace/format. Pure functions; any thread.
#ifndef GPUSHIM_FORMAT_LAYOUT_H
#define GPUSHIM_FORMAT_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#define SEGMENT_MAGIC "\x89GPUSHIM"
#define CHUNK_MAGIC "\x89GSC"

enum {
    SEGMENT_MAGIC_BYTES = 8,
    SEGMENT_AT_VERSION = 8,
    SEGMENT_AT_NUMBER = 12,
    SEGMENT_AT_PROCESS_ID = 16,
    SEGMENT_AT_CHECKSUM = 32,
};

enum {
    CHUNK_MAGIC_BYTES = 4,
    CHUNK_AT_CLASS = 4,
    CHUNK_AT_SEQUENCE = 8,
    CHUNK_AT_STORED = 12,
    CHUNK_AT_RAW = 16,
    CHUNK_AT_RECORDS = 20,
    CHUNK_AT_FIRST_NS = 24,
    CHUNK_AT_LAST_NS = 32,
    CHUNK_AT_FIRST_LINK = 40,
    CHUNK_AT_LAST_LINK = 48,
    CHUNK_AT_PAYLOAD_CHECKSUM = 56,
    CHUNK_AT_CHECKSUM = 64,
    CHUNK_HEADER_BYTES = 72,
};

// A reader refuses more than this, so that no file can make it exhaust memory.
enum {
    CHUNK_RAW_LIMIT = 40 << 20,
    CHUNK_STORED_LIMIT = 41 << 20,
    CHUNK_RECORDS_LIMIT = 1 << 20,
    CHUNK_VALUES_LIMIT = 1 << 24,
    FIELDS_LIMIT = 64,
};

// The lengths of tables and columns have a fixed width, so that they can be filled in afterwards.
enum { LENGTH_BYTES = 4, VARINT_BYTES = 10 };

enum codec {
    CODEC_CONSTANT,
    CODEC_PLAIN,
    CODEC_DELTA,
    CODEC_LINK,
    CODEC_GAP,
    CODEC_KEYED,
    CODEC_TEXT,
    CODEC_FORECAST,
    CODEC_LIMIT
};

enum { KEY_SLOT_BITS = 12, KEY_SLOTS = 1 << KEY_SLOT_BITS };

__attribute__((nonnull)) uint64_t layout_checksum(const void *data, size_t size_bytes);

static inline uint64_t field_bit(size_t field) {
    return UINT64_C(1) << field;
}

static inline void fixed_put(uint8_t *out, uint64_t value, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        out[i] = (uint8_t)(value >> (8 * i));
}

static inline uint64_t fixed_get(const uint8_t *in, size_t size_bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < size_bytes; i++)
        value |= (uint64_t)in[i] << (8 * i);
    return value;
}

static inline uint8_t *varint_put(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

// Differences wrap at 64 bits, so any pair of values has one.
static inline uint64_t zigzag(uint64_t difference) {
    return (difference << 1) ^ (0 - (difference >> 63));
}

static inline uint64_t unzigzag(uint64_t code) {
    return (code >> 1) ^ (0 - (code & 1));
}

// A row's slot: start from 0, fold in each key field in order, and keep the top bits.
static inline uint64_t key_fold(uint64_t hash, uint64_t value) {
    return (hash + value) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline size_t key_slot(uint64_t hash) {
    return (size_t)(hash >> (64 - KEY_SLOT_BITS));
}

#endif
