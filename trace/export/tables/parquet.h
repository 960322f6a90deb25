// The tables of tables.h as Parquet files, FOLDER/TABLE/run=RUN/rank=RANK/PROCESS.parquet. Apache
// Arrow writes them: parquet_writer.py runs in a child, and is fed columns. Main thread.
#ifndef GPUSHIM_EXPORT_TABLES_PARQUET_H
#define GPUSHIM_EXPORT_TABLES_PARQUET_H

#include "trace/export/tables/tables.h"

struct parquet;

// It fails, saying what to install, unless that Python has pyarrow.
struct parquet *parquet_start(const char *python);

// The files get their names once all of them are whole, and replace those of an earlier export of
// the process. The source's `take_row` is not used.
void parquet_write(struct parquet *parquet, const char *folder, struct text run,
                   const struct process *process, struct table_source source);
void parquet_stop(struct parquet *parquet);

#endif
