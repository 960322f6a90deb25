// The analyses' results as text, JSON and CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_RENDER_H
#define GPUSHIM_EXPORT_RENDER_RENDER_H

#include "trace/analysis/overview.h"
#include "trace/analysis/trends.h"
#include "trace/export/render/sheet.h"

enum { REPORT_KERNELS = 8 };

// `report`: a row of JSON or CSV for each process, or one screen for all.
void render_summary(struct sheet *sheet, const struct selection *selection, struct summary *summary,
                    const struct notes *notes);
void render_overview(FILE *out, const struct run *run, struct overview *overview);

// The first `shown` rows, which must have been named.
void render_top_kernels(FILE *out, const struct kernel_table *table, size_t shown);

// `steps` in JSON or CSV: a process's steps go between the first and the third of these.
void render_steps_begin(struct sheet *sheet, const struct trace *trace);
void render_step(struct sheet *sheet, const struct trace *trace, const struct step_row *row);
void render_steps_end(struct sheet *sheet, const struct selection *selection,
                      struct step_times *times, const struct rollups *rollups,
                      struct trends *trends);

// The statistics, as members of the open JSON object or as a table.
void render_step_statistics(struct json *json, struct step_times *times);
void render_step_table(FILE *out, struct step_times *times, size_t processes, bool in_depth);

// Roll-ups, drift and outliers, likewise.
void render_trends(struct sheet *sheet, const struct selection *selection,
                   const struct rollups *rollups, struct trends *trends);
void render_trend_tables(FILE *out, struct trends *trends, size_t processes);

// The phases, likewise, or in a line; and the steps' peaks. What is unknown takes no text.
void render_phase_statistics(struct json *json, struct step_times *times);
void render_phase_table(FILE *out, struct step_times *times);
void render_phase_line(FILE *out, struct step_times *times);
void render_step_peaks(FILE *out, const struct step_times *times);

const char *render_group_key(enum step_group group);
const char *render_group_label(enum step_group group);

#define SPREAD_FIELDS(spread)                                                           \
    NUMBER_FIELD("count", (spread).count), MAYBE_FIELD("total_ns", (spread).total),     \
        MAYBE_FIELD("mean_ns", (spread).mean), MAYBE_FIELD("min_ns", (spread).least),   \
        MAYBE_FIELD("median_ns", (spread).median), MAYBE_FIELD("p90_ns", (spread).p90), \
        MAYBE_FIELD("p99_ns", (spread).p99), MAYBE_FIELD("max_ns", (spread).most),      \
        FLAG_FIELD("estimated", (spread).estimated)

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
