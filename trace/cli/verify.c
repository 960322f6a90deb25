#include "trace/cli/commands.h"
#include "trace/cli/reading.h"
#include "trace/export/render/render.h"

static void read_everything(struct reading *reading) {
    struct cursor cursor;
    cursor_open(&cursor, reading->trace, KINDS_ALL, &reading->selection);
    while (cursor_next(&cursor))
        continue;
    cursor_close(&cursor);
}

int command_verify(const struct options *options) {
    struct reading reading;
    bool whole = true;
    reading_start(&reading, options);
    sheet_begin(&reading.sheet, &reading.run, "files");
    while (reading_next(&reading)) {
        struct notes notes = {0};
        read_everything(&reading);
        notes_on_health(&notes, reading.trace);
        render_health(&reading.sheet, reading.trace, &notes);
        notes_free(&notes);
        whole &= trace_is_whole(reading.trace);
    }
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    bool readable = !reading.run.unreadable_files;
    reading_stop(&reading);
    return !readable ? STATUS_UNUSABLE : whole ? STATUS_DONE : STATUS_GATE_FAILED;
}
