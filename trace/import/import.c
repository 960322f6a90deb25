#include "trace/import/import.h"

#include "trace/import/chrome/chrome.h"
#include "trace/import/import_file.h"
#include "trace/import/nsight_report.h"
#include "trace/import/sink/sink_state.h"
#include "trace/import/sqlite/tables.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { PROCESSES_LIMIT = 1 << 14 };

struct import {
    const char *path, *format;
    struct sorter_pool pool;
    struct idmap keys;
    LIST(struct sink *) sinks;
    bool cut, crowded;
    struct import_outcome outcome;
};

static const struct import_format *const formats[] = {
    &nsight_report_format,
    &tables_format,
    &chrome_format,
};

struct sink *import_sink(struct import *import, uint64_t key) {
    if (import->sinks.count == PROCESSES_LIMIT && idmap_find(&import->keys, key) == IDMAP_ABSENT) {
        import->crowded = true;
        return import->sinks.items[0];
    }
    size_t index = idmap_add(&import->keys, key);
    if (index == import->sinks.count)
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
        *LIST_ADD(import->sinks) = sink_new(&import->pool);
    return import->sinks.items[index];
}

const char *import_path(const struct import *import) {
    return import->path;
}

struct sorter *import_sorter(struct import *import) {
    return sorter_new(&import->pool);
}

void import_call(struct import *import, const char *format) {
    import->format = format;
}

void import_mark_cut(struct import *import) {
    import->cut = true;
}

static void set_problem(struct import *import, bool stray, const char *format, va_list arguments) {
    char problem[4096];
    vsnprintf(problem, sizeof problem, format, arguments);
    free(import->outcome.problem);
    import->outcome = (struct import_outcome){heap_printf("%s", problem), stray};
}

bool import_refuse(struct import *import, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_problem(import, false, format, arguments);
    va_end(arguments);
    return false;
}

bool import_disown(struct import *import, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_problem(import, true, format, arguments);
    va_end(arguments);
    return false;
}

static bool read_by_content(struct import *import, struct input *input) {
    struct text head = input_head(input);
    if (!head.size)
        return input_is_cut(input) ? import_refuse(import, "it is cut short before its first byte")
                                   : import_disown(import, "it is empty");
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises(head))
            return formats[i]->read(import, input);
    return import_disown(import,
                         "it is not a gpushim trace (which must be unpacked, and copied without "
                         "text conversion), nor Chrome or torch.profiler JSON, an rpd file or a "
                         "SQLite export of Nsight Systems");
}

// Damaged packing explains whatever the format made of the bytes.
static void read_file(struct import *import) {
    struct input *input = input_open(import->path);
    if (!input) {
        import_refuse(import, "%s", strerror(errno));
        return;
    }
    read_by_content(import, input);
    if (input_problem(input))
        import_refuse(import, "%s", input_problem(input));
    else if (import->crowded)
        import_refuse(import, "it holds over %d processes, which is the limit", PROCESSES_LIMIT);
    import->cut |= input_is_cut(input);
    input_close(input);
}

static void convert(struct import *import, struct sink *sink, struct run *run,
                    struct scratch *store) {
    uint64_t from = store->size_bytes;
    sink_finish(sink, store, import->cut);
    *LIST_ADD(run->converted) = (struct converted){.path = heap_printf("%s", import->path),
                                                   .format = import->format,
                                                   .fd = store->fd,
                                                   .from = from,
                                                   .to = store->size_bytes};
}

struct import_outcome import_file(struct run *run, struct scratch *store, const char *path) {
    struct import import = {.path = path, .format = "another tool's"};
    read_file(&import);
    if (!import.sinks.count)
        import_sink(&import, 0);
    for (size_t i = 0; i < import.sinks.count; i++) {
        if (!import.outcome.problem)
            convert(&import, import.sinks.items[i], run, store);
        sink_free(import.sinks.items[i]);
    }
    free(import.sinks.items);
    idmap_free(&import.keys);
    sorter_pool_free(&import.pool);
    return import.outcome;
}
