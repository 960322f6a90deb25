#include "trace/cli/commands.h"
#include "trace/cli/ranks.h"
#include "trace/export/render.h"
#include "trace/export/render_findings.h"
#include "trace/export/render_hang.h"

static void summarise(struct reading *reading, struct summary *summary,
                      struct kernel_table *kernels, struct findings *findings) {
    struct trace *trace = reading->trace;
    summary_read(summary, trace, &reading->selection, kernels, findings);
    notes_on_health(&reading->own_notes, trace);
    notes_on_windows(&reading->own_notes, trace, &reading->selection);
    notes_on_totals(&reading->own_notes, trace->rank, &summary->totals);
    notes_on_steps(&reading->own_notes, trace, &summary->steps);
}

static void report_screen(struct reading *reading) {
    struct overview overview = {0};
    struct hang hang = {0};
    while (reading_next(reading)) {
        struct summary summary;
        summarise(reading, &summary, &overview.kernels, &overview.findings);
        hang_add(&hang, reading->trace, REACH_UNASKED);
        overview_add(&overview, &reading->selection, &summary);
        summary_free(&summary);
    }
    notes_merge(&overview.notes, &reading->notes);
    kernels_finish(&overview.kernels, REPORT_KERNELS);
    findings_finish(&overview.findings);
    hang_finish(&hang);
    if (render_hang_in_brief(stdout, &hang))
        putchar('\n');
    hang_free(&hang);
    if (reading->run.processes.count > 1)
        ranks_survey(&overview.ranks, reading);
    render_overview(stdout, &reading->run, &overview);
    overview_free(&overview);
}

static void report_rows(struct reading *reading) {
    struct findings findings = {0};
    struct hang hang = {0};
    sheet_begin(&reading->sheet, &reading->run, "ranks");
    while (reading_next(reading)) {
        struct summary summary;
        summarise(reading, &summary, NULL, &findings);
        hang_add(&hang, reading->trace, REACH_UNASKED);
        render_summary(&reading->sheet, &reading->selection, &summary, &reading->own_notes);
        summary_free(&summary);
    }
    findings_finish(&findings);
    hang_finish(&hang);
    if (reading->sheet.format == SHEET_JSON) {
        json_end_list(&reading->sheet.json);
        json_object(&reading->sheet.json, "hang");
        render_hang_verdict(&reading->sheet.json, &hang);
        json_end_object(&reading->sheet.json);
        json_list(&reading->sheet.json, "findings");
        render_finding_rows(&reading->sheet, &findings);
    }
    sheet_end(&reading->sheet, &reading->run, &reading->notes);
    findings_free(&findings);
    hang_free(&hang);
}

int command_report(const struct options *options) {
    struct reading reading;
    reading_start(&reading, options);
    if (options->sheet_format == SHEET_TEXT)
        report_screen(&reading);
    else
        report_rows(&reading);
    reading_stop(&reading);
    return STATUS_DONE;
}
