// Seeded records of every kind, and trace files in memory, for the tests of the format. One thread.
#ifndef GPUSHIM_TESTS_SAMPLE_H
#define GPUSHIM_TESTS_SAMPLE_H

#include "trace/format/reader.h"

#define SAMPLE_MEMBER(number, CONSTANT, kind, class) struct record_##kind kind;
union any_record {
    RECORD_KINDS(SAMPLE_MEMBER)
};

uint64_t sample_number(const void *record, const struct schema_field *field);

// The same seed, kind and row always give the same record. The seed also picks each column's
// style: constant, few values, rising, extreme or random.
union any_record sample_record(uint64_t seed, enum record_kind kind, size_t row);

// A new file with only its header.
int sample_file(void);
uint64_t sample_file_size(int fd);
void sample_append(int fd, const void *data, size_t size_bytes);
void sample_append_builder(int fd, const struct chunk_builder *builder, uint32_t sequence);

// A chunk with so many rows of each kind of the class. The seed is its sequence number too.
void sample_append_chunk(int fd, enum chunk_class chunk_class, uint32_t seed, size_t rows);
void sample_assert_chunk(const struct chunk *chunk, const struct chunk_header *header, size_t rows);

// The header of the file's first chunk, which must be sound.
struct chunk_header sample_first_header(int fd);

#endif
