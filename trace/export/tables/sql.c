#include "trace/export/tables/sql.h"

#include "trace/model/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { RECENT_BYTES = 32 << 20, BYTES_A_TEXT = 64, COPY_BYTES = 1 << 16 };

static _Noreturn void give_up(const char *reason) {
    fail("cannot build the database in %s: %s; set TMPDIR to a folder with room", scratch_folder(),
         reason);
}

static void check(int result) {
    if (result != SQLITE_OK && result != SQLITE_DONE)
        give_up(sqlite3_errstr(result));
}

void sql_run(struct sql *sql, const char *statements) {
    check(sqlite3_exec(sql->connection, statements, NULL, NULL, NULL));
}

// With no journal, SQLite never needs the file's name again. A relative name could pass for a URI.
void sql_open(struct sql *sql) {
    const char *folder = scratch_folder();
    char *path = heap_printf("%s%s/gpushim-XXXXXX", *folder == '/' ? "" : "./", folder);
    signal(SIGXFSZ, SIG_IGN);
    sql->fd = mkostemp(path, O_CLOEXEC);
    if (sql->fd < 0)
        give_up(strerror(errno));
    int result = sqlite3_open_v2(path, &sql->connection,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none");
    unlink(path);
    free(path);
    check(result);
    sql_run(sql, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
}

sqlite3_stmt *sql_inserter(struct sql *sql, const char *table, size_t columns) {
    sqlite3_str *words = sqlite3_str_new(sql->connection);
    sqlite3_str_appendf(words, "INSERT OR IGNORE INTO \"%w\" VALUES (?", table);
    while (--columns)
        sqlite3_str_appendall(words, ", ?");
    sqlite3_str_appendall(words, ")");
    char *query = sqlite3_str_finish(words);
    sqlite3_stmt *insert = NULL;
    check(query ? sqlite3_prepare_v2(sql->connection, query, -1, &insert, NULL) : SQLITE_NOMEM);
    sqlite3_free(query);
    return insert;
}

void sql_bind_number(sqlite3_stmt *insert, size_t column, struct maybe number) {
    check(number.known ? sqlite3_bind_int64(insert, (int)column + 1,
                                            (int64_t)lesser(number.value, INT64_MAX))
                       : sqlite3_bind_null(insert, (int)column + 1));
}

void sql_bind_text(sqlite3_stmt *insert, size_t column, struct text text) {
    check(sqlite3_bind_text(insert, (int)column + 1, text_printable(text), -1, free));
}

void sql_insert(sqlite3_stmt *insert) {
    check(sqlite3_step(insert));
    sqlite3_reset(insert);
}

void sql_insert_numbers(sqlite3_stmt *insert, const uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        sql_bind_number(insert, i, known(numbers[i]));
    sql_insert(insert);
}

uint64_t sql_text_id(struct sql_texts *texts, struct text text) {
    if (texts->recent_bytes > RECENT_BYTES) {
        texts->forgotten += texts->recent.texts.count;
        dictionary_free(&texts->recent);
        texts->recent = (struct dictionary){0};
        texts->recent_bytes = 0;
    }
    text = text.data ? text : text_of("");
    size_t count = texts->recent.texts.count, index = dictionary_add(&texts->recent, text);
    uint64_t id = texts->forgotten + index + 1;
    if (index == count) {
        texts->recent_bytes += text.size + BYTES_A_TEXT;
        sql_bind_text(texts->insert, 1, text);
        SQL_INSERT(texts->insert, id);
    }
    return id;
}

void sql_finish(struct sql *sql, FILE *out) {
    sql_run(sql, "COMMIT");
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(sql->connection, NULL));)
        sqlite3_finalize(statement);
    check(sqlite3_close(sql->connection));
    char buffer[COPY_BYTES];
    for (ssize_t size_bytes; (size_bytes = read(sql->fd, buffer, sizeof buffer));) {
        if (size_bytes < 0)
            give_up(strerror(errno));
        fwrite(buffer, 1, (size_t)size_bytes, out);
    }
    close(sql->fd);
}
