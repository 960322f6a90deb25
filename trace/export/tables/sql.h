// Builds an SQLite database in a nameless file in TMPDIR, and then copies it out. Users' text only
// ever gets in as a bound value. Errors end the command. Main thread.
#ifndef GPUSHIM_EXPORT_TABLES_SQL_H
#define GPUSHIM_EXPORT_TABLES_SQL_H

#include "trace/model/dictionary.h"

#include <sqlite3.h>
#include <stdio.h>

struct sql {
    sqlite3 *connection;
    int fd;
};

// A table of ids and texts. Only the latest texts are remembered, so a text may have several ids.
struct sql_texts {
    sqlite3_stmt *insert;
    struct dictionary recent;
    uint64_t forgotten, recent_bytes;
};

void sql_open(struct sql *sql);
void sql_run(struct sql *sql, const char *statements);

// The statement that adds a row to a table of so many columns, unless its key is taken. It lasts
// until sql_finish.
sqlite3_stmt *sql_inserter(struct sql *sql, const char *table, size_t columns);

// Columns count from 0, and keep their values from row to row. Texts are made printable.
void sql_bind_number(sqlite3_stmt *insert, size_t column, struct maybe number);
void sql_bind_text(sqlite3_stmt *insert, size_t column, struct text text);
void sql_insert(sqlite3_stmt *insert);

// Binds the first columns, and inserts.
void sql_insert_numbers(sqlite3_stmt *insert, const uint64_t *numbers, size_t count);
#define SQL_INSERT(insert, ...)                                 \
    sql_insert_numbers(insert, (const uint64_t[]){__VA_ARGS__}, \
                       sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

uint64_t sql_text_id(struct sql_texts *texts, struct text text);
void sql_finish(struct sql *sql, FILE *out);

#endif
