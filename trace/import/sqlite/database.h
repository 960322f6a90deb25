// The tables of an SQLite file that may be cut, damaged or hostile, by the names of their columns.
// Only stored values are read: no view, trigger or function of the file's is run. Main thread.
#ifndef GPUSHIM_IMPORT_SQLITE_DATABASE_H
#define GPUSHIM_IMPORT_SQLITE_DATABASE_H

#include "trace/import/import.h"

struct database;
struct table;

struct database *database_open(struct import *import, int fd);

// Closes its tables too. False after import_refuse; what can't be read marks the import as cut.
bool database_close(struct database *database);

// Whether it has a table or a view of this name.
bool database_has(struct database *database, const char *name);

// The first reason counts, and no table has rows after it.
PRINTF_LIKE(2) void database_refuse(struct database *database, const char *format, ...);

// Whether any page was missing or damaged.
bool database_is_damaged(const struct database *database);

// `columns` has names with spaces between, and must last. A table that is absent has no rows. A
// column that is absent has no values, or is refused if its name is given with "!" after it.
struct table *table_open(struct database *database, const char *name, const char *columns);
bool table_next(struct table *table);

// Goes to the row whose first column holds the key. A table is either searched or read through.
bool table_find(struct table *table, int64_t key);

// Of the current row. A whole number counts also if it is stored as text or as a real.
bool table_has_number(struct table *table, const char *column);
int64_t table_number(struct table *table, const char *column);   // 0 if it has none
struct text table_text(struct table *table, const char *column); // until the table's next row

// For a field that holds no more than `most`: 0, for unknown, if the number does not fit.
uint64_t table_amount(struct table *table, const char *column, uint64_t most);

#endif
