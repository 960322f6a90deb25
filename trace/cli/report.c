#include "trace/cli/commands.h"
#include "trace/cli/reading.h"
#include "trace/export/render.h"
#include "trace/export/render_findings.h"
#include "trace/export/render_hang.h"

struct report {
    struct reading reading;
    struct overview overview; // of which rows use just the findings
    struct hang hang;
    bool on_screen, compares_ranks;
};

struct share_of_report {
    struct summary summary;
    struct kernel_table kernels;
    struct findings findings;
    struct rank_profile profile;
    struct exchanges exchanges;
};

static void summarise(void *context, struct opened *process, void *result) {
    const struct report *report = context;
    struct share_of_report *own = result;
    struct trace *trace = process->trace;
    summary_read(&own->summary, trace, &process->selection,
                 report->on_screen ? &own->kernels : NULL, &own->findings);
    if (report->compares_ranks)
        rank_profile_read(&own->profile, &own->exchanges, trace, &process->selection);
    notes_on_health(&process->notes, trace);
    notes_on_windows(&process->notes, trace, &process->selection);
    notes_on_totals(&process->notes, trace->rank, &own->summary.totals);
    notes_on_steps(&process->notes, trace, &own->summary.steps);
}

static void take_summary(void *context, struct opened *process, void *result) {
    struct report *report = context;
    struct share_of_report *own = result;
    struct overview *overview = &report->overview;
    hang_add(&report->hang, process->trace, REACH_UNASKED);
    findings_merge(&overview->findings, &own->findings);
    kernels_add_table(&overview->kernels, &own->kernels);
    if (report->compares_ranks)
        ranks_add(&overview->ranks, &own->profile, &own->exchanges);
    if (report->on_screen)
        overview_add(overview, &process->selection, &own->summary);
    else
        render_summary(&report->reading.sheet, &process->selection, &own->summary, &process->notes);
    summary_free(&own->summary);
    kernels_free(&own->kernels);
    findings_free(&own->findings);
    exchanges_free(&own->exchanges);
}

static void print_screen(struct report *report) {
    struct overview *overview = &report->overview;
    notes_merge(&overview->notes, &report->reading.notes);
    kernels_finish(&overview->kernels, REPORT_KERNELS);
    if (report->compares_ranks)
        ranks_finish(&overview->ranks, &report->reading.run);
    if (render_hang_in_brief(stdout, &report->hang))
        putchar('\n');
    render_overview(stdout, &report->reading.run, overview);
    if (report->hang.pauses)
        putchar('\n');
    render_hang_pauses(stdout, &report->hang);
}

static void end_rows(struct report *report) {
    struct sheet *sheet = &report->reading.sheet;
    if (sheet->format == SHEET_JSON) {
        json_end_list(&sheet->json);
        json_object(&sheet->json, "hang");
        render_hang_verdict(&sheet->json, &report->hang);
        json_end_object(&sheet->json);
        json_list(&sheet->json, "findings");
        render_finding_rows(sheet, &report->overview.findings);
    }
    sheet_end(sheet, &report->reading.run, &report->reading.notes);
}

int command_report(const struct options *options) {
    struct report report = {.on_screen = options->sheet_format == SHEET_TEXT};
    struct reading *reading = &report.reading;
    reading_start(reading, options);
    report.compares_ranks = report.on_screen && reading->run.processes.count > 1;
    sheet_begin(&reading->sheet, &reading->run, "ranks");
    reading_fold(reading,
                 &(struct fold){sizeof(struct share_of_report), &report, summarise, take_summary});
    findings_finish(&report.overview.findings);
    hang_finish(&report.hang);
    (report.on_screen ? print_screen : end_rows)(&report);
    overview_free(&report.overview);
    hang_free(&report.hang);
    reading_stop(reading);
    return STATUS_DONE;
}
