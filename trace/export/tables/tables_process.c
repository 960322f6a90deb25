// The tables about a process as a whole: its steps, devices and facts, and how much can be trusted.
#include "trace/analysis/coverage.h"
#include "trace/analysis/steps.h"
#include "trace/export/tables/table_rows.h"

#include <string.h>

#define STEP_COLUMNS(C)                                                \
    C(NUMBER, step, row->number)                                       \
    C(WORD, stage, words_stage(row->stage))                            \
    C(WORD, source, words_step_source(row->source).key)                \
    C(FLAG, traced, row->group == STEPS_TRACED)                        \
    C(FLAG, partly_traced, row->group == STEPS_PARTLY_TRACED)          \
    C(FLAG, slow, row->slow)                                           \
    C(TIME, start_ns, known_if(row->duration_ns.known, row->start_ns)) \
    C(MAYBE, duration_ns, row->duration_ns)                            \
    C(NUMBER, launches, row->launches)                                 \
    C(MAYBE, sync_ns, row->sync_ns)                                    \
    C(MAYBE, kernels, row->kernels)                                    \
    C(MAYBE, kernel_ns, row->kernel_ns)                                \
    C(MAYBE, forward_ns, row->phases.times_ns[STEP_PHASE_FORWARD])     \
    C(MAYBE, backward_ns, row->phases.times_ns[STEP_PHASE_BACKWARD])   \
    C(MAYBE, optimizer_ns, row->phases.times_ns[STEP_PHASE_OPTIMIZER]) \
    C(MAYBE, rest_ns, row->phases.times_ns[STEP_PHASE_REST])           \
    C(MAYBE, peak_bytes, row->peak_bytes)                              \
    C(MAYBE, peak_allocated_bytes, row->peak_allocated_bytes)          \
    C(MAYBE, peak_reserved_bytes, row->peak_reserved_bytes)            \
    C(MAYBE, allocated_bytes, row->allocated_bytes)                    \
    C(MAYBE, host_bytes, row->host_bytes)                              \
    C(MAYBE, allocations, row->allocations)

static void give_step(void *context, const struct step_row *row) {
    const struct table_source *source = context;
    GIVE_ROW(STEP_COLUMNS);
}

static void produce_steps(const struct table_source *source) {
    struct step_times times = {0};
    struct rollups rollups;
    rollups_read(&rollups, source->trace);
    steps_read(&times, source->trace, source->selection, &rollups,
               &(struct step_visitor){give_step, (void *)source, true});
    if (times.rolled_up || times.undivided)
        notes_say(source->notes, source->trace->rank,
                  "Early steps are left only as roll-ups, which `gpushim steps` counts and the "
                  "table does not hold.");
    rollups_free(&rollups);
    steps_free(&times);
}

DEFINE_TABLE(steps, STEP_COLUMNS);

static struct text unless_empty(struct text text) {
    return text.size ? text : (struct text){0};
}

#define DEVICE_COLUMNS(C)                        \
    C(NUMBER, device, device->ordinal)           \
    C(TEXT, name, unless_empty(device->name))    \
    C(TEXT, uuid, unless_empty(device->uuid))    \
    C(NONZERO, total_bytes, device->total_bytes) \
    C(NONZERO, multiprocessors, device->multiprocessors)

static void produce_devices(const struct table_source *source) {
    const struct catalog *catalog = &source->trace->catalog;
    for (size_t i = 0; i < catalog->devices.count; i++) {
        const struct record_device *device = &catalog->devices.items[i];
        GIVE_ROW(DEVICE_COLUMNS);
    }
}

DEFINE_TABLE(devices, DEVICE_COLUMNS);

// A new text, with spaces between the arguments.
static struct text command_of(const struct catalog *catalog) {
    struct text command = catalog_meta(catalog, "command");
    if (!command.data)
        return command;
    command.size -= command.size && !command.data[command.size - 1];
    char *copy = heap_copy(command.data, command.size);
    for (char *at = copy; (at = memchr(at, '\0', command.size - (size_t)(at - copy)));)
        *at = ' ';
    return (struct text){copy, command.size};
}

#define FACT_COLUMNS(C) C(TEXT, name, name) C(TEXT, value, value)

static void give_fact(const struct table_source *source, struct text name, struct text value) {
    GIVE_ROW(FACT_COLUMNS);
}

// The command is among the process's columns, and the start there on the tables' clock.
static void produce_facts(const struct table_source *source) {
    const struct catalog *catalog = &source->trace->catalog;
    for (size_t i = 0; i < catalog->meta_keys.texts.count; i++) {
        struct text name = catalog->meta_keys.texts.items[i];
        if (!text_is(name, "command") && !text_is(name, "start_ns"))
            give_fact(source, name, catalog->meta_values.items[i]);
    }
    notes_on_health(source->notes, source->trace);
    notes_on_windows(source->notes, source->trace, source->selection);
    for (size_t i = 0; i < source->notes->list.count; i++)
        give_fact(source, text_of("note"), source->notes->list.items[i].text);
}

DEFINE_TABLE(facts, FACT_COLUMNS);

#define PROCESS_COLUMNS(C)                                                    \
    C(TEXT, host, catalog_meta(catalog, "host"))                              \
    C(MAYBE, pid, text_number(catalog_meta(catalog, "pid")))                  \
    C(MAYBE, local_rank, text_number(catalog_meta(catalog, "local_rank")))    \
    C(MAYBE, world_size, text_number(catalog_meta(catalog, "world_size")))    \
    C(TEXT, command, command)                                                 \
    C(TIME, start_ns, catalog->start_ns)                                      \
    C(TIME, end_ns, known_if(trace->health.ended, trace->health.end.time_ns)) \
    C(NUMBER, traced_ns, coverage_of(source->selection).windows_ns)           \
    C(FLAG, complete, trace_is_complete(trace))                               \
    C(NUMBER, lost, catalog_lost(catalog))                                    \
    C(FLAG, filtered, selection_narrows(source->selection))                   \
    C(WORD, imported, trace->imported)                                        \
    C(WORD, file, trace->files.items[0])

static void produce_processes(const struct table_source *source) {
    const struct trace *trace = source->trace;
    const struct catalog *catalog = &trace->catalog;
    struct text command = command_of(catalog);
    GIVE_ROW(PROCESS_COLUMNS);
    free((char *)command.data);
}

DEFINE_TABLE(processes, PROCESS_COLUMNS);
