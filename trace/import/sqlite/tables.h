// What the readers of SQLite traces share: the processes of one file, their names and their times.
// Main thread.
#ifndef GPUSHIM_IMPORT_SQLITE_TABLES_H
#define GPUSHIM_IMPORT_SQLITE_TABLES_H

#include "trace/import/api_calls.h"
#include "trace/import/sqlite/database.h"
#include "trace/model/idmap.h"

extern const struct import_format tables_format;

// A row of the file's table of strings, as one process has it.
struct known_string {
    uint32_t name, api; // the latter without its version
    struct api_call call;
    bool missing;
};

struct owner {
    struct sink *sink;
    struct idmap string_ids;
    LIST(struct known_string) strings;
    struct idmap devices;
    uint64_t last_ns,
        end_ns; // where its latest piece of GPU work started, and where all of it ends
};

struct tables {
    struct import *import;
    struct database *database;
    struct table *strings; // has `string_column`, by id
    const char *string_column;
    struct idmap owner_keys; // ranks go by their order
    LIST(struct owner) owners;
    bool has_ranks; // the file gives them
    bool has_work;  // once set, no more processes are made
    struct idmap left_out;
};

// NULL for one that gave the GPU no work although others did, so GPU work must be read first. It
// stays in place until the next call.
struct owner *tables_owner(struct tables *tables, uint64_t key);
void tables_end_work(struct tables *tables);

// A string that the file lacks gets a name that says so.
struct known_string tables_string(struct tables *tables, struct owner *owner, int64_t id);

// From a row's `start` and `end`. A row without them gets times that the sink leaves out.
struct row_times {
    uint64_t start_ns, duration_ns;
    uint8_t flags; // of GPU work
};
struct row_times tables_host_times(struct table *table);
struct row_times tables_gpu_times(struct table *table, struct owner *owner);

// What all GPU work has.
struct record_transfer tables_transfer_of(struct record_kernel work);

void own_tables_read(struct tables *tables);
void nsight_read(struct tables *tables);
void rpd_read(struct tables *tables);

#endif
