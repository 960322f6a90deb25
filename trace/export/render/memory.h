// `memory`, and the failed allocation that `report` leads with, as text, JSON and CSV. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_MEMORY_H
#define GPUSHIM_EXPORT_RENDER_MEMORY_H

#include "trace/analysis/memory/profile.h"
#include "trace/export/render/sheet.h"

// What --by chooses. The groupings of the peak come first.
enum memory_table {
    TABLE_STEPS = HELD_BY_LIMIT,
    TABLE_WINDOWS,
    TABLE_READINGS,
    TABLE_LEAKS,
    TABLE_LIMIT
};

extern const char *const render_memory_tables[TABLE_LIMIT];

// What people read for the group that has no name.
extern const char *const render_memory_nameless[HELD_BY_LIMIT];

// The screen for one process. Tables show `top` rows.
void render_memory(FILE *out, const struct memory_profile *profile, size_t top);
void render_memory_table(FILE *out, const struct memory_profile *profile, unsigned table,
                         size_t top);

// One process's line beside the others'.
struct memory_line {
    struct maybe rank;
    struct levels peaks;
    uint64_t failures, leaks;
};

void render_memory_ranks(FILE *out, struct memory_line *lines, size_t count);

// One process's row of JSON or CSV; or its rows of one table.
void render_memory_row(struct sheet *sheet, const struct memory_profile *profile,
                       const struct notes *notes);
void render_memory_rows(struct sheet *sheet, const struct memory_profile *profile, unsigned table);

// A CSV's header, for a table that may have no rows.
void render_memory_header(struct sheet *sheet, unsigned table);

// TABLE_STEPS is written as it is read, in any format.
void render_memory_steps_begin(FILE *out);
void render_memory_step(struct sheet *sheet, const struct memory_profile *profile,
                        const struct step_row *row);

// A few lines on the last failure; more of it; and the member "out_of_memory" of the open object.
void render_failure(FILE *out, const struct failures *failures, uint64_t failed_processes,
                    size_t processes);
void render_failure_in_depth(FILE *out, const struct failure *failure, size_t top);
void render_failure_json(struct sheet *sheet, const struct failures *failures, bool in_depth);
void render_retries(FILE *out, const char *label, uint64_t retries);

// What the files above share.
struct words render_device(unsigned device);       // GPU 0, the host
char *render_tail(struct text text, size_t width); // as screen_clip, but it keeps the end
void render_part(struct sentence *sentence, struct maybe bytes, const char *what); // unless it is 0
void render_when(struct sentence *sentence, struct maybe step, enum step_phase phase);
void render_groups(FILE *out, const struct holding *holding, enum held_by by, size_t top);
void render_holding(FILE *out, const struct holding *holding, size_t top);
void render_leak(FILE *out, const struct leak *leak);

#endif
