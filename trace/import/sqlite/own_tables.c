// What `export -f sqlite` wrote: each process's GPU work, calls, ranges, traced steps and devices.
// Texts are ids in gpushim_texts, and so is the process that each row belongs to.
#include "trace/common/step_event.h"
#include "trace/import/sqlite/tables.h"

// In the order of their enums, from 0.
static const char *const scopes[] = {"nvtx",     "label",  "operator",
                                     "autograd", "module", "module_backward"};
static const char *const directions[] = {"(Unknown)", "HtoD", "DtoH",  "DtoD",
                                         "HtoH",      "PtoP", "Memset"};
static const char *const stages[] = {
    [STAGE_PREFILL] = "prefill", [STAGE_DECODE] = "decode", [STAGE_UNKNOWN] = "unknown"};

struct row {
    struct tables *tables;
    struct table *table;
    struct owner *owner;
};

static uint32_t name_in(const struct row *row, const char *column) {
    return table_has_number(row->table, column)
               ? tables_string(row->tables, row->owner, table_number(row->table, column)).name
               : 0;
}

static struct text text_in(const struct row *row, const char *column) {
    uint32_t name = name_in(row, column);
    return name ? sink_text(row->owner->sink, name) : text_of("");
}

static uint64_t number_in(const struct row *row, const char *column, uint64_t most) {
    return table_amount(row->table, column, most);
}

// A row without it gets a time that the sink leaves out.
static uint64_t time_in(const struct row *row, const char *column) {
    return table_has_number(row->table, column) ? (uint64_t)table_number(row->table, column)
                                                : SINK_TIME_LIMIT_NS;
}

// The last of the words that the column's text holds, or 0.
static uint8_t choice_in(const struct row *row, const char *column, const char *const *words,
                         size_t count) {
    struct text text = text_in(row, column);
    while (--count && !(words[count] && text_holds(text, words[count])))
        continue;
    return (uint8_t)count;
}

static void add_process(const struct row *row) {
    static const char *const numbers[] = {"rank", "pid", "world_size", "local_rank"};
    static const char *const texts[] = {"host", "command"};
    struct sink *sink = row->owner->sink;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (table_has_number(row->table, numbers[i]))
            sink_meta_number(sink, numbers[i], number_in(row, numbers[i], INT64_MAX));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (name_in(row, texts[i]))
            sink_meta(sink, texts[i], text_in(row, texts[i]));
    if (!number_in(row, "complete", 1))
        sink_cut(sink);
    if (number_in(row, "filtered", 1))
        sink_note(sink, "The export was filtered, so it may hold only part of its windows.");
    sink_note(sink, "Only GPU work, calls, ranges and traced steps are read from these tables, and "
                    "as one window.");
}

static void add_device(const struct row *row) {
    struct record_device device = {.ordinal = (uint32_t)number_in(row, "device", DEVICE_ALL - 1),
                                   .name = text_in(row, "name"),
                                   .total_bytes = number_in(row, "total_bytes", INT64_MAX),
                                   .multiprocessors =
                                       (uint32_t)number_in(row, "multiprocessors", UINT32_MAX)};
    sink_add(row->owner->sink, RECORD_DEVICE, &device);
}

// Work with no time stands at its call, or else at the work before it.
static struct record_kernel work_in(const struct row *row) {
    bool timed = table_has_number(row->table, "start_ns") &&
                 table_has_number(row->table, "duration_ns") &&
                 table_number(row->table, "duration_ns") >= 0;
    uint64_t start_ns = time_in(row, timed ? "start_ns" : "call_ns");
    if (start_ns == SINK_TIME_LIMIT_NS && row->owner->last_ns)
        start_ns = row->owner->last_ns;
    return (struct record_kernel){.start_ns = row->owner->last_ns = start_ns,
                                  .duration_ns = number_in(row, "duration_ns", INT64_MAX),
                                  .correlation = number_in(row, "correlation", INT64_MAX),
                                  .stream = (uint32_t)number_in(row, "stream", UINT32_MAX),
                                  .graph = (uint32_t)number_in(row, "graph", UINT32_MAX),
                                  .device = (uint16_t)number_in(row, "device", DEVICE_ALL - 1),
                                  .flags = timed ? 0 : GPU_UNTIMED};
}

static void add_kernel(const struct row *row) {
    struct record_kernel kernel = work_in(row);
    kernel.name = name_in(row, "mangled");
    kernel.grid_x = (uint32_t)number_in(row, "grid_x", UINT32_MAX);
    kernel.grid_y = (uint32_t)number_in(row, "grid_y", UINT32_MAX);
    kernel.grid_z = (uint32_t)number_in(row, "grid_z", UINT32_MAX);
    kernel.block_x = (uint16_t)number_in(row, "block_x", UINT16_MAX);
    kernel.block_y = (uint16_t)number_in(row, "block_y", UINT16_MAX);
    kernel.block_z = (uint16_t)number_in(row, "block_z", UINT16_MAX);
    kernel.registers = (uint16_t)number_in(row, "registers", UINT16_MAX);
    kernel.shared_bytes = (uint32_t)number_in(row, "shared_bytes", UINT32_MAX);
    sink_add(row->owner->sink, RECORD_KERNEL, &kernel);
}

static void add_transfer(const struct row *row) {
    struct record_transfer transfer = tables_transfer_of(work_in(row));
    struct text name = text_in(row, "name");
    transfer.bytes = number_in(row, "bytes", INT64_MAX);
    transfer.direction = choice_in(row, "name", directions, COUNT_OF(directions));
    transfer.flags |= text_holds(name, "Pageable") ? GPU_PAGEABLE : 0;
    transfer.flags |= text_holds(name, "Host") ? GPU_PINNING_UNKNOWN : 0;
    sink_add(row->owner->sink, RECORD_TRANSFER, &transfer);
}

static void add_call(const struct row *row) {
    struct known_string api =
        tables_string(row->tables, row->owner, table_number(row->table, "name"));
    struct record_call call = {.start_ns = time_in(row, "start_ns"),
                               .duration_ns = number_in(row, "duration_ns", INT64_MAX),
                               .correlation = number_in(row, "correlation", INT64_MAX),
                               .amount = number_in(row, "bytes", INT64_MAX),
                               .thread = (uint32_t)number_in(row, "thread", UINT32_MAX),
                               .api = api.name,
                               .status = (uint16_t)number_in(row, "status", UINT16_MAX),
                               .category = api.call.category,
                               .flags = api.call.flags};
    call.flags |= number_in(row, "captured", 1) ? CALL_CAPTURED : 0;
    call.flags |= table_has_number(row->table, "duration_ns") ? 0 : CALL_UNTIMED;
    sink_add(row->owner->sink, RECORD_CALL, &call);
}

static void add_range(const struct row *row) {
    struct record_range range = {.start_ns = time_in(row, "start_ns"),
                                 .duration_ns = number_in(row, "duration_ns", INT64_MAX),
                                 .thread = (uint32_t)number_in(row, "thread", UINT32_MAX),
                                 .domain = name_in(row, "domain"),
                                 .name = name_in(row, "name"),
                                 .shape = table_has_number(row->table, "duration_ns") ? RANGE_PUSHED
                                                                                      : RANGE_MARK,
                                 .flags = number_in(row, "unclosed", 1) ? RANGE_UNCLOSED : 0,
                                 .scope = choice_in(row, "kind", scopes, COUNT_OF(scopes)),
                                 .detail = name_in(row, "detail"),
                                 .sequence = number_in(row, "sequence", INT64_MAX)};
    sink_add(row->owner->sink, RECORD_RANGE, &range);
}

static void add_step(const struct row *row) {
    struct record_step step = {.start_ns = time_in(row, "start_ns"),
                               .duration_ns = number_in(row, "duration_ns", INT64_MAX),
                               .number = number_in(row, "step", INT64_MAX),
                               .stage = choice_in(row, "stage", stages, COUNT_OF(stages))};
    if (number_in(row, "traced", 1))
        sink_add(row->owner->sink, RECORD_STEP, &step);
}

#define WORK "process! start_ns! duration_ns! call_ns correlation device stream graph "

void own_tables_read(struct tables *tables) {
    static const struct {
        const char *name, *columns;
        void (*add)(const struct row *row);
    } parts[] = {
        {"gpushim_processes",
         "process! rank pid world_size local_rank host command complete! filtered", add_process},
        {"gpushim_devices", "process! device! name total_bytes multiprocessors", add_device},
        {"gpushim_kernels",
         WORK "mangled! grid_x grid_y grid_z block_x block_y block_z registers shared_bytes",
         add_kernel},
        {"gpushim_transfers", WORK "name! bytes", add_transfer},
        {"gpushim_calls",
         "process! name! start_ns! duration_ns! correlation thread bytes status captured",
         add_call},
        {"gpushim_ranges",
         "process! name! start_ns! duration_ns! kind thread domain detail sequence unclosed",
         add_range},
        {"gpushim_steps", "process! step! start_ns! duration_ns! traced! stage", add_step},
    };
    tables->strings = table_open(tables->database, "gpushim_texts", "id! text!");
    tables->string_column = "text";
    tables->has_ranks = true;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct row row = {tables, table_open(tables->database, parts[i].name, parts[i].columns),
                          NULL};
        while (table_next(row.table))
            if ((row.owner = tables_owner(tables, number_in(&row, "process", INT64_MAX))))
                parts[i].add(&row);
    }
}
