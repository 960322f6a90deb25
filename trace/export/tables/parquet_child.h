// The Python process that runs parquet_writer.py. Whatever goes wrong in it ends the command, with
// its reason. Main thread.
#ifndef GPUSHIM_EXPORT_TABLES_PARQUET_CHILD_H
#define GPUSHIM_EXPORT_TABLES_PARQUET_CHILD_H

#include <stddef.h>
#include <sys/types.h>

struct parquet_child {
    const char *python;
    pid_t pid;
    int fd;
};

// Returns once it has loaded pyarrow.
void parquet_child_start(struct parquet_child *child, const char *python);
void parquet_child_send(struct parquet_child *child, const void *data, size_t size_bytes);

// Until it says that it has done what was asked.
void parquet_child_await(struct parquet_child *child);
void parquet_child_stop(struct parquet_child *child);

#endif
