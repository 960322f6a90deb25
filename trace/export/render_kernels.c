#include "trace/export/render.h"

#include "trace/analysis/words.h"
#include "trace/export/screen.h"
#include "trace/export/shorten.h"

#include <string.h>

struct columns {
    int count, name;
    bool range; // with the longest
};

static void write_row(struct sheet *sheet, const struct kernel_row *row) {
    const struct field fields[] = {
        TEXT_FIELD("name", row->name),
        NUMBER_FIELD("count", row->count),
        MAYBE_FIELD("total_ns", known_if(row->timed, row->total_ns)),
        MAYBE_FIELD("mean_ns", mean_of(row->total_ns, row->timed)),
        MAYBE_FIELD("min_ns", known_if(row->timed, row->min_ns)),
        MAYBE_FIELD("max_ns", known_if(row->timed, row->max_ns)),
        NUMBER_FIELD("untimed", row->count - row->timed),
        TEXT_FIELD("mangled", row->mangled),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
    sheet_end_row(sheet);
}

static void print_cells(FILE *out, struct columns columns, const char *const cells[6]) {
    fprintf(out, "%6s %8s %*s %8s ", cells[0], cells[1], columns.count, cells[2], cells[3]);
    if (columns.range)
        fprintf(out, "%8s ", cells[4]);
    fprintf(out, " %s\n", cells[5]);
}

static void print_row(FILE *out, struct columns columns, const struct kernel_row *row,
                      uint64_t all_ns, const char *name) {
    struct words share = words_share(row->total_ns, row->timed ? all_ns : 0);
    struct words total = words_maybe(words_time, known_if(row->timed, row->total_ns));
    struct words count = words_count(row->count);
    struct words mean = words_maybe(words_time, mean_of(row->total_ns, row->timed));
    struct words longest = words_maybe(words_time, known_if(row->timed, row->max_ns));
    print_cells(
        out, columns,
        (const char *[]){share.text, total.text, count.text, mean.text, longest.text, name});
}

static void print_rest(FILE *out, struct columns columns, const struct kernel_table *table,
                       size_t shown) {
    struct kernel_row rest = {0};
    for (size_t i = shown; i < table->rows.count; i++) {
        const struct kernel_row *row = &table->rows.items[i];
        rest.count += row->count;
        rest.timed += row->timed;
        rest.total_ns = capped_sum(rest.total_ns, row->total_ns);
        rest.max_ns = greater(rest.max_ns, row->max_ns);
    }
    char *name = heap_printf("(%s)", words_counted(table->rows.count - shown, "other").text);
    print_row(out, columns, &rest, table->total_ns, name);
    free(name);
}

static void print_table(FILE *out, const struct kernel_table *table, size_t shown, bool range) {
    shown = lesser(shown, table->rows.count);
    struct columns columns = {.count = (int)greater(5, strlen(words_count(table->count).text)),
                              .range = range};
    columns.name =
        (int)greater(32, screen_columns(out) - (range ? 36 : 27) - (size_t)columns.count);
    struct text *names = heap_zeroed(shown, sizeof *names);
    for (size_t i = 0; i < shown; i++)
        names[i] = table->rows.items[i].name;
    char **shorts = shorten_names(names, shown, (size_t)columns.name);
    print_cells(out, columns, (const char *[]){"share", "total", "count", "mean", "max", "kernel"});
    for (size_t i = 0; i < shown; i++) {
        print_row(out, columns, &table->rows.items[i], table->total_ns, shorts[i]);
        free(shorts[i]);
    }
    if (shown < table->rows.count)
        print_rest(out, columns, table, shown);
    free(shorts);
    free(names);
}

void render_top_kernels(FILE *out, const struct kernel_table *table, size_t shown) {
    print_table(out, table, shown, false);
}

static void print_kernels(FILE *out, const struct kernel_table *table, size_t shown) {
    if (!table->count) {
        fputs("No kernels were recorded.\n", out);
        return;
    }
    fprintf(out, "%s under %s, %s in all\n\n", words_counted(table->count, "kernel").text,
            words_counted(table->rows.count, "name").text,
            words_maybe(words_time, known_if(table->timed, table->total_ns)).text);
    print_table(out, table, shown, true);
    fputs("\n--json and --csv give every kernel, with its whole name.\n", out);
}

void render_kernels(struct sheet *sheet, const struct kernel_table *table, size_t shown) {
    if (sheet->format == SHEET_TEXT) {
        print_kernels(sheet->out, table, shown);
        return;
    }
    if (sheet->format == SHEET_CSV) {
        sheet->skip_row = true;
        write_row(sheet, &(struct kernel_row){0});
    }
    for (size_t i = 0; i < table->rows.count; i++)
        write_row(sheet, &table->rows.items[i]);
}
