#include "trace/import/sqlite/tables.h"

#include "trace/model/pairs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { OWNER_LIMIT = 4096 };

struct owner *tables_owner(struct tables *tables, uint64_t key) {
    size_t index = idmap_find(&tables->owner_keys, key);
    if (index != IDMAP_ABSENT)
        return &tables->owners.items[index];
    if (tables->has_work) {
        if (tables->left_out.keys.count < OWNER_LIMIT)
            idmap_add(&tables->left_out, key);
        return NULL;
    }
    if (tables->owners.count == OWNER_LIMIT) {
        database_refuse(tables->database, "it has over %d processes, which is the limit",
                        OWNER_LIMIT);
        return NULL;
    }
    struct owner *owner = LIST_ADD(tables->owners);
    owner->sink = import_sink(tables->import, key);
    idmap_add(&tables->owner_keys, key);
    return owner;
}

void tables_end_work(struct tables *tables) {
    tables->has_work = tables->owners.count > 0;
}

struct known_string tables_string(struct tables *tables, struct owner *owner, int64_t id) {
    size_t index = idmap_add(&owner->string_ids, (uint64_t)id);
    if (index < owner->strings.count)
        return owner->strings.items[index];
    char missing[48];
    snprintf(missing, sizeof missing, "(missing name %" PRId64 ")", id);
    bool found = table_find(tables->strings, id);
    struct text text =
        found ? table_text(tables->strings, tables->string_column) : text_of(missing);
    return *LIST_ADD(owner->strings) = (struct known_string){
               sink_name(owner->sink, text), sink_name(owner->sink, api_call_name(text)),
               api_call_of(text), !found};
}

static bool is_time(struct table *table, const char *column, int64_t *time_ns) {
    *time_ns = table_number(table, column);
    return (*time_ns || table_has_number(table, column)) && *time_ns > -SINK_TIME_LIMIT_NS &&
           *time_ns < SINK_TIME_LIMIT_NS;
}

static struct row_times times_of(struct table *table) {
    int64_t start_ns, end_ns;
    if (!is_time(table, "start", &start_ns) || !is_time(table, "end", &end_ns))
        return (struct row_times){SINK_TIME_LIMIT_NS, 0, GPU_UNTIMED};
    if (end_ns < start_ns)
        return (struct row_times){(uint64_t)start_ns, 0, end_ns ? GPU_REVERSED : GPU_UNTIMED};
    return (struct row_times){(uint64_t)start_ns, (uint64_t)(end_ns - start_ns), 0};
}

struct row_times tables_host_times(struct table *table) {
    struct row_times times = times_of(table);
    return times.flags ? (struct row_times){.start_ns = SINK_TIME_LIMIT_NS} : times;
}

// A start of 0 is no timing, and would stretch the trace back to when its clock began.
struct row_times tables_gpu_times(struct table *table, struct owner *owner) {
    struct row_times times = times_of(table);
    if (!times.start_ns && (owner->last_ns || !times.duration_ns))
        return (struct row_times){owner->last_ns ? owner->last_ns : SINK_TIME_LIMIT_NS, 0,
                                  GPU_UNTIMED};
    if (!times.flags) {
        owner->last_ns = times.start_ns;
        if ((int64_t)(times.start_ns + times.duration_ns) > (int64_t)owner->end_ns)
            owner->end_ns = times.start_ns + times.duration_ns;
    } else if (owner->last_ns) {
        times.start_ns = owner->last_ns;
    }
    return times;
}

struct record_transfer tables_transfer_of(struct record_kernel work) {
    return (struct record_transfer){.start_ns = work.start_ns,
                                    .duration_ns = work.duration_ns,
                                    .correlation = work.correlation,
                                    .stream = work.stream,
                                    .graph = work.graph,
                                    .device = work.device,
                                    .flags = work.flags};
}

// Neither tool's format says which rank a process had. Launchers start them in order.
static void number_ranks(struct tables *tables) {
    pair_list order = {0}, scratch = {0};
    for (size_t i = 0; i < tables->owners.count; i++)
        *LIST_ADD(order) = (struct pair){tables->owner_keys.keys.items[i], i};
    pairs_sort(&order, &scratch);
    for (size_t rank = 0; rank < order.count; rank++) {
        struct sink *sink = tables->owners.items[order.items[rank].value].sink;
        if (order.count > 1) {
            sink_meta_number(sink, "rank", rank);
            sink_note(sink, "The file gives no ranks, so they go by the order of the process ids.");
        }
        if (tables->left_out.keys.count)
            sink_note(sink, "Processes that gave the GPU no work are left out: %zu.",
                      tables->left_out.keys.count);
    }
    free(order.items);
    free(scratch.items);
}

static void free_tables(struct tables *tables) {
    for (size_t i = 0; i < tables->owners.count; i++) {
        idmap_free(&tables->owners.items[i].string_ids);
        idmap_free(&tables->owners.items[i].devices);
        free(tables->owners.items[i].strings.items);
    }
    free(tables->owners.items);
    idmap_free(&tables->owner_keys);
    idmap_free(&tables->left_out);
}

// Each is told by a table that only it has.
static const struct dialect {
    const char *table, *name;
    void (*read)(struct tables *tables); // NULL for one that is not read
} dialects[] = {
    {"gpushim_texts", "gpushim tables", own_tables_read},
    {"rocpd_op", "rpd", rpd_read},
    {"StringIds", "Nsight Systems", nsight_read},
    {"rocpd_kernel_dispatch", "rocprofv3", NULL},
    {"StringTable", "nvprof", NULL},
};

static void read_dialect(struct tables *tables, const struct dialect *dialect) {
    if (!dialect->read) {
        database_refuse(tables->database,
                        "it is %s's database; those of rpd and Nsight Systems can be read",
                        dialect->name);
        return;
    }
    import_call(tables->import, dialect->name);
    dialect->read(tables);
    if (!tables->owners.count && database_is_damaged(tables->database))
        database_refuse(tables->database, "it is cut or damaged before its first event");
    if (!tables->owners.count)
        tables_owner(tables, 0);
    if (!tables->has_ranks)
        number_ranks(tables);
}

static bool read_file(struct import *import, struct input *input) {
    int fd = input_whole(input);
    if (input_problem(input))
        return import_refuse(import, "%s", input_problem(input));
    struct tables tables = {.import = import, .database = database_open(import, fd)};
    const struct dialect *dialect = dialects, *end = dialects + COUNT_OF(dialects);
    while (dialect < end && !database_has(tables.database, dialect->table))
        dialect++;
    if (dialect < end)
        read_dialect(&tables, dialect);
    free_tables(&tables);
    return database_close(tables.database) &&
           (dialect < end ||
            import_disown(import,
                          "it is an SQLite database, but not of gpushim, rpd or Nsight Systems"));
}

static bool recognises(struct text head) {
    static const char magic[] = "SQLite format 3";
    return head.size >= sizeof magic && memcmp(head.data, magic, sizeof magic) == 0;
}

const struct import_format tables_format = {recognises, read_file};
