// rpd files, Nsight's exports and our own tables, through the command.
#include "tests/fuzz/fuzz.h"

#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

enum { WORK_LIMIT = 1000000 };

static void sql_number(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    sqlite3_result_int64(context, (int64_t)fuzz_number((uint64_t)sqlite3_value_int64(values[0])));
}

static void sql_below(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count;
    sqlite3_result_int(context, (int)fuzz_below(greater(1, (size_t)sqlite3_value_int(values[0]))));
}

static int give_up(void *unused) {
    (void)unused;
    return 1;
}

// A statement that changes some column of some table. NULL if the tables cannot be listed.
static char *some_change(sqlite3 *database) {
    static const char *const values[] = {"number(%s)",    "number(%s)", "number(%s)",
                                         "number(%s)",    "NULL",       "''",
                                         "%s || x'ff00'", "%s * 1e300", "substr(%s, 1, below(16))"};
    sqlite3_stmt *pick;
    sqlite3_prepare_v2(database,
                       "SELECT t.name, '\"' || c.name || '\"' FROM sqlite_master t, "
                       "pragma_table_info(t.name) c WHERE t.type = 'table' "
                       "ORDER BY below(1000000) LIMIT 1",
                       -1, &pick, NULL);
    char *change = NULL;
    if (sqlite3_step(pick) == SQLITE_ROW) {
        const unsigned char *table = sqlite3_column_text(pick, 0);
        const unsigned char *column = sqlite3_column_text(pick, 1);
        char *value = sqlite3_mprintf(values[fuzz_below(COUNT_OF(values))], column);
        int one_in = 1 << fuzz_below(4);
        change = fuzz_below(8)
                     ? sqlite3_mprintf("UPDATE OR REPLACE \"%w\" SET %s = %s WHERE below(%d) = 0",
                                       table, column, value, one_in)
                     : sqlite3_mprintf("DELETE FROM \"%w\" WHERE below(%d) = 0", table, one_in);
        sqlite3_free(value);
    }
    sqlite3_finalize(pick);
    return change;
}

// 0 if nothing was changed.
static size_t change_rows(uint8_t *data, size_t size, size_t room) {
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    sqlite3_deserialize(database, "main", data, (int64_t)size, (int64_t)room, 0);
    sqlite3_progress_handler(database, WORK_LIMIT, give_up, NULL);
    sqlite3_create_function(database, "number", 1, SQLITE_UTF8, NULL, sql_number, NULL, NULL);
    sqlite3_create_function(database, "below", 1, SQLITE_UTF8, NULL, sql_below, NULL, NULL);
    for (int tries = 0; tries < 8 && !sqlite3_total_changes(database); tries++) {
        char *change = some_change(database);
        sqlite3_exec(database, change, NULL, NULL, NULL);
        sqlite3_free(change);
    }
    sqlite3_int64 new_size = 0;
    if (sqlite3_total_changes(database))
        sqlite3_serialize(database, "main", &new_size, SQLITE_SERIALIZE_NOCOPY);
    sqlite3_close(database);
    return (size_t)new_size;
}

// Most changes of bytes fall on empty space or only test SQLite, so most mutations here are SQL.
size_t fuzz_mutate(uint8_t *data, size_t size, size_t room) {
    size_t new_size = fuzz_below(8) ? change_rows(data, size, room) : 0;
    return new_size ? new_size : LLVMFuzzerMutate(data, size, room);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_commands(data, size);
    return 0;
}
