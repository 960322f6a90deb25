// GPU time by kernel name, over any number of traces. Zeroed, a table is empty. One thread a table.
#ifndef GPUSHIM_ANALYSIS_KERNELS_H
#define GPUSHIM_ANALYSIS_KERNELS_H

#include "trace/model/cursor.h"

struct kernel_row {
    struct text mangled;
    struct text name;      // demangled, for the rows that kernels_finish was asked to name
    uint64_t count, timed; // the times are of the timed ones alone
    uint64_t total_ns, min_ns, max_ns;
};

struct kernel_table {
    struct dictionary mangled;
    LIST(struct kernel_row) rows;
    uint64_t count, timed, total_ns;
    LIST(struct kernel_row) pending; // of the trace being read, by its name index
};

// Adds the counts and times.
void kernels_add_row(struct kernel_row *into, const struct kernel_row *from);

// Takes the cursor's current batch of kernels. A trace's batches end with kernels_merge.
void kernels_add(struct kernel_table *table, const struct cursor *cursor);
void kernels_merge(struct kernel_table *table, const struct trace *trace);
void kernels_add_table(struct kernel_table *into, const struct kernel_table *from);

// Sorts by total time, and demangles the first `named` rows. Nothing may be added afterwards.
void kernels_finish(struct kernel_table *table, size_t named);
void kernels_free(struct kernel_table *table);

#endif
