#include "trace/import/sqlite/database.h"

#include "trace/import/sqlite/database_files.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { COLUMN_LIMIT = 24, VALUE_LIMIT_MIB = 16, HEAP_LIMIT_MIB = 512 };

// Work is counted in SQLite's instructions, and in words of text read. A sound file takes a few
// units for each of its bytes; pages that are linked more than once can take any number.
enum { WORK_A_BYTE = 50, WORK_AT_LEAST = 10000000, WORK_A_CHECK = 1000 };

struct database {
    struct import *import;
    struct database_files files;
    sqlite3 *connection;
    sqlite3 *spare;       // a temporary file, for tables that are searched but have no key
    struct table *tables; // the newest, which links to the others
    uint64_t work_left;
    bool damaged, refused;
};

struct table {
    struct database *database;
    struct table *older;
    const char *name;
    struct text columns[COLUMN_LIMIT];
    int column_count, last_column;
    sqlite3_stmt *statement; // NULL if there are no more rows
    char *query;
    bool keyed, has_ids, searching, on_row;
    struct maybe last_id;
};

void database_refuse(struct database *database, const char *format, ...) {
    char reason[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (!database->refused)
        import_refuse(database->import, "%s", reason);
    database->refused = true;
}

bool database_is_damaged(const struct database *database) {
    return database->damaged;
}

static bool spend(struct database *database, uint64_t work) {
    database->work_left = floored_difference(database->work_left, work);
    if (!database->work_left)
        database_refuse(database, "its tables give far more than a file of its size can hold");
    return !database->refused;
}

static int must_stop(void *database) {
    return !spend(database, WORK_A_CHECK);
}

// False, and the reason is noted, unless all went well.
static bool check(struct database *database, int result) {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return true;
    if (result == SQLITE_CORRUPT)
        database->damaged = true;
    else if (result == SQLITE_TOOBIG)
        database_refuse(database, "it holds a value of over %d MiB, which is the limit",
                        VALUE_LIMIT_MIB);
    else
        database_refuse(database, "SQLite says: %s", sqlite3_errstr(result));
    return false;
}

static void defend(struct database *database) {
    sqlite3 *connection = database->connection;
    sqlite3_hard_heap_limit64((int64_t)HEAP_LIMIT_MIB << 20);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(connection, NULL);
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, VALUE_LIMIT_MIB << 20);
    database->work_left = WORK_AT_LEAST + WORK_A_BYTE * database->files.size_bytes;
    sqlite3_progress_handler(connection, WORK_A_CHECK, must_stop, database);
}

struct database *database_open(struct import *import, int fd) {
    struct database *database = heap_zeroed(1, sizeof *database);
    database->import = import;
    int result = database_files_open(&database->files, fd, &database->connection);
    if (result == SQLITE_OK) {
        defend(database);
        result = sqlite3_exec(database->connection,
                              "PRAGMA cell_size_check = ON; PRAGMA cache_size = -16384; BEGIN; "
                              "SELECT 1 FROM sqlite_master LIMIT 1",
                              NULL, NULL, NULL);
    }
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR)
        database_refuse(database, "it is an SQLite database, but too %s for its tables to be found",
                        database->files.unfinished ? "much of it is missing" : "much is damaged");
    check(database, result);
    return database;
}

bool database_close(struct database *database) {
    bool read = !database->refused;
    if (database->damaged || database->files.unfinished)
        import_mark_cut(database->import);
    for (struct table *table; (table = database->tables);) {
        database->tables = table->older;
        sqlite3_finalize(table->statement);
        sqlite3_free(table->query);
        free(table);
    }
    sqlite3_close(database->spare);
    sqlite3_close(database->connection);
    database_files_close(&database->files);
    free(database);
    return read;
}

// Frees the query. NULL if it fails.
static sqlite3_stmt *prepare(struct database *database, sqlite3 *connection, char *query) {
    sqlite3_stmt *statement = NULL;
    if (!database->refused)
        check(database,
              query ? sqlite3_prepare_v2(connection, query, -1, &statement, NULL) : SQLITE_NOMEM);
    sqlite3_free(query);
    return statement;
}

static bool step(struct database *database, sqlite3_stmt *statement) {
    if (!statement || database->refused)
        return false;
    int result = sqlite3_step(statement);
    return check(database, result) && result == SQLITE_ROW;
}

enum standing { ABSENT, STORED, COMPUTED };

static enum standing standing_of(struct database *database, const char *name) {
    sqlite3_stmt *statement =
        prepare(database, database->connection,
                sqlite3_mprintf("SELECT rootpage > 0 FROM sqlite_master WHERE name = %Q COLLATE "
                                "NOCASE AND type IN ('table', 'view')",
                                name));
    enum standing standing = ABSENT;
    if (step(database, statement))
        standing = sqlite3_column_int(statement, 0) ? STORED : COMPUTED;
    sqlite3_finalize(statement);
    return standing;
}

bool database_has(struct database *database, const char *name) {
    return standing_of(database, name) != ABSENT;
}

static bool is_named(struct text column, const char *name) {
    return name && sqlite3_strnicmp(column.data, name, (int)column.size) == 0 && !name[column.size];
}

// A bit for each column that the table stores. One that is computed may also hide the rows' ids.
static unsigned find_columns(struct table *table) {
    enum { NAME = 1, TYPE = 2, PLACE_IN_KEY = 5, HIDDEN = 6 };
    struct database *database = table->database;
    sqlite3_stmt *list = prepare(database, database->connection,
                                 sqlite3_mprintf("PRAGMA table_xinfo(%Q)", table->name));
    unsigned found = 0;
    table->has_ids =
        sqlite3_table_column_metadata(database->connection, NULL, table->name, "_rowid_", NULL,
                                      NULL, NULL, NULL, NULL) == SQLITE_OK;
    while (step(database, list)) {
        const char *name = (const char *)sqlite3_column_text(list, NAME);
        table->has_ids &= !is_named(text_of("_rowid_"), name);
        if (sqlite3_column_int(list, HIDDEN))
            continue;
        for (int i = 0; i < table->column_count; i++)
            found |= (unsigned)is_named(table->columns[i], name) << i;
        table->keyed |= is_named(table->columns[0], name) &&
                        sqlite3_column_int(list, PLACE_IN_KEY) == 1 &&
                        is_named(text_of("integer"), (const char *)sqlite3_column_text(list, TYPE));
    }
    sqlite3_finalize(list);
    return found;
}

// The row's id comes last, unless the table is of the kind that has none.
static char *query_of(const struct table *table, unsigned found) {
    sqlite3_str *query = sqlite3_str_new(NULL);
    sqlite3_str_appendall(query, "SELECT ");
    for (int i = 0; i < table->column_count; i++) {
        struct text column = table->columns[i];
        if (found >> i & 1)
            sqlite3_str_appendf(query, "[%.*s], ", (int)column.size, column.data);
        else if (column.data[column.size] == '!')
            database_refuse(table->database, "its table %s has no column %.*s", table->name,
                            (int)column.size, column.data);
        else
            sqlite3_str_appendall(query, "NULL, ");
    }
    sqlite3_str_appendf(query, "%s FROM [%s] NOT INDEXED", table->has_ids ? "_rowid_" : "NULL",
                        table->name);
    return sqlite3_str_finish(query);
}

struct table *table_open(struct database *database, const char *name, const char *columns) {
    struct table *table = heap_zeroed(1, sizeof *table);
    *table = (struct table){.database = database, .older = database->tables, .name = name};
    database->tables = table;
    for (size_t size; (size = strcspn(columns, "! ")) && table->column_count < COLUMN_LIMIT;
         columns += size + strspn(columns + size, "! "))
        table->columns[table->column_count++] = (struct text){columns, (uint32_t)size};
    enum standing standing = standing_of(database, name);
    if (standing == COMPUTED)
        database_refuse(database, "its %s is a view or a virtual table, which is never run", name);
    if (standing == STORED) {
        table->query = query_of(table, find_columns(table));
        table->statement =
            prepare(database, database->connection, sqlite3_mprintf("%s", table->query));
    }
    return table;
}

// Ids that don't rise mean that a page is linked where it doesn't belong.
static bool is_in_order(struct table *table) {
    if (sqlite3_column_type(table->statement, table->column_count) != SQLITE_INTEGER)
        return true;
    struct maybe last = table->last_id;
    int64_t id = sqlite3_column_int64(table->statement, table->column_count);
    table->last_id = known((uint64_t)id);
    return !last.known || id > (int64_t)last.value || check(table->database, SQLITE_CORRUPT);
}

bool table_next(struct table *table) {
    table->on_row = step(table->database, table->statement) && is_in_order(table);
    if (!table->on_row) {
        sqlite3_finalize(table->statement);
        table->statement = NULL;
    }
    return table->on_row;
}

static sqlite3 *spare_of(struct database *database) {
    if (!database->spare && check(database, sqlite3_open("", &database->spare)))
        check(database, sqlite3_exec(database->spare,
                                     "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; BEGIN",
                                     NULL, NULL, NULL));
    return database->spare;
}

// Of rows with one key, the first is kept.
static void copy_rows(struct table *table, sqlite3_stmt *insert) {
    while (insert && table_next(table)) {
        if (!table_has_number(table, NULL))
            continue;
        sqlite3_bind_int64(insert, 1, table_number(table, NULL));
        for (int i = 1; i < table->column_count; i++)
            sqlite3_bind_value(insert, i + 1, sqlite3_column_value(table->statement, i));
        step(table->database, insert);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

static sqlite3_stmt *search_of_copy(struct table *table) {
    struct database *database = table->database;
    sqlite3 *spare = spare_of(database);
    char columns[COLUMN_LIMIT * 8] = "", places[COLUMN_LIMIT * 8] = "";
    for (int i = 1; i < table->column_count; i++) {
        snprintf(columns + strlen(columns), 8, ", c%u", (uint8_t)i);
        snprintf(places + strlen(places), 8, ", ?");
    }
    sqlite3_stmt *create = prepare(
        database, spare,
        sqlite3_mprintf("CREATE TABLE [%p] (id INTEGER PRIMARY KEY%s)", (void *)table, columns));
    step(database, create);
    sqlite3_finalize(create);
    copy_rows(table, prepare(database, spare,
                             sqlite3_mprintf("INSERT OR IGNORE INTO [%p] VALUES (?%s)",
                                             (void *)table, places)));
    return prepare(database, spare,
                   sqlite3_mprintf("SELECT * FROM [%p] WHERE id = ?", (void *)table));
}

static void start_searching(struct table *table) {
    struct text key = table->columns[0];
    sqlite3_stmt *search =
        table->keyed
            ? prepare(table->database, table->database->connection,
                      sqlite3_mprintf("%s WHERE [%.*s] = ?", table->query, (int)key.size, key.data))
            : search_of_copy(table);
    sqlite3_finalize(table->statement);
    table->statement = search;
    table->searching = true;
}

bool table_find(struct table *table, int64_t key) {
    if (table->statement && !table->searching)
        start_searching(table);
    if (!table->statement)
        return false;
    sqlite3_reset(table->statement);
    sqlite3_bind_int64(table->statement, 1, key);
    return table->on_row = step(table->database, table->statement);
}

// Columns are mostly read in the order of their list, so the search goes on from the last.
static int place_of(struct table *table, const char *column) {
    if (!column)
        return 0;
    for (int i = 0, at = table->last_column; i < table->column_count; i++) {
        struct text name = table->columns[at];
        if (*name.data == *column && strncmp(name.data, column, name.size) == 0 &&
            !column[name.size])
            return table->last_column = at;
        at = at + 1 < table->column_count ? at + 1 : 0;
    }
    fail("the column %s of %s was never asked for", column, table->name);
}

static struct maybe number_at(struct table *table, const char *column) {
    if (!table->on_row)
        return (struct maybe){0};
    sqlite3_value *value = sqlite3_column_value(table->statement, place_of(table, column));
    int type = sqlite3_value_type(value);
    if (type == SQLITE_TEXT && spend(table->database, (uint64_t)sqlite3_value_bytes(value) / 8))
        type = sqlite3_value_numeric_type(value);
    if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
        return (struct maybe){0};
    return known((uint64_t)sqlite3_value_int64(value));
}

bool table_has_number(struct table *table, const char *column) {
    return number_at(table, column).known;
}

int64_t table_number(struct table *table, const char *column) {
    return (int64_t)number_at(table, column).value;
}

uint64_t table_amount(struct table *table, const char *column, uint64_t most) {
    int64_t number = table_number(table, column);
    return number >= 0 && (uint64_t)number <= most ? (uint64_t)number : 0;
}

struct text table_text(struct table *table, const char *column) {
    if (!table->on_row)
        return (struct text){"", 0};
    int place = place_of(table, column);
    const char *data = (const char *)sqlite3_column_text(table->statement, place);
    uint32_t size = (uint32_t)sqlite3_column_bytes(table->statement, place);
    spend(table->database, size / 8);
    return data ? (struct text){data, size} : (struct text){"", 0};
}
