// The framework's totals around each module's forward and backward, in one step. One thread a
// trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_MODULES_H
#define GPUSHIM_ANALYSIS_MEMORY_MODULES_H

#include "trace/analysis/memory/origins.h"
#include "trace/model/selection.h"

enum { MOMENT_LIMIT = MOMENT_AFTER_BACKWARD + 1 };

struct totals_reading {
    uint64_t time_ns;
    struct maybe allocated_bytes, reserved_bytes, host_bytes;
};

// A module that ran several times has the readings of its last run.
struct module_row {
    struct text name;
    uint64_t first_ns, calls;
    struct totals_reading at[MOMENT_LIMIT];
};

struct module_table {
    struct maybe step; // unknown if the readings are in none, and so are the selection's last
    struct totals_reading step_end;
    LIST(struct module_row) rows; // as they first ran
};

// Takes the last selected step that was wholly traced and has readings.
void modules_read(struct module_table *table, struct origins *origins,
                  const struct selection *selection);
void modules_free(struct module_table *table);

#endif
