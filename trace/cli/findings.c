#include "trace/export/render/findings.h"
#include "trace/cli/commands.h"
#include "trace/cli/reading.h"

int command_findings(const struct options *options) {
    struct reading reading;
    struct findings findings = {0};
    reading_start(&reading, options);
    while (reading_next(&reading)) {
        struct summary summary;
        summary_read(&summary, reading.trace, &reading.selection, NULL, &findings);
        notes_on_health(&reading.own_notes, reading.trace);
        notes_on_steps(&reading.own_notes, reading.trace, &summary.steps);
        summary_free(&summary);
    }
    findings_finish(&findings);
    sheet_begin(&reading.sheet, &reading.run, "findings");
    if (options->sheet_format == SHEET_TEXT)
        render_findings(stdout, &findings, options->top);
    else
        render_finding_rows(&reading.sheet, &findings);
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    findings_free(&findings);
    reading_stop(&reading);
    return STATUS_DONE;
}
