#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/reading.h"
#include "trace/export/render.h"

int command_kernels(const struct options *options) {
    struct reading reading;
    struct kernel_table table = {0};
    reading_start(&reading, options);
    while (reading_next(&reading)) {
        kernels_read(&table, reading.trace, &reading.selection);
        notes_on_health(&reading.own_notes, reading.trace);
        notes_on_windows(&reading.own_notes, reading.trace, &reading.selection);
    }
    if (table.count > table.timed)
        notes_say(&reading.notes, (struct maybe){0},
                  "%s with untimed, reversed or absurd times: counted, but in no statistic.",
                  words_counted(table.count - table.timed, "kernel").text);
    size_t shown = options->sheet_format == SHEET_TEXT ? options->top : SIZE_MAX;
    kernels_finish(&table, shown);
    sheet_begin(&reading.sheet, &reading.run, "kernels");
    render_kernels(&reading.sheet, &table, shown);
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    kernels_free(&table);
    reading_stop(&reading);
    return STATUS_DONE;
}
