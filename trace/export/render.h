// The analyses' results as text, JSON and CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_H
#define GPUSHIM_EXPORT_RENDER_H

#include "trace/analysis/overview.h"
#include "trace/export/sheet.h"

enum { REPORT_KERNELS = 8 };

// `report`: a row of JSON or CSV for each process, or one screen for all.
void render_summary(struct sheet *sheet, const struct selection *selection, struct summary *summary,
                    const struct notes *notes);
void render_overview(FILE *out, const struct run *run, struct overview *overview);

// `kernels`. The text forms show the first `shown` rows, which must have been named.
void render_kernels(struct sheet *sheet, const struct kernel_table *table, size_t shown);
void render_top_kernels(FILE *out, const struct kernel_table *table, size_t shown);

// `steps` in JSON or CSV: a process's steps go between the first and the third of these.
void render_steps_begin(struct sheet *sheet, const struct trace *trace);
void render_step(struct sheet *sheet, const struct trace *trace, const struct step_row *row);
void render_steps_end(struct sheet *sheet, const struct trace *trace, struct step_times *times);

// The statistics, as members of the open JSON object or as a table.
void render_step_statistics(struct json *json, struct step_times *times);
void render_step_table(FILE *out, struct step_times *times, size_t processes, bool in_depth);

// `verify`.
void render_health(struct sheet *sheet, const struct trace *trace, const struct notes *notes);

// `doctor`. A caution limits what can be recorded; a problem prevents tracing.
enum check_state { CHECK_OK, CHECK_CAUTION, CHECK_PROBLEM };

struct check {
    const char *subject;
    enum check_state state;
    const char *found, *advice; // `advice` is NULL if there is nothing to do
};

void render_checks_begin(struct sheet *sheet);
void render_check(struct sheet *sheet, struct check check);
void render_checks_end(struct sheet *sheet, size_t problems);

#endif
