// Prints the collectives and communicators of an imported file, which no command shows.
#include "trace/import/folder.h"
#include "trace/model/fields.h"
#include "trace/model/selection.h"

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

int main(int count, char **arguments) {
    struct run run = {0};
    run_find(&run, count > 1 ? arguments[1] : NULL, &(struct spans){0}, import_run);
    struct trace *trace = run_open(&run, 0);
    struct selection all = selection_between(trace, 0, FOREVER);
    void *scan = trace->source->scan_start(trace, KIND(COLLECTIVE) | KIND(COMMUNICATOR), &all);
    for (struct batch batch; trace->source->scan_next(scan, &batch);) {
        for (size_t row = 0; row < batch.rows; row++) {
            union record record;
            batch_record(&batch, row, &record);
            print_record(batch.kind, &record);
        }
    }
    trace->source->scan_stop(scan);
    trace_close(trace);
    run_free(&run);
    return 0;
}
