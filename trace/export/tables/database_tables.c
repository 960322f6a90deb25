// Each table is a view of gpushim_TABLE, which has an id from gpushim_texts in place of each text:
// a kernel's names are often ten times the rest of its row.
#include "trace/export/each_process.h"
#include "trace/export/tables/databases.h"
#include "trace/export/tables/sql.h"
#include "trace/export/tables/tables.h"

static const struct table_column keys[] = {
    {"run", CELL_TEXT}, {"rank", CELL_INTEGER}, {"process", CELL_TEXT}};

struct writer {
    struct sql sql;
    struct sql_texts texts;
    const struct table *table;
    sqlite3_stmt *insert;
};

static void run_built(struct writer *writer, sqlite3_str *words) {
    char *statement = sqlite3_str_finish(words);
    if (!statement)
        fail_without_memory();
    sql_run(&writer->sql, statement);
    sqlite3_free(statement);
}

static sqlite3_stmt *create(struct writer *writer, const struct table *table) {
    size_t count = COUNT_OF(keys) + table->column_count;
    char *name = heap_printf("gpushim_%s", table->name);
    sqlite3_str *stored = sqlite3_str_new(NULL), *view = sqlite3_str_new(NULL);
    sqlite3_str_appendf(stored, "CREATE TABLE %s (", name);
    sqlite3_str_appendf(view, "CREATE VIEW %s AS SELECT ", table->name);
    for (size_t i = 0; i < count; i++) {
        struct table_column column =
            i < COUNT_OF(keys) ? keys[i] : table->columns[i - COUNT_OF(keys)];
        const char *comma = i ? ", " : "";
        sqlite3_str_appendf(stored, "%s\"%w\" INTEGER", comma, column.name);
        if (column.type == CELL_TEXT)
            sqlite3_str_appendf(view,
                                "%s(SELECT text FROM gpushim_texts WHERE id = t.\"%w\") AS \"%w\"",
                                comma, column.name, column.name);
        else
            sqlite3_str_appendf(view, "%s\"%w\"", comma, column.name);
    }
    sqlite3_str_appendall(stored, ")");
    sqlite3_str_appendf(view, " FROM %s t", name);
    run_built(writer, stored);
    run_built(writer, view);
    sqlite3_stmt *insert = sql_inserter(&writer->sql, name, count);
    free(name);
    return insert;
}

static void bind_cell(struct writer *writer, size_t place, enum cell_type type, union cell cell) {
    if (type == CELL_TEXT)
        cell.number =
            cell.text.data ? known(sql_text_id(&writer->texts, cell.text)) : (struct maybe){0};
    sql_bind_number(writer->insert, place, cell.number);
}

static void take_row(void *context, const union cell *cells) {
    struct writer *writer = context;
    for (size_t i = 0; i < writer->table->column_count; i++)
        bind_cell(writer, COUNT_OF(keys) + i, writer->table->columns[i].type, cells[i]);
    sql_insert(writer->insert);
}

// A process has one id in all tables, whatever texts were forgotten meanwhile.
static void write_process(struct writer *writer, sqlite3_stmt *const *inserts,
                          struct exported *process) {
    const struct export_request *request = process->request;
    struct words key = table_process_key(
        &request->run->processes.items[request->first + process->index], process->trace);
    struct maybe values[] = {known(sql_text_id(&writer->texts, request->run->id)),
                             process->trace->rank,
                             known(sql_text_id(&writer->texts, text_of(key.text)))};
    struct table_source source = {process->trace, &process->selection, &process->notes, take_row,
                                  writer};
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        writer->table = tables[i];
        writer->insert = inserts[i];
        for (size_t place = 0; place < COUNT_OF(keys); place++)
            sql_bind_number(writer->insert, place, values[place]);
        writer->table->produce(&source);
    }
}

void database_write_tables(FILE *out, const struct export_request *request) {
    struct writer writer = {0};
    sqlite3_stmt *inserts[TABLE_COUNT];
    sql_open(&writer.sql);
    sql_run(&writer.sql, "CREATE TABLE gpushim_texts (id INTEGER PRIMARY KEY, text TEXT NOT NULL)");
    writer.texts.insert = sql_inserter(&writer.sql, "gpushim_texts", 2);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        inserts[i] = create(&writer, tables[i]);
    for (struct exported process = {.request = request}; each_process(&process);)
        write_process(&writer, inserts, &process);
    sql_finish(&writer.sql, out);
    dictionary_free(&writer.texts.recent);
}
