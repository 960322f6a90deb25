// An rpd file knows no ranks, and tells GPUs apart only by number. So each process is written as a
// node of a merged file: its pid and its GPUs' numbers start at a multiple of the strides.
#include "trace/analysis/words.h"
#include "trace/export/each_process.h"
#include "trace/export/tables/databases.h"
#include "trace/export/tables/sql.h"
#include "trace/model/demangle.h"
#include "trace/model/merge.h"

#include <inttypes.h>

enum { PID_STRIDE = 10000000, GPU_STRIDE = 1000, KIND_DEFAULT = 4 };

#define ID "id INTEGER NOT NULL PRIMARY KEY"
#define API_ID "api_ptr_id INTEGER NOT NULL PRIMARY KEY"
#define NUMBER(name) ", " #name " INTEGER NOT NULL"
#define WORD(name) ", " #name " TEXT NOT NULL"
#define STRING_OF(id) "(SELECT string FROM rocpd_string WHERE rocpd_string.id = " #id ")"
#define LINKED(table) \
    " FROM rocpd_api_ops l JOIN rocpd_op o ON o.id = op_id JOIN " #table " ON api_ptr_id = api_id"
#define OP_COLUMNS "o.id, gpuId, queueId, sequenceId, o.start, o.end, o.end - o.start AS duration"
#define COPY_COLUMNS \
    "stream, size, width, height, kind, dst, src, dstDevice, srcDevice, sync, pinned"

// clang-format off
static const char *const schema[] = {
    "CREATE TABLE rocpd_metadata (" ID WORD(tag) WORD(value) ")",
    "CREATE TABLE rocpd_string (" ID WORD(string) ")",
    "CREATE TABLE rocpd_ustring (" ID WORD(string) ")",
    "CREATE TABLE rocpd_api (" ID NUMBER(pid) NUMBER(tid) NUMBER(start) NUMBER(end)
        NUMBER(apiName_id) NUMBER(category_id) NUMBER(domain_id) NUMBER(args_id) ")",
    "CREATE TABLE rocpd_op (" ID NUMBER(gpuId) NUMBER(queueId) NUMBER(sequenceId) NUMBER(start)
        NUMBER(end) NUMBER(description_id) NUMBER(opType_id) ")",
    "CREATE TABLE rocpd_api_ops (" ID NUMBER(api_id) NUMBER(op_id) ")",
    "CREATE TABLE rocpd_kernelapi (" API_ID WORD(stream) NUMBER(gridX) NUMBER(gridY) NUMBER(gridZ)
        NUMBER(workgroupX) NUMBER(workgroupY) NUMBER(workgroupZ) NUMBER(groupSegmentSize)
        NUMBER(privateSegmentSize) NUMBER(kernelName_id) ")",
    "CREATE TABLE rocpd_copyapi (" API_ID WORD(stream) NUMBER(size) NUMBER(width) NUMBER(height)
        NUMBER(kind) WORD(dst) WORD(src) NUMBER(dstDevice) NUMBER(srcDevice) NUMBER(sync)
        NUMBER(pinned) ")",
    "CREATE TABLE rocpd_monitor (" ID WORD(deviceType) NUMBER(deviceId) WORD(monitorType)
        NUMBER(start) NUMBER(end) WORD(value) ")",
    "CREATE TABLE rocpd_counter (" ID ", value REAL NOT NULL" NUMBER(op_id) NUMBER(name_id) ")",
    "CREATE TABLE rocpd_stackframe (" ID NUMBER(api_ptr_id) NUMBER(depth) NUMBER(name_id) ")",
    "CREATE TABLE gpushim_op (" ID NUMBER(flags) NUMBER(direction) NUMBER(bytes) ")",

    "CREATE VIEW api AS SELECT id, pid, tid, start, end, " STRING_OF(domain_id) " AS domain, "
        STRING_OF(category_id) " AS category, " STRING_OF(apiName_id) " AS apiName, "
        "(SELECT string FROM rocpd_ustring u WHERE u.id = args_id) AS args FROM rocpd_api",
    "CREATE VIEW op AS SELECT id, gpuId, queueId, sequenceId, start, end, "
        STRING_OF(description_id) " AS description, " STRING_OF(opType_id) " AS opType "
        "FROM rocpd_op",
    "CREATE VIEW top AS SELECT coalesce(nullif(description, ''), opType) AS Name, "
        "count(*) AS TotalCalls, sum(end - start) / 1000 AS TotalDuration_us, "
        "avg(end - start) / 1000 AS Ave_us, "
        "100 * total(end - start) / (SELECT total(end - start) FROM rocpd_op) AS Percentage "
        "FROM op GROUP BY 1 ORDER BY sum(end - start) DESC",
    "CREATE VIEW busy AS SELECT gpuId, sum(end - start) AS GpuTime, WallTime, "
        "total(end - start) / WallTime AS Busy "
        "FROM rocpd_op, (SELECT max(end) - min(start) AS WallTime FROM rocpd_op) GROUP BY gpuId",
    "CREATE VIEW kernel AS SELECT " OP_COLUMNS ", stream, gridX, gridY, gridZ, workgroupX, "
        "workgroupY, workgroupZ, groupSegmentSize, privateSegmentSize, "
        STRING_OF(kernelName_id) " AS kernelName" LINKED(rocpd_kernelapi),
    "CREATE VIEW copy AS SELECT id, pid, tid, start, end, apiName, " COPY_COLUMNS
        " FROM rocpd_copyapi JOIN api ON id = api_ptr_id",
    "CREATE VIEW copyop AS SELECT " OP_COLUMNS ", " COPY_COLUMNS ", apiName"
        LINKED(rocpd_copyapi) " JOIN api ON api.id = api_id",
};
// clang-format on

struct writer {
    struct sql sql;
    struct sql_texts strings, labels;
    sqlite3_stmt *metadata, *api, *op, *link, *launch, *copy, *more;
    uint64_t apis, ops;
    uint64_t empty, empty_label;

    // Of the current process.
    struct exported *process;
    uint64_t pid, untimed;
    LIST(uint64_t) names; // a kernel's string, by the catalog's index
    uint64_t calls_ns;    // GPU work comes just after the calls that start when its own does
    pair_list calls;      // their correlation ids, and their rows'
};

// Readers take a time of 0 for none, so the run starts at a second.
static uint64_t time_of(const struct writer *writer, uint64_t time_ns) {
    return floored_difference(catalog_wall_ns(&writer->process->trace->catalog, time_ns) +
                                  SECOND_NS,
                              writer->process->request->base_wall_ns);
}

static uint64_t string_of(struct writer *writer, const char *string) {
    return sql_text_id(&writer->strings, text_of(string));
}

static void add_api(struct writer *writer, uint32_t thread, struct pair times, uint64_t name,
                    uint64_t label) {
    writer->apis++;
    SQL_INSERT(writer->api, writer->apis, writer->pid, thread, times.key, times.value, name,
               writer->empty, writer->empty, label);
}

static struct pair host_times(const struct writer *writer, uint64_t start_ns,
                              uint64_t duration_ns) {
    uint64_t time_ns = time_of(writer, start_ns);
    return (struct pair){time_ns, time_ns + duration_ns};
}

static void add_range(struct writer *writer, const struct record_range *range) {
    struct text label =
        range->name ? catalog_name(&writer->process->trace->catalog, range->name) : range->text;
    add_api(writer, range->thread, host_times(writer, range->start_ns, range->duration_ns),
            string_of(writer, "UserMarker"), sql_text_id(&writer->labels, label));
}

static void add_call(struct writer *writer, const struct record_call *call) {
    struct text name = catalog_name(&writer->process->trace->catalog, call->api);
    add_api(writer, call->thread, host_times(writer, call->start_ns, call->duration_ns),
            sql_text_id(&writer->strings, name), writer->empty_label);
    if (call->start_ns != writer->calls_ns)
        writer->calls.count = 0;
    writer->calls_ns = call->start_ns;
    if (call->correlation)
        *LIST_ADD(writer->calls) = (struct pair){call->correlation, writer->apis};
}

// Returns its call's row if that is to get the work's details, and else 0. A call has room for
// those of one piece of work, so a graph's has none.
static uint64_t add_op(struct writer *writer, const struct merged *row,
                       const struct record_transfer *work, uint64_t description, const char *type) {
    bool timed = row->timing == TIMING_GOOD;
    uint64_t start_ns = time_of(writer, timed ? work->start_ns : row->time_ns), api = 0;
    writer->ops++;
    SQL_INSERT(writer->op, writer->ops, writer->process->index * GPU_STRIDE + work->device,
               work->stream, 0, start_ns, start_ns + (timed ? work->duration_ns : 0), description,
               string_of(writer, type));
    writer->untimed += !timed;
    if (!timed || row->kind == RECORD_TRANSFER)
        SQL_INSERT(writer->more, writer->ops,
                   work->flags | (timed || work->flags & GPU_REVERSED ? 0 : GPU_UNTIMED),
                   work->direction, work->bytes);
    for (size_t i = writer->calls.count; i-- > 0 && !api;)
        if (writer->calls.items[i].key == work->correlation)
            api = writer->calls.items[i].value;
    if (api)
        SQL_INSERT(writer->link, writer->ops, api, writer->ops);
    if (!api || work->graph || row->launch.category == CALL_GRAPH_LAUNCH)
        return 0;
    return api;
}

static void add_kernel(struct writer *writer, const struct merged *row) {
    const struct record_kernel *kernel = &row->record.kernel;
    struct catalog *catalog = &writer->process->trace->catalog;
    size_t index = catalog_name_index(catalog, kernel->name);
    while (writer->names.count <= index)
        *LIST_ADD(writer->names) = 0;
    uint64_t *name = &writer->names.items[index];
    if (!*name) {
        struct text plain = demangle(catalog_name(catalog, kernel->name));
        *name = sql_text_id(&writer->strings, plain);
        free((char *)plain.data);
    }
    struct record_transfer work = {.start_ns = kernel->start_ns,
                                   .duration_ns = kernel->duration_ns,
                                   .correlation = kernel->correlation,
                                   .stream = kernel->stream,
                                   .graph = kernel->graph,
                                   .device = kernel->device,
                                   .flags = kernel->flags};
    uint64_t api = add_op(writer, row, &work, *name, "KernelExecution");
    if (api)
        SQL_INSERT(writer->launch, api, kernel->stream, kernel->grid_x, kernel->grid_y,
                   kernel->grid_z, kernel->block_x, kernel->block_y, kernel->block_z,
                   kernel->shared_bytes, 0, *name);
}

static void add_transfer(struct writer *writer, const struct merged *row) {
    static const struct {
        const char *type;
        uint64_t kind; // hipMemcpyKind
    } types[] = {[TRANSFER_UNKNOWN] = {"Copy", KIND_DEFAULT},
                 [TRANSFER_HOST_TO_DEVICE] = {"CopyHostToDevice", 1},
                 [TRANSFER_DEVICE_TO_HOST] = {"CopyDeviceToHost", 2},
                 [TRANSFER_DEVICE_TO_DEVICE] = {"CopyDeviceToDevice", 3},
                 [TRANSFER_HOST_TO_HOST] = {"CopyHostToHost", 0},
                 [TRANSFER_PEER] = {"CopyDeviceToDevice", 3},
                 [TRANSFER_MEMSET] = {"FillBuffer", KIND_DEFAULT}};
    const struct record_transfer *work = &row->record.transfer;
    size_t type = work->direction < COUNT_OF(types) ? work->direction : TRANSFER_UNKNOWN;
    uint64_t api = add_op(writer, row, work, writer->empty, types[type].type);
    if (!api || type == TRANSFER_MEMSET)
        return;
    bool pinned = (type == TRANSFER_HOST_TO_DEVICE || type == TRANSFER_DEVICE_TO_HOST) &&
                  !(work->flags & (GPU_PAGEABLE | GPU_PINNING_UNKNOWN));
    sql_bind_number(writer->copy, 8, known(work->device));
    sql_bind_number(writer->copy, 9, known(work->device));
    sql_bind_number(writer->copy, 10, known(0));
    sql_bind_number(writer->copy, 11, known(pinned));
    SQL_INSERT(writer->copy, api, work->stream, work->bytes, 0, 0, types[type].kind);
}

static void add_metadata(struct writer *writer, const char *tag, int64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    sql_bind_text(writer->metadata, 1, text_of(tag));
    sql_bind_text(writer->metadata, 2, text_of(digits));
    sql_insert(writer->metadata);
}

static void add_row(struct writer *writer, const struct merged *row) {
    if (row->kind == RECORD_KERNEL)
        add_kernel(writer, row);
    else if (row->kind == RECORD_TRANSFER)
        add_transfer(writer, row);
    else if (row->timing != TIMING_GOOD)
        writer->untimed++;
    else if (row->kind == RECORD_CALL)
        add_call(writer, &row->record.call);
    else
        add_range(writer, &row->record.range);
}

// Only a row of `api` names a process, and AMD's tools refuse a file that has none.
static void write_process(struct writer *writer) {
    struct exported *process = writer->process;
    struct trace *trace = process->trace;
    uint64_t apis = writer->apis, first_ns = FOREVER;
    writer->pid = process->index * PID_STRIDE +
                  text_number(catalog_meta(&trace->catalog, "pid")).value % PID_STRIDE;
    struct merge *merge =
        merge_open(trace, KINDS_GPU | KIND(CALL) | KIND(RANGE), &process->selection);
    for (const struct merged *row; (row = merge_peek(merge)); merge_pass(merge)) {
        first_ns = lesser(first_ns, time_of(writer, row->time_ns));
        add_row(writer, row);
    }
    merge_close(merge);
    first_ns = first_ns == FOREVER ? SECOND_NS : first_ns;
    if (writer->apis == apis)
        add_api(writer, 0, (struct pair){first_ns, first_ns}, string_of(writer, "UserMarker"),
                sql_text_id(&writer->labels, text_of("(no calls were traced)")));
    if (writer->untimed)
        notes_count(&process->notes, trace->rank, writer->untimed, "record",
                    "had no usable time: GPU work is marked at its call, and the rest left out.");
    writer->names.count = writer->calls.count = writer->untimed = 0;
}

static void prepare(struct writer *writer) {
    struct sql *sql = &writer->sql;
    sql_open(sql);
    for (size_t i = 0; i < COUNT_OF(schema); i++)
        sql_run(sql, schema[i]);
    writer->strings.insert = sql_inserter(sql, "rocpd_string", 2);
    writer->labels.insert = sql_inserter(sql, "rocpd_ustring", 2);
    writer->metadata = sql_inserter(sql, "rocpd_metadata", 3);
    writer->api = sql_inserter(sql, "rocpd_api", 9);
    writer->op = sql_inserter(sql, "rocpd_op", 8);
    writer->link = sql_inserter(sql, "rocpd_api_ops", 3);
    writer->launch = sql_inserter(sql, "rocpd_kernelapi", 11);
    writer->copy = sql_inserter(sql, "rocpd_copyapi", 12);
    writer->more = sql_inserter(sql, "gpushim_op", 4);
    sql_bind_text(writer->copy, 6, text_of(""));
    sql_bind_text(writer->copy, 7, text_of(""));
    writer->empty = string_of(writer, "");
    writer->empty_label = sql_text_id(&writer->labels, text_of(""));
}

void database_write_rpd(FILE *out, const struct export_request *request) {
    struct exported process = {.request = request};
    struct writer writer = {.process = &process};
    prepare(&writer);
    add_metadata(&writer, "schema_version", 3);
    add_metadata(&writer, "pid_stride", PID_STRIDE);
    add_metadata(&writer, "gpu_stride", GPU_STRIDE);
    add_metadata(&writer, "gpushim_epoch_ns", (int64_t)(request->base_wall_ns - SECOND_NS));
    while (each_process(&process))
        write_process(&writer);
    sql_finish(&writer.sql, out);
    dictionary_free(&writer.strings.recent);
    dictionary_free(&writer.labels.recent);
    free(writer.names.items);
    free(writer.calls.items);
}
