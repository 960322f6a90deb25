// Writes a trace with every kind of record to the given path, and prints each record as a line of
// its kind and values (texts as x and hex), for test_specification.py.
#include "tests/unit/sample.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { CHUNKS = 35, ROWS = 300 }; // enough rows for some keys to share a slot

static void print_record(uint32_t seed, unsigned kind, size_t row) {
    const struct schema_kind *schema = schema_kind(kind);
    union any_record record = sample_record(seed, kind, row);
    printf("%u", kind);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct schema_field *field = &schema->fields[i];
        if (field->type != FIELD_TEXT) {
            printf(" %" PRIu64, sample_number(&record, field));
            continue;
        }
        const struct text *text = (const struct text *)((char *)&record + field->offset);
        printf(" x");
        for (size_t at = 0; at < text->size; at++)
            printf("%02x", (unsigned char)text->data[at]);
    }
    printf("\n");
}

static bool save(int fd, const char *path) {
    FILE *out = fopen(path, "wb");
    if (!out)
        return false;
    char block[4096];
    lseek(fd, 0, SEEK_SET);
    for (ssize_t got; (got = read(fd, block, sizeof block)) > 0;)
        fwrite(block, 1, (size_t)got, out);
    return fclose(out) == 0;
}

int main(int argc, char **argv) {
    int fd = sample_file();
    for (uint32_t seed = 0; seed < CHUNKS; seed++) {
        enum chunk_class chunk_class = 1 + seed % (CHUNK_CLASS_LIMIT - 1);
        sample_append_chunk(fd, chunk_class, seed, ROWS);
        for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++)
            for (size_t row = 0; row < ROWS && schema_kind(kind)->chunk_class == chunk_class; row++)
                print_record(seed, kind, row);
    }
    return argc == 2 && save(fd, argv[1]) ? 0 : 1;
}
