#include "trace/cli/report.h"

#include "trace/cli/commands.h"
#include "trace/cli/page.h"
#include "trace/export/render/findings.h"
#include "trace/export/render/hang.h"
#include "trace/export/render/ranks.h"
#include "trace/export/render/render.h"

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
    notes_on_health_of(&process->notes, &process->selection);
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
        render_ranks_stragglers(sheet, &report->overview.ranks);
        json_end_list(&sheet->json);
        json_object(&sheet->json, "hang");
        render_hang_verdict(&sheet->json, &report->hang);
        json_end_object(&sheet->json);
        json_list(&sheet->json, "findings");
        render_finding_rows(sheet, &report->overview.findings);
    }
    sheet_end(sheet, &report->reading.run, &report->reading.notes);
}

void report_read(struct report *report) {
    struct reading *reading = &report->reading;
    report->on_screen = reading->sheet.format == SHEET_TEXT;
    report->compares_ranks = reading->sheet.format != SHEET_CSV && reading->run.processes.count > 1;
    sheet_begin(&reading->sheet, &reading->run, "ranks");
    reading_fold(reading,
                 &(struct fold){sizeof(struct share_of_report), report, summarise, take_summary});
    findings_finish(&report->overview.findings);
    hang_finish(&report->hang);
    if (report->compares_ranks)
        ranks_finish(&report->overview.ranks, &reading->run);
}

void report_free(struct report *report) {
    overview_free(&report->overview);
    hang_free(&report->hang);
    reading_stop(&report->reading);
}

int command_report(const struct options *options) {
    if (options->html_path) {
        page_report(options, options->html_path);
        return STATUS_DONE;
    }
    struct report report = {0};
    reading_start(&report.reading, options);
    report_read(&report);
    (report.on_screen ? print_screen : end_rows)(&report);
    report_free(&report);
    return STATUS_DONE;
}
