// `gpushim kernels`, as text, JSON and CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_KERNELS_H
#define GPUSHIM_EXPORT_RENDER_KERNELS_H

#include "trace/analysis/groups.h"
#include "trace/export/render/sheet.h"

// As sheet_begin, with what an estimate covers: before the list in JSON, and as a note in CSV.
void render_groups_begin(struct sheet *sheet, const struct run *run, const struct groups *groups,
                         bool only_copies, struct notes *notes);

// The first `shown` rows, which must have been named.
void render_groups_screen(FILE *out, struct groups *groups, size_t shown, bool only_copies);

// The list that the sheet has begun; in JSON, copies follow kernels as a list of their own.
void render_groups_rows(struct sheet *sheet, struct groups *groups, bool only_copies);

// A key that is a name or a word, with no data if it is unknown or of another sort.
struct text render_group_word(const struct groups *groups, const struct group *group,
                              enum group_by by);

#endif
