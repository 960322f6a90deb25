// `ranks` as one screen, and as rows of JSON or CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_RANKS_H
#define GPUSHIM_EXPORT_RENDER_RANKS_H

#include "trace/analysis/ranks/ranks.h"
#include "trace/export/render/sheet.h"

// RANKS_TABLES stands for the whole answer.
enum ranks_table { RANKS_BY_RANK, RANKS_BY_COLLECTIVE, RANKS_BY_CALL, RANKS_BY_HOST, RANKS_TABLES };

// Text. A table has at most `rows`; those of calls are printed as they are matched.
void render_ranks_screen(FILE *out, const struct run *run, const struct ranks *ranks);
void render_ranks_table(FILE *out, const struct ranks *ranks, enum ranks_table table, size_t rows);
void render_ranks_spread(FILE *out, const struct ranks *ranks);
void render_ranks_call_line(FILE *out, const struct meeting *meeting, bool first);

// A few lines for `report`, if there is a straggler.
void render_ranks_in_brief(FILE *out, const struct ranks *ranks);

// JSON and CSV, after sheet_begin with the table's key.
const char *render_ranks_key(enum ranks_table table);
void render_ranks_rows(struct sheet *sheet, const struct ranks *ranks, enum ranks_table table);
void render_ranks_call(struct sheet *sheet, const struct ranks *ranks,
                       const struct meeting *meeting);

// JSON. Ends the open list, and leaves `stragglers` open.
void render_ranks_stragglers(struct sheet *sheet, const struct ranks *ranks);

#endif
