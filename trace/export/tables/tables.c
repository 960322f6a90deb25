#include "trace/export/tables/table_rows.h"

#include "trace/common/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const struct table *const tables[TABLE_COUNT] = {&table_kernels, &table_transfers,   &table_calls,
                                                 &table_ranges,  &table_collectives, &table_steps,
                                                 &table_memory,  &table_sensors,     &table_devices,
                                                 &table_facts,   &table_processes};

// Other tools give a process no id, so it goes by what its file says, wherever that file lies.
struct words table_process_key(const struct process *process, const struct trace *trace) {
    struct words key;
    if (!process->converted) {
        message_key(process->segments->header.process_id, key.text);
        return key;
    }
    const char *path = process->converted->path, *slash = strrchr(path, '/');
    const struct catalog *catalog = &trace->catalog;
    char *facts =
        heap_printf("%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, slash ? slash + 1 : path,
                    process->converted->size_bytes, text_number(catalog_meta(catalog, "pid")).value,
                    trace->rank.value, catalog_wall_ns(catalog, trace->first_ns.value));
    snprintf(key.text, sizeof key.text, "%016" PRIx64, dictionary_hash(text_of(facts)));
    free(facts);
    return key;
}
