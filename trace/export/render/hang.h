// The answer of `hang`, and its lines in `report`. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_HANG_H
#define GPUSHIM_EXPORT_RENDER_HANG_H

#include "trace/analysis/ranks/hang.h"
#include "trace/export/render/sheet.h"

void render_hang(FILE *out, const struct hang *hang);

// Only a hang or a crash. Returns whether it wrote anything.
bool render_hang_in_brief(FILE *out, const struct hang *hang);
void render_hang_pauses(FILE *out, const struct hang *hang);

// A row for each process; in JSON with its threads, calls and communicators.
void render_hang_rows(struct sheet *sheet, const struct hang *hang);

// Members of the open object: the verdict, the groups and the odd ones.
void render_hang_verdict(struct json *json, const struct hang *hang);

const char *render_hang_state(enum rank_state state);

#endif
