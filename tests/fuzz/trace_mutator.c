// Changes one chunk of a trace at some depth, and makes its checksums right again. So every input
// is a file that `gpushim` can be given as it is.
#include "tests/fuzz/fuzz.h"
#include "trace/format/layout.h"
#include "trace/format/reader.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum { CHUNKS_LIMIT = 256, PAYLOAD_BYTES = 1 << 17, ROWS_LIMIT = 4096, TEXT_BYTES = 256 };

#define MEMBER(number, CONSTANT, kind, class) struct record_##kind kind;
union record {
    RECORD_KINDS(MEMBER)
};

// The chunk that is being changed, as it will be written.
static uint8_t made[CHUNK_HEADER_BYTES + ZSTD_COMPRESSBOUND(PAYLOAD_BYTES)];

static size_t seal(size_t stored_bytes) {
    fixed_put(made + CHUNK_AT_STORED, stored_bytes, 4);
    fixed_put(made + CHUNK_AT_PAYLOAD_CHECKSUM,
              layout_checksum(made + CHUNK_HEADER_BYTES, stored_bytes), 8);
    fixed_put(made + CHUNK_AT_CHECKSUM, layout_checksum(made, CHUNK_AT_CHECKSUM), 8);
    return CHUNK_HEADER_BYTES + stored_bytes;
}

static size_t change_header(const struct chunk_header *header) {
    size_t at = CHUNK_AT_CLASS + 4 * fuzz_below((CHUNK_AT_PAYLOAD_CHECKSUM - CHUNK_AT_CLASS) / 4);
    size_t width = at >= CHUNK_AT_FIRST_NS && at % 8 == 0 ? 8 : 4;
    fixed_put(made + at, fuzz_number(fixed_get(made + at, width)), width);
    return seal(header->stored_bytes);
}

static size_t change_payload(const struct chunk_header *header) {
    static uint8_t payload[PAYLOAD_BYTES];
    uint8_t *stored = made + CHUNK_HEADER_BYTES;
    size_t size = ZSTD_decompress(payload, sizeof payload, stored, header->stored_bytes);
    if (ZSTD_isError(size) || !size)
        return 0;
    // Lengths inside it are wrong after most changes of its size.
    size_t changed = LLVMFuzzerMutate(payload, size, fuzz_below(4) ? size : sizeof payload);
    size = fuzz_below(4) ? size : changed;
    fixed_put(made + CHUNK_AT_RAW, size, 4);
    return seal(ZSTD_compress(stored, sizeof made - CHUNK_HEADER_BYTES, payload, size, 1));
}

static void change_text(struct text *text) {
    static uint8_t bytes[TEXT_BYTES];
    size_t size = lesser(text->size, sizeof bytes);
    if (size)
        memmove(bytes, text->data, size);
    size = fuzz_below(8) ? LLVMFuzzerMutate(bytes, size, sizeof bytes) : 0;
    *text = (struct text){(char *)bytes, (uint32_t)size};
}

static void change_field(const struct schema_field *field, union record *record,
                         const union record *other) {
    static const size_t widths[] = {[FIELD_U8] = 1,
                                    [FIELD_U16] = 2,
                                    [FIELD_U32] = 4,
                                    [FIELD_U64] = 8,
                                    [FIELD_NAME] = 4,
                                    [FIELD_STACK] = 4,
                                    [FIELD_TEXT] = sizeof(struct text)};
    uint8_t *member = (uint8_t *)record + field->offset;
    size_t width = widths[field->type];
    if (!fuzz_below(4))
        memcpy(member, (const uint8_t *)other + field->offset, width);
    else if (field->type == FIELD_TEXT)
        change_text((struct text *)member);
    else
        fixed_put(member, fuzz_number(fixed_get(member, width)), width);
}

// Drops, repeats, changes or adds a row; or changes one field in all rows.
static void add_changed(struct chunk_builder *builder, const struct chunk *chunk, unsigned kind) {
    const struct schema_kind *schema = schema_kind(kind);
    const struct schema_field *field = &schema->fields[fuzz_below(schema->field_count)];
    size_t rows = chunk_rows(chunk, kind), chosen = fuzz_below(rows + 1), way = fuzz_below(8);
    union record record, other;
    memset(&other, 0, sizeof other);
    if (rows)
        chunk_record(chunk, kind, fuzz_below(rows), &other);
    for (size_t row = 0; row < rows; row++) {
        chunk_record(chunk, kind, row, &record);
        if (row == chosen || way == 0)
            change_field(field, &record, &other);
        if (row != chosen || way != 1)
            chunk_builder_add(builder, kind, &record);
    }
    if (chosen < rows && way != 2)
        return;
    record = other;
    for (size_t i = 0; i < schema->field_count; i++)
        if (fuzz_below(schema->field_count) < (rows ? 1 : schema->field_count))
            change_field(&schema->fields[i], &record, &other);
    chunk_builder_add(builder, kind, &record);
}

static void add_unchanged(struct chunk_builder *builder, const struct chunk *chunk, unsigned kind) {
    union record record;
    for (size_t row = 0; row < chunk_rows(chunk, kind); row++) {
        chunk_record(chunk, kind, row, &record);
        chunk_builder_add(builder, kind, &record);
    }
}

// Mostly a kind that the chunk has. 0 if the class has none.
static unsigned pick_kind(const struct chunk *chunk, enum chunk_class chunk_class) {
    for (int tries = 0; tries < 1000; tries++) {
        unsigned kind = (unsigned)fuzz_below(RECORD_KIND_LIMIT);
        if (schema_kind(kind) && schema_kind(kind)->chunk_class == chunk_class &&
            (chunk_rows(chunk, kind) || !fuzz_below(8)))
            return kind;
    }
    return 0;
}

static size_t change_records(int fd, const struct chunk_header *header) {
    static struct chunk *chunk;
    static struct chunk_encoder *encoder;
    chunk = chunk ? chunk : chunk_new();
    encoder = encoder ? encoder : chunk_encoder_new();
    if (header->record_count > ROWS_LIMIT || chunk_load(chunk, fd, header) != READ_OK)
        return 0;
    unsigned changed = pick_kind(chunk, header->chunk_class);
    if (!changed)
        return 0;
    struct chunk_builder *builder = chunk_builder_new(header->chunk_class, PAYLOAD_BYTES);
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++)
        (kind == changed ? add_changed : add_unchanged)(builder, chunk, kind);
    size_t size = 0;
    const uint8_t *bytes = chunk_encode(encoder, builder, header->sequence, &size);
    chunk_builder_free(builder);
    if (!bytes || size > sizeof made)
        return 0;
    memcpy(made, bytes, size);
    return size;
}

static size_t list_chunks(int fd, size_t size, struct chunk_header *headers) {
    size_t count = 0;
    uint64_t offset = SEGMENT_HEADER_BYTES;
    while (count < CHUNKS_LIMIT &&
           segment_next_chunk(fd, size, &offset, &headers[count]) == READ_OK)
        count += headers[count].stored_bytes <= sizeof made - CHUNK_HEADER_BYTES;
    return count;
}

size_t fuzz_mutate(uint8_t *data, size_t size, size_t room) {
    static struct chunk_header headers[CHUNKS_LIMIT];
    int fd = open(fuzz_file(data, size), O_RDONLY | O_CLOEXEC);
    size_t count = list_chunks(fd, size, headers), way = fuzz_below(32), made_bytes = 0;
    const struct chunk_header *header = &headers[count ? fuzz_below(count) : 0];
    size_t from = header->offset, to = from + CHUNK_HEADER_BYTES + header->stored_bytes;
    if (count && way) {
        memcpy(made, data + from, to - from);
        made_bytes = way == 1  ? change_header(header)
                     : way < 5 ? change_payload(header)
                               : change_records(fd, header);
    }
    close(fd);
    if (!made_bytes)
        return LLVMFuzzerMutate(data, size, room);
    // Now and then the old chunk stays, behind the new one.
    return fuzz_replace(data, size, room, from, fuzz_below(16) ? to : from, made, made_bytes);
}
