// For the files that define tables. A table is one list of C(TYPE, name, value), which gives both
// its columns and a row's cells, so that the two cannot disagree. Any thread.
#ifndef GPUSHIM_EXPORT_TABLES_TABLE_ROWS_H
#define GPUSHIM_EXPORT_TABLES_TABLE_ROWS_H

#include "trace/analysis/words.h"
#include "trace/export/tables/tables.h"

extern const struct table table_kernels, table_transfers, table_calls, table_ranges,
    table_collectives, table_steps, table_memory, table_sensors, table_devices, table_facts,
    table_processes;

static inline struct maybe cell_fitted(struct maybe number) {
    return known_if(number.known && number.value <= INT64_MAX, number.value);
}

static inline struct maybe cell_unless_zero(uint64_t value) {
    return known_if(value != 0, value);
}

static inline struct maybe cell_wall_ns(const struct table_source *source, struct maybe time_ns) {
    return known_if(time_ns.known, catalog_wall_ns(&source->trace->catalog, time_ns.value));
}

static inline struct text cell_name(const struct table_source *source, uint32_t id) {
    return id ? catalog_name(&source->trace->catalog, id) : (struct text){0};
}

// Null for a value from a later version.
#define CELL_WORD_OF(words, value) ((value) < COUNT_OF(words) ? (words)[value] : NULL)

// NUMBER is always known, and NONZERO unless it is 0. TIME is a struct maybe on the trace's clock.
#define TYPE_OF_NUMBER CELL_INTEGER
#define TYPE_OF_NONZERO CELL_INTEGER
#define TYPE_OF_MAYBE CELL_INTEGER
#define TYPE_OF_TIME CELL_INTEGER
#define TYPE_OF_FLAG CELL_FLAG
#define TYPE_OF_TEXT CELL_TEXT
#define TYPE_OF_WORD CELL_TEXT
#define TYPE_OF_NAME CELL_TEXT

#define CELL_OF_NUMBER(value) .number = cell_fitted(known(value))
#define CELL_OF_NONZERO(value) .number = cell_fitted(cell_unless_zero(value))
#define CELL_OF_MAYBE(value) .number = cell_fitted(value)
#define CELL_OF_TIME(value) .number = cell_fitted(cell_wall_ns(source, value))
#define CELL_OF_FLAG(value) .number = known((value) != 0)
#define CELL_OF_TEXT(value) .text = (value)
#define CELL_OF_WORD(value) .text = text_of(value)
#define CELL_OF_NAME(value) .text = cell_name(source, value)

#define TABLE_COLUMN(type, name, value) {#name, TYPE_OF_##type},
#define TABLE_CELL(type, name, value) {CELL_OF_##type(value)},

// Where `source` and what the values use are in scope.
#define GIVE_ROW(COLUMNS) \
    source->take_row(source->context, (const union cell[]){COLUMNS(TABLE_CELL)})

#define DEFINE_TABLE(name, COLUMNS)                                                     \
    static const struct table_column name##_columns[] = {COLUMNS(TABLE_COLUMN)};        \
    const struct table table_##name = {#name, name##_columns, COUNT_OF(name##_columns), \
                                       produce_##name}

#endif
