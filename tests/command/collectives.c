// Prints the collectives and communicators of an imported file, which no command shows.
#include "trace/format/reader.h"
#include "trace/import/folder.h"
#include "trace/model/fields.h"

#include <inttypes.h>
#include <stdio.h>

static void print_record(enum record_kind kind, const union record *record) {
    const struct schema_kind *schema = schema_kind(kind);
    printf("{\"kind\": \"%s\"", schema->name);
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct schema_field *field = &schema->fields[i];
        const struct text *text = (const void *)((const char *)record + field->offset);
        if (field->type == FIELD_TEXT)
            printf(", \"%s\": \"%.*s\"", field->name, (int)text->size,
                   text->size ? text->data : "");
        else
            printf(", \"%s\": %" PRIu64, field->name, field_number(field, record));
    }
    puts("}");
}

static void print_rows(const struct chunk *chunk, enum record_kind kind) {
    for (size_t row = 0; row < chunk_rows(chunk, kind); row++) {
        union record record;
        chunk_record(chunk, kind, row, &record);
        print_record(kind, &record);
    }
}

int main(int count, char **arguments) {
    struct run run = {0};
    run_find(&run, count > 1 ? arguments[1] : NULL, &(struct spans){0}, import_run);
    const struct converted *file = run.converted.items;
    struct chunk *chunk = chunk_new();
    struct chunk_header header;
    for (uint64_t offset = file->from;
         segment_next_chunk(file->fd, file->to, &offset, &header) == READ_OK;) {
        chunk_load(chunk, file->fd, &header);
        print_rows(chunk, RECORD_COMMUNICATOR);
        print_rows(chunk, RECORD_COLLECTIVE);
    }
    chunk_free(chunk);
    run_free(&run);
    return 0;
}
