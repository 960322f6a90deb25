// Writes trace files from a description on standard input, so that tests know every value.
//
//   file HEXPATH PROCESS SEGMENT    starts a segment file
//   KIND FIELD=VALUE ...            adds a record; texts are in hex, and absent fields are 0
//   repeat N                        starts a group of records that is added N times. In it,
//   again                           VALUE+STEP grows by STEP each time and VALUE+STEP%M wraps at M
//   flush                           ends the chunks, in the order that their classes were begun
//   future CLASS                    writes a chunk with 3 records of a kind from a later version
//
// It prints "CLASS OFFSET SIZE HEXPATH" for each chunk, for tests that damage one.
#include "trace/format/writer.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIELDS_MOST = 24, GROUP_MOST = 16, CHUNK_BYTES = 1 << 20 };

struct value {
    uint64_t first, step, wrap;
    struct text text;
};

struct row {
    unsigned kind;
    struct value values[FIELDS_MOST];
};

static FILE *file;
static char *hex_path;
static struct chunk_encoder *encoder;
static struct chunk_builder *builders[CHUNK_CLASS_LIMIT];
static unsigned begun[CHUNK_CLASS_LIMIT], begun_count;
static uint32_t sequence;

static char *next_word(void) {
    char *word = strtok(NULL, " \n");
    if (!word)
        errx(1, "a line ends early");
    return word;
}

static struct text from_hex(const char *hex) {
    size_t size = strlen(hex) / 2;
    char *data = calloc(size + 1, 1);
    if (!data)
        err(1, "calloc");
    for (size_t i = 0; i < size; i++)
        data[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return (struct text){data, (uint32_t)size};
}

static void write_chunk(unsigned chunk_class) {
    if (!chunk_builder_count(builders[chunk_class]))
        return;
    for (int copy = 0; copy < (chunk_class == CHUNK_CATALOG ? 2 : 1); copy++) {
        size_t size;
        const uint8_t *bytes = chunk_encode(encoder, builders[chunk_class], sequence++, &size);
        if (!bytes || !file)
            errx(1, "cannot write a chunk");
        printf("%u %ld %zu %s\n", chunk_class, ftell(file), size, hex_path);
        fwrite(bytes, 1, size, file);
    }
    chunk_builder_clear(builders[chunk_class]);
}

static void flush(void) {
    for (unsigned i = 0; i < begun_count; i++)
        write_chunk(begun[i]);
    begun_count = 0;
}

static void put(uint8_t *at, uint64_t value, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

// By hand, since the writer knows only today's kinds.
static void write_future_chunk(void) {
    static const uint8_t payload[] = {99, 3, 0, 0, 0, 0};
    uint8_t bytes[256] = {0x89, 'G', 'S', 'C', (uint8_t)strtoul(next_word(), NULL, 10)};
    size_t stored = ZSTD_compress(bytes + 72, sizeof bytes - 72, payload, sizeof payload, 1);
    if (ZSTD_isError(stored) || !file)
        errx(1, "cannot write a chunk");
    put(bytes + 8, sequence++, 4);
    put(bytes + 12, stored, 4);
    put(bytes + 16, sizeof payload, 4);
    put(bytes + 20, payload[1], 4);
    put(bytes + 56, XXH64(bytes + 72, stored, 0), 8);
    put(bytes + 64, XXH64(bytes, 64, 0), 8);
    fwrite(bytes, 1, 72 + stored, file);
}

static void close_file(void) {
    flush();
    if (file && fclose(file) != 0)
        err(1, "close");
    free(hex_path);
}

static void start_file(void) {
    close_file();
    hex_path = strdup(next_word());
    struct text path = from_hex(hex_path);
    uint8_t id[PROCESS_ID_BYTES] = {0xa5}, header[SEGMENT_HEADER_BYTES];
    uint64_t process = strtoull(next_word(), NULL, 10);
    memcpy(id + 8, &process, sizeof process);
    segment_header_encode(header, id, (uint32_t)strtoul(next_word(), NULL, 10));
    file = fopen(path.data, "wb");
    if (!file)
        err(1, "%s", path.data);
    fwrite(header, 1, sizeof header, file);
    free((char *)path.data);
}

static void parse_field(struct row *row, char *word) {
    const struct schema_kind *schema = schema_kind(row->kind);
    char *rest = word;
    const char *name = strsep(&rest, "=");
    size_t column = 0;
    while (column < schema->field_count && strcmp(schema->fields[column].name, name) != 0)
        column++;
    if (column == schema->field_count || !rest)
        errx(1, "%s has no field %s", schema->name, name);
    struct value *value = &row->values[column];
    if (schema->fields[column].type == FIELD_TEXT) {
        value->text = from_hex(rest);
        return;
    }
    value->first = strtoull(rest, &rest, 10);
    value->step = *rest == '+' ? strtoull(rest + 1, &rest, 10) : 0;
    value->wrap = *rest == '%' ? strtoull(rest + 1, &rest, 10) : 0;
}

static struct row parse_row(const char *kind) {
    struct row row = {.kind = 1};
    while (row.kind < RECORD_KIND_LIMIT && strcmp(schema_kind(row.kind)->name, kind) != 0)
        row.kind++;
    if (row.kind == RECORD_KIND_LIMIT)
        errx(1, "no record kind %s", kind);
    for (char *word; (word = strtok(NULL, " \n"));)
        parse_field(&row, word);
    return row;
}

static void store(char *place, enum field_type type, const struct value *value, uint64_t turn) {
    uint64_t growth = value->step * turn;
    uint64_t number = value->first + (value->wrap ? growth % value->wrap : growth);
    if (type == FIELD_TEXT)
        memcpy(place, &value->text, sizeof value->text);
    else if (type == FIELD_U64)
        memcpy(place, &number, sizeof number);
    else if (type == FIELD_U16)
        memcpy(place, &(uint16_t){(uint16_t)number}, sizeof(uint16_t));
    else if (type == FIELD_U8)
        *place = (char)number;
    else
        memcpy(place, &(uint32_t){(uint32_t)number}, sizeof(uint32_t));
}

static void add_row(const struct row *row, uint64_t turn) {
    const struct schema_kind *schema = schema_kind(row->kind);
    _Alignas(uint64_t) char record[FIELDS_MOST * sizeof(struct text)];
    for (size_t i = 0; i < schema->field_count; i++)
        store(record + schema->fields[i].offset, schema->fields[i].type, &row->values[i], turn);
    unsigned chunk_class = schema->chunk_class, at = 0;
    while (at < begun_count && begun[at] != chunk_class)
        at++;
    if (at == begun_count)
        begun[begun_count++] = chunk_class;
    if (!chunk_builder_add(builders[chunk_class], row->kind, record))
        errx(1, "cannot add a %s", schema->name);
    if (chunk_builder_full(builders[chunk_class]))
        write_chunk(chunk_class);
}

static void add_group(struct row *rows, size_t count, uint64_t turns) {
    for (uint64_t turn = 0; turn < turns; turn++)
        for (size_t i = 0; i < count; i++)
            add_row(&rows[i], turn);
    for (size_t i = 0; i < count; i++)
        for (size_t column = 0; column < FIELDS_MOST; column++)
            free((char *)rows[i].values[column].text.data);
}

static void obey(const char *word) {
    static struct row group[GROUP_MOST];
    static size_t count;
    static uint64_t turns;
    if (strcmp(word, "file") == 0)
        start_file();
    else if (strcmp(word, "flush") == 0)
        flush();
    else if (strcmp(word, "future") == 0)
        write_future_chunk();
    else if (strcmp(word, "repeat") == 0)
        turns = strtoull(next_word(), NULL, 10);
    else if (count == GROUP_MOST)
        errx(1, "the group is too long");
    else if (strcmp(word, "again") != 0)
        group[count++] = parse_row(word);
    if (count && (!turns || strcmp(word, "again") == 0)) {
        add_group(group, count, turns ? turns : 1);
        count = turns = 0;
    }
}

int main(void) {
    encoder = chunk_encoder_new();
    for (unsigned i = 1; i < CHUNK_CLASS_LIMIT; i++)
        builders[i] = chunk_builder_new(i, CHUNK_BYTES);
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        const char *word = strtok(line, " \n");
        if (word)
            obey(word);
    }
    close_file();
    free(line);
    return 0;
}
