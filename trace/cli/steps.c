#include "trace/cli/commands.h"
#include "trace/cli/reading.h"
#include "trace/export/render/render.h"

struct listing {
    struct reading *reading;
    struct trends *trends;
};

static void take_step(void *context, const struct step_row *row) {
    const struct listing *listing = context;
    struct reading *reading = listing->reading;
    trends_add_step(listing->trends, row, reading->trace->rank);
    if (reading->sheet.format != SHEET_TEXT)
        render_step(&reading->sheet, reading->trace, row);
}

static void read_process(struct reading *reading, struct step_times *times, struct trends *trends) {
    bool listed = reading->sheet.format != SHEET_TEXT;
    struct step_visitor visitor = {take_step, &(struct listing){reading, trends}, listed};
    struct rollups rollups;
    rollups_read(&rollups, reading->trace);
    trends_add_rollups(trends, &reading->selection, &rollups);
    if (listed)
        render_steps_begin(&reading->sheet, reading->trace);
    steps_read(times, reading->trace, &reading->selection, &rollups, &visitor);
    render_steps_end(&reading->sheet, &reading->selection, times, &rollups, trends);
    rollups_free(&rollups);
    notes_on_health(&reading->own_notes, reading->trace);
    notes_on_steps(&reading->own_notes, reading->trace, times);
}

int command_steps(const struct options *options) {
    struct reading reading;
    struct step_times all = {0};
    struct trends all_trends = {0};
    reading_start(&reading, options);
    sheet_begin(&reading.sheet, &reading.run, "ranks");
    while (reading_next(&reading)) {
        struct step_times times = {0};
        struct trends trends = {0};
        read_process(&reading, &times, &trends);
        trends_merge(&all_trends, &trends);
        trends_free(&trends);
        steps_merge(&all, &times);
        steps_free(&times);
    }
    if (all_trends.unlike)
        notes_say(&reading.notes, (struct maybe){0},
                  "Not all steps were recorded alike, and the percentiles mix them; --window or "
                  "--steps parts them. Drift and outliers compare only like steps.");
    if (options->sheet_format == SHEET_TEXT && all.count > all.absurd) {
        render_step_table(stdout, &all, reading.run.processes.count, true);
        render_trend_tables(stdout, &all_trends, reading.run.processes.count);
    }
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    steps_free(&all);
    trends_free(&all_trends);
    reading_stop(&reading);
    return STATUS_DONE;
}
