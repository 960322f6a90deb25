// `diff` as one screen, or as JSON or CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_DIFF_H
#define GPUSHIM_EXPORT_RENDER_DIFF_H

#include "trace/analysis/diff/gate.h"
#include "trace/export/render/sheet.h"

struct diff_view {
    const struct diff *diff;
    struct diff_run {
        const char *path, *steps; // as typed; `steps` may be NULL
        const struct run *run;
    } runs[SIDES];
    const struct notes *notes;
    const struct gate *gate; // or NULL
    size_t rows;             // of each table on the screen
};

void render_diff_screen(FILE *out, const struct diff_view *view);
void render_diff_sheet(struct sheet *sheet, const struct diff_view *view);

// As a sentence, without its full stop.
struct sentence render_gate(const struct gate *gate);

// NULL for VERDICT_UNKNOWN.
extern const char *const verdict_keys[VERDICT_LIMIT];

// Rounded to a whole number, or if `fine` to thousandths.
struct field real_field(const char *key, bool is_known, double value, bool fine);

// For the parts of the screen.
void render_diff_ranks(FILE *out, const struct diff *diff, enum stage stage);
void render_diff_unpaired(FILE *out, const struct diff *diff);

#endif
