#include "trace/cli/commands.h"
#include "trace/cli/reading.h"
#include "trace/export/render.h"

static void write_step(void *context, const struct step_row *row) {
    struct reading *reading = context;
    render_step(&reading->sheet, reading->trace, row);
}

static void read_process(struct reading *reading, struct step_times *times) {
    if (reading->sheet.format == SHEET_TEXT) {
        steps_read(times, reading->trace, &reading->selection, NULL, NULL);
    } else {
        render_steps_begin(&reading->sheet, reading->trace);
        steps_read(times, reading->trace, &reading->selection, write_step, reading);
        render_steps_end(&reading->sheet, reading->trace, times);
    }
    notes_on_health(&reading->own_notes, reading->trace);
    notes_on_steps(&reading->own_notes, reading->trace, times);
}

int command_steps(const struct options *options) {
    struct reading reading;
    struct step_times all = {0};
    reading_start(&reading, options);
    sheet_begin(&reading.sheet, &reading.run, "ranks");
    while (reading_next(&reading)) {
        struct step_times times = {0};
        read_process(&reading, &times);
        steps_merge(&all, &times);
        steps_free(&times);
    }
    if (options->sheet_format == SHEET_TEXT && all.count > all.absurd)
        render_step_table(stdout, &all, reading.run.processes.count, true);
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    steps_free(&all);
    reading_stop(&reading);
    return STATUS_DONE;
}
