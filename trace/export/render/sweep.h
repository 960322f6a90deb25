// `sweep` as text, JSON or CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_SWEEP_H
#define GPUSHIM_EXPORT_RENDER_SWEEP_H

#include "trace/analysis/sweep/standings.h"
#include "trace/export/render/sheet.h"

void render_sweep(struct sheet *sheet, const struct standings *standings);

// For --dry-run.
void render_sweep_grid(struct sheet *sheet, const struct grid *grid);

// A few words on a row, for as soon as it is done.
struct words render_sweep_news(const struct standing *row);

// For the parts of this module.
void render_sweep_screen(FILE *out, const struct standings *standings);
extern const struct meaning trial_statuses[TRIAL_STATUSES];

#endif
