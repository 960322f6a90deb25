// The tables that have a row for each record of one kind: ranges, collectives, memory and sensors.
#include "trace/analysis/ranks/exchanges.h"
#include "trace/export/tables/table_rows.h"
#include "trace/model/cursor.h"

#include <inttypes.h>
#include <stdio.h>

typedef void record_giver(const struct table_source *source, const union record *record,
                          bool timed);

static void scan_rows(const struct table_source *source, uint64_t kind, record_giver *give) {
    struct cursor cursor;
    cursor_open(&cursor, source->trace, kind, source->selection);
    while (cursor_next(&cursor)) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            union record record;
            batch_record(&cursor.batch, cursor.picks.items[i].row, &record);
            give(source, &record, cursor.picks.items[i].timing == TIMING_GOOD);
        }
    }
    cursor_close(&cursor);
}

static const char *const scopes[] = {
    [SCOPE_NVTX] = "nvtx",         [SCOPE_LABEL] = "label",
    [SCOPE_OPERATOR] = "operator", [SCOPE_AUTOGRAD] = "autograd",
    [SCOPE_MODULE] = "module",     [SCOPE_MODULE_BACKWARD] = "module_backward"};

#define RANGE_COLUMNS(C)                                                                     \
    C(TEXT, name, range->name ? cell_name(source, range->name) : range->text)                \
    C(WORD, kind, CELL_WORD_OF(scopes, range->scope))                                        \
    C(TIME, start_ns, known_if(timed, range->start_ns))                                      \
    C(MAYBE, duration_ns, known_if(timed && range->shape != RANGE_MARK, range->duration_ns)) \
    C(NUMBER, thread, range->thread)                                                         \
    C(NAME, domain, range->domain)                                                           \
    C(NAME, detail, range->detail)                                                           \
    C(NONZERO, sequence, range->sequence)                                                    \
    C(FLAG, unclosed, range->flags &RANGE_UNCLOSED)

static void give_range(const struct table_source *source, const union record *record, bool timed) {
    const struct record_range *range = &record->range;
    GIVE_ROW(RANGE_COLUMNS);
}

static void produce_ranges(const struct table_source *source) {
    scan_rows(source, KIND(RANGE), give_range);
}

DEFINE_TABLE(ranges, RANGE_COLUMNS);

#define COLLECTIVE_COLUMNS(C)                                 \
    C(WORD, operation, operation_call_word(call->operation))  \
    C(TIME, start_ns, known_if(timed, call->start_ns))        \
    C(MAYBE, duration_ns, known_if(timed, call->duration_ns)) \
    C(NONZERO, correlation, call->correlation)                \
    C(NUMBER, thread, call->thread)                           \
    C(NONZERO, bytes, call->bytes)                            \
    C(NAME, type, call->type)                                 \
    C(WORD, communicator, group.identity ? identity : NULL)   \
    C(NONZERO, sequence, call->sequence)                      \
    C(NONZERO, size, group.size)                              \
    C(MAYBE, member, known_if(group.size, group.rank))        \
    C(MAYBE, peer, known_if(call->peer, call->peer - 1))      \
    C(FLAG, grouped, call->flags &COLLECTIVE_GROUPED)         \
    C(FLAG, captured, call->flags &COLLECTIVE_CAPTURED)       \
    C(FLAG, failed, call->flags &COLLECTIVE_FAILED)

static void give_collective(const struct table_source *source, const union record *record,
                            bool timed) {
    const struct record_collective *call = &record->collective;
    const struct record_communicator *found =
        catalog_communicator(&source->trace->catalog, call->communicator);
    struct record_communicator group = found ? *found : (struct record_communicator){0};
    char identity[24];
    snprintf(identity, sizeof identity, "%016" PRIx64, group.identity);
    GIVE_ROW(COLLECTIVE_COLUMNS);
}

static void produce_collectives(const struct table_source *source) {
    scan_rows(source, KIND(COLLECTIVE), give_collective);
}

DEFINE_TABLE(collectives, COLLECTIVE_COLUMNS);

static const char *place_of(unsigned device) {
    return device == DEVICE_HOST ? "host" : device == DEVICE_ALL ? "all_gpus" : "gpu";
}

#define MEMORY_COLUMNS(C)                                                                   \
    C(TIME, time_ns, known_if(timed, sample->time_ns))                                      \
    C(WORD, place, place_of(sample->device))                                                \
    C(MAYBE, device, known_if(sample->device < DEVICE_ALL, sample->device))                 \
    C(MAYBE, cuda_bytes, known_if(has_ledger, sample->live_bytes))                          \
    C(MAYBE, peak_cuda_bytes, known_if(has_ledger, sample->peak_bytes))                     \
    C(MAYBE, allocated_bytes, known_if(has_framework, sample->allocated_bytes))             \
    C(MAYBE, peak_allocated_bytes, known_if(has_framework, sample->peak_allocated_bytes))   \
    C(MAYBE, reserved_bytes, known_if(sample->peak_reserved_bytes, sample->reserved_bytes)) \
    C(NONZERO, peak_reserved_bytes, sample->peak_reserved_bytes)                            \
    C(NONZERO, process_bytes, sample->process_bytes)                                        \
    C(NONZERO, used_bytes, sample->used_bytes)

static void give_memory(const struct table_source *source, const union record *record, bool timed) {
    const struct record_memory *sample = &record->memory;
    bool has_ledger = trace_has_ledger(source->trace);
    bool has_framework = sample->peak_allocated_bytes || sample->peak_reserved_bytes;
    GIVE_ROW(MEMORY_COLUMNS);
}

static void produce_memory(const struct table_source *source) {
    scan_rows(source, KIND(MEMORY), give_memory);
}

DEFINE_TABLE(memory, MEMORY_COLUMNS);

#define SENSOR_COLUMNS(C)                                  \
    C(TIME, time_ns, known_if(timed, sensor->time_ns))     \
    C(NUMBER, device, sensor->device)                      \
    C(NONZERO, clock_mhz, sensor->clock_mhz)               \
    C(NONZERO, max_clock_mhz, sensor->max_clock_mhz)       \
    C(NONZERO, memory_clock_mhz, sensor->memory_clock_mhz) \
    C(NONZERO, power_mw, sensor->power_mw)                 \
    C(NONZERO, power_limit_mw, sensor->power_limit_mw)     \
    C(NONZERO, temperature_c, sensor->temperature_c)       \
    C(MAYBE, throttles, known_if(sensor->flags &SENSOR_THROTTLES_KNOWN, sensor->throttles))

static void give_sensor(const struct table_source *source, const union record *record, bool timed) {
    const struct record_sensor *sensor = &record->sensor;
    GIVE_ROW(SENSOR_COLUMNS);
}

static void produce_sensors(const struct table_source *source) {
    scan_rows(source, KIND(SENSOR), give_sensor);
}

DEFINE_TABLE(sensors, SENSOR_COLUMNS);
