#include "trace/export/tables/parquet.h"

#include "trace/export/output.h"
#include "trace/export/tables/parquet_child.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

// A batch becomes a row group.
enum { BATCH_ROWS = 1 << 17, BATCH_TEXT_BYTES = 16 << 20 };

// Hive's word for null, which DuckDB, Spark and Arrow all know.
#define NO_PARTITION "__HIVE_DEFAULT_PARTITION__"

// Texts are sent once a batch, and their cells as indexes.
struct column {
    LIST(uint64_t) values;
    LIST(uint8_t) known_bits;
    struct dictionary texts;
};

struct parquet {
    struct parquet_child child;
    const struct table *table;
    LIST(struct column) columns;
    size_t rows, text_bytes;
};

static void send_number(struct parquet *parquet, uint64_t number) {
    parquet_child_send(&parquet->child, &number, sizeof number);
}

static void send_part(struct parquet *parquet, const void *data, size_t size_bytes) {
    send_number(parquet, size_bytes);
    parquet_child_send(&parquet->child, data, size_bytes);
}

static void send_string(struct parquet *parquet, const char *string) {
    send_part(parquet, string, strlen(string));
}

// Printable texts hold no line break, so that can end each.
static void send_texts(struct parquet *parquet, const struct dictionary *texts) {
    LIST(char) lines = {0};
    for (size_t i = 0; i < texts->texts.count; i++) {
        char *printable = text_printable(texts->texts.items[i]);
        size_t length = strlen(printable);
        LIST_RESERVE(lines, lines.count + length + 1);
        *stpcpy(lines.items + lines.count, printable) = '\n';
        lines.count += length + 1;
        free(printable);
    }
    send_part(parquet, lines.items, lines.count);
    free(lines.items);
}

static void send_batch(struct parquet *parquet) {
    size_t bits_bytes = (parquet->rows + 7) / 8;
    if (!parquet->rows)
        return;
    send_string(parquet, "rows");
    for (size_t i = 0; i < parquet->table->column_count; i++) {
        struct column *column = &parquet->columns.items[i];
        send_part(parquet, column->known_bits.items, bits_bytes);
        send_part(parquet, column->values.items, parquet->rows * sizeof *column->values.items);
        if (parquet->table->columns[i].type == CELL_TEXT)
            send_texts(parquet, &column->texts);
        memset(column->known_bits.items, 0, bits_bytes);
        dictionary_free(&column->texts);
        column->texts = (struct dictionary){0};
    }
    parquet->rows = parquet->text_bytes = 0;
}

static struct maybe index_of(struct parquet *parquet, struct column *column, struct text text) {
    if (!text.data)
        return (struct maybe){0};
    size_t count = column->texts.texts.count, index = dictionary_add(&column->texts, text);
    parquet->text_bytes += index == count ? text.size : 0;
    return known(index);
}

static void take_row(void *context, const union cell *cells) {
    struct parquet *parquet = context;
    size_t row = parquet->rows++;
    for (size_t i = 0; i < parquet->table->column_count; i++) {
        struct column *column = &parquet->columns.items[i];
        struct maybe number = parquet->table->columns[i].type == CELL_TEXT
                                  ? index_of(parquet, column, cells[i].text)
                                  : cells[i].number;
        LIST_RESERVE(column->values, row + 1);
        LIST_RESERVE(column->known_bits, row / 8 + 1);
        column->values.items[row] = number.value;
        column->known_bits.items[row / 8] |= (uint8_t)(number.known << row % 8);
    }
    if (parquet->rows == BATCH_ROWS || parquet->text_bytes > BATCH_TEXT_BYTES)
        send_batch(parquet);
}

// A new string. The run's id may come from a file, so it must not be able to leave the folder.
static char *partition_of(struct text run, struct maybe rank) {
    char *printable = text_printable(run);
    char *escaped = heap_zeroed(strlen(printable) + 1, 3), *end = escaped;
    for (const unsigned char *at = (const unsigned char *)printable; *at; at++)
        end += snprintf(end, 4, isalnum(*at) || strchr("._-", *at) ? "%c" : "%%%02X", *at);
    char rank_word[32] = NO_PARTITION;
    if (rank.known && rank.value <= INT64_MAX)
        snprintf(rank_word, sizeof rank_word, "%" PRIu64, rank.value);
    char *partition = heap_printf("run=%s/rank=%s", *escaped ? escaped : NO_PARTITION, rank_word);
    free(escaped);
    free(printable);
    return partition;
}

static void begin_file(struct parquet *parquet, const char *folder, const char *key) {
    static const char *const types[] = {
        [CELL_INTEGER] = "integer", [CELL_FLAG] = "flag", [CELL_TEXT] = "text"};
    const struct table *table = parquet->table;
    send_string(parquet, "file");
    send_string(parquet, folder);
    send_string(parquet, key);
    send_number(parquet, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        send_string(parquet, table->columns[i].name);
        send_string(parquet, types[table->columns[i].type]);
    }
    LIST_RESERVE(parquet->columns, table->column_count);
}

struct parquet *parquet_start(const char *python) {
    struct parquet *parquet = heap_zeroed(1, sizeof *parquet);
    parquet_child_start(&parquet->child, python);
    return parquet;
}

void parquet_write(struct parquet *parquet, const char *folder, struct text run,
                   const struct process *process, struct table_source source) {
    char *partition = partition_of(run, source.trace->rank);
    struct words key = table_process_key(process, source.trace);
    source.take_row = take_row;
    source.context = parquet;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        char *path = heap_printf("%s%s%s/%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                                 tables[i]->name, partition);
        parquet->table = tables[i];
        output_make_folder_in(folder, path);
        begin_file(parquet, path, key.text);
        parquet->table->produce(&source);
        send_batch(parquet);
        free(path);
    }
    send_string(parquet, "name");
    parquet_child_await(&parquet->child);
    free(partition);
}

void parquet_stop(struct parquet *parquet) {
    parquet_child_stop(&parquet->child);
    for (size_t i = 0; i < parquet->columns.capacity; i++) {
        free(parquet->columns.items[i].values.items);
        free(parquet->columns.items[i].known_bits.items);
    }
    free(parquet->columns.items);
    free(parquet);
}
