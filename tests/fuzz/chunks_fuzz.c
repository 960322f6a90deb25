// Our format's tables and codecs alone, which is many times quicker than through the command.
// trace_mutator.c makes the inputs.
#include "tests/fuzz/fuzz.h"
#include "trace/format/reader.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

// Narrowing a load must not change the fields that are kept.
static void compare(const struct chunk *whole, const struct chunk *narrow, unsigned kind,
                    uint64_t kept) {
    const struct schema_kind *schema = schema_kind(kind);
    size_t rows = chunk_rows(whole, kind);
    EXPECT(rows == chunk_rows(narrow, kind));
    for (unsigned field = 0; rows && field < schema->field_count; field++) {
        if (schema->fields[field].type == FIELD_TEXT) {
            struct text a = chunk_texts(whole, kind, field)[rows - 1];
            struct text b = chunk_texts(narrow, kind, field)[rows - 1];
            EXPECT(a.size == b.size && memcmp(a.data, b.data, a.size) == 0);
        } else if (kept >> field & 1) {
            EXPECT(memcmp(chunk_column(whole, kind, field), chunk_column(narrow, kind, field),
                          rows * sizeof(uint64_t)) == 0);
        }
    }
}

static void load(int fd, const struct chunk_header *header) {
    static struct chunk *whole, *narrow;
    whole = whole ? whole : chunk_new();
    narrow = narrow ? narrow : chunk_new();
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++)
        chunk_narrow(narrow, kind, header->checksum);
    enum read_status status = chunk_load(narrow, fd, header);
    if (chunk_load(whole, fd, header) == READ_OK) {
        EXPECT(status == READ_OK);
        for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++)
            compare(whole, narrow, kind, header->checksum);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = open(fuzz_file(data, size), O_RDONLY | O_CLOEXEC);
    struct segment_header segment;
    segment_read_header(fd, size, &segment);
    struct chunk_header header;
    uint64_t offset = SEGMENT_HEADER_BYTES;
    for (enum read_status status = READ_OK; status == READ_OK || status == READ_DAMAGED;)
        if ((status = segment_next_chunk(fd, size, &offset, &header)) == READ_OK)
            load(fd, &header);
    close(fd);
    return 0;
}
