// `gpushim breakdown`, as text, JSON and CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_BREAKDOWN_H
#define GPUSHIM_EXPORT_RENDER_BREAKDOWN_H

#include "trace/analysis/breakdown/breakdown.h"
#include "trace/export/render/sheet.h"

enum breakdown_table {
    BREAKDOWN_STEPS,
    BREAKDOWN_DEVICES,
    BREAKDOWN_PATH,
    BREAKDOWN_BLOCKERS,
    BREAKDOWN_TABLES // for the whole answer
};

// The steps are not kept, so the screen gathers what it needs of them as they pass.
struct breakdown_page {
    FILE *out;
    enum breakdown_table table;
    size_t rows;
    bool totals;    // even if there are whole steps
    uint64_t steps; // whole or not
    struct device_spent stages[STAGE_LIMIT];
};

void render_breakdown_page_step(struct breakdown_page *page, struct maybe rank,
                                const struct step_spent *step);
void render_breakdown_page(const struct breakdown_page *page, struct breakdown *breakdown);

// The steps' rows come first, as they pass. The rest leaves a list open for sheet_end.
void render_breakdown_begin(struct sheet *sheet, const struct run *run, enum breakdown_table table);
void render_breakdown_step(struct sheet *sheet, struct maybe rank, const struct step_spent *step);
void render_breakdown_rest(struct sheet *sheet, struct breakdown *breakdown,
                           enum breakdown_table table);

// A new text, with no data for the host's time outside any scope.
struct text render_critical_name(const struct breakdown *breakdown, const struct critical_row *row);

#endif
