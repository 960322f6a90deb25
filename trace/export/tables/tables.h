// A process's trace as typed tables, for any writer: each has a name, columns, and a function that
// gives its rows in flat memory. docs/tables.md says what they mean. A source belongs to its
// trace's thread.
#ifndef GPUSHIM_EXPORT_TABLES_TABLES_H
#define GPUSHIM_EXPORT_TABLES_TABLES_H

#include "trace/analysis/notes.h"

enum cell_type { CELL_INTEGER, CELL_FLAG, CELL_TEXT };

struct table_column {
    const char *name;
    enum cell_type type;
};

// An unknown number, or a text with no data, is null. A number is at most INT64_MAX. A text may
// hold any bytes, and lasts only until the row has been taken.
union cell {
    struct maybe number;
    struct text text;
};

struct table_source {
    struct trace *trace;
    const struct selection *selection;
    struct notes *notes; // gains what the tables lack
    void (*take_row)(void *context, const union cell *cells);
    void *context;
};

struct table {
    const char *name;
    const struct table_column *columns;
    size_t column_count;
    void (*produce)(const struct table_source *source);
};

// To be produced in this order, since the last tells of the damage that the others have found.
enum { TABLE_COUNT = 11 };
extern const struct table *const tables[TABLE_COUNT];

// No table has columns for the run, the rank or the process: a writer adds those. This is the
// last: 16 hex digits that are the same in every export of the process, and in no other's.
struct words table_process_key(const struct process *process, const struct trace *trace);

#endif
