// The database of rocmProfileData, in its schemas 2 and 3. GPU work is an `op`, which a table of
// links ties to the `api` row that caused it; only that row knows the process.
#include "trace/import/sqlite/nvtx_labels.h"
#include "trace/import/sqlite/tables.h"

#include <inttypes.h>
#include <stdio.h>

enum { NODES_LIMIT = 4096 };

struct rpd {
    struct tables *tables;
    struct table *links, *callers, *kernels, *copies, *labels;
    struct table *more; // our own exports' table of what the others have no room for
    struct maybe epoch_ns;

    // In a file that was merged from several machines, each one's ids start at a multiple of these.
    uint64_t pid_stride, gpu_stride;

    // The process that last used each GPU, for work that has no link.
    struct idmap gpu_keys;
    LIST(uint64_t) gpu_users;

    uint64_t untyped;
    uint64_t last_copy; // its correlation id
};

// What goes with one op. A table with no row for it has no values.
struct op {
    struct table *row;
    struct owner *owner;
    struct record_kernel work;
    bool has_more;
};

static void read_metadata(struct rpd *rpd) {
    struct table *table = table_open(rpd->tables->database, "rocpd_metadata", "tag value");
    rpd->pid_stride = rpd->gpu_stride = UINT64_MAX;
    while (table_next(table)) {
        uint64_t value = table_amount(table, "value", INT64_MAX);
        if (value && text_is(table_text(table, "tag"), "pid_stride"))
            rpd->pid_stride = value;
        if (value && text_is(table_text(table, "tag"), "gpu_stride"))
            rpd->gpu_stride = value;
        if (value && text_is(table_text(table, "tag"), "gpushim_epoch_ns"))
            rpd->epoch_ns = known(value);
    }
}

// HIP's and CUDA's kinds of copy are the same. The op's type is the better witness, since a call
// may leave the direction to the runtime.
static uint8_t direction_of(struct text type, struct table *copy) {
    static const struct {
        const char *word;
        uint8_t direction;
    } kinds[] = {{"HostToHost", TRANSFER_HOST_TO_HOST},
                 {"HostToDevice", TRANSFER_HOST_TO_DEVICE},
                 {"DeviceToHost", TRANSFER_DEVICE_TO_HOST},
                 {"DeviceToDevice", TRANSFER_DEVICE_TO_DEVICE}};
    if (text_holds(type, "Fill") || text_holds(type, "Memset"))
        return TRANSFER_MEMSET;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (text_holds(type, kinds[i].word))
            return kinds[i].direction;
    uint64_t kind = (uint64_t)table_number(copy, "kind");
    return table_has_number(copy, "kind") && kind < COUNT_OF(kinds) ? kinds[kind].direction
                                                                    : TRANSFER_UNKNOWN;
}

// A `pinned` of 0 may only mean that nobody looked, so no copy is called pageable. Only the call
// has a size, so where a copy is made in pieces, the first gets all the bytes.
static void add_transfer(struct rpd *rpd, const struct op *op, struct text type) {
    struct record_transfer transfer = tables_transfer_of(op->work);
    table_find(rpd->copies, (int64_t)(op->work.correlation - 1));
    transfer.direction = direction_of(type, rpd->copies);
    transfer.flags |= table_amount(rpd->copies, "pinned", 1) ? 0 : GPU_PINNING_UNKNOWN;
    transfer.bytes = table_amount(rpd->copies, "size", INT64_MAX);
    if (!transfer.bytes)
        transfer.bytes = table_amount(rpd->copies, "width", UINT32_MAX) *
                         table_amount(rpd->copies, "height", INT32_MAX);
    if (transfer.correlation == rpd->last_copy)
        transfer.bytes = 0;
    rpd->last_copy = transfer.correlation;
    if (op->has_more) {
        transfer.flags = op->work.flags;
        transfer.direction = (uint8_t)table_amount(rpd->more, "direction", TRANSFER_MEMSET);
        transfer.bytes = table_amount(rpd->more, "bytes", INT64_MAX);
    }
    sink_add(op->owner->sink, RECORD_TRANSFER, &transfer);
}

// A launch through a module gives its grid in threads, where every other gives it in blocks.
static uint32_t blocks_of(struct rpd *rpd, const char *column, uint16_t block, bool in_threads) {
    uint64_t size = table_amount(rpd->kernels, column, UINT32_MAX);
    return (uint32_t)(in_threads && block ? (size + block - 1) / block : size);
}

static void add_kernel(struct rpd *rpd, struct op *op, uint32_t type) {
    struct record_kernel *kernel = &op->work;
    struct table *launch = rpd->kernels;
    kernel->name =
        tables_string(rpd->tables, op->owner, table_number(op->row, "description_id")).name;
    if (table_find(launch, (int64_t)(kernel->correlation - 1))) {
        uint32_t api =
            tables_string(rpd->tables, op->owner, table_number(rpd->callers, "apiName_id")).api;
        struct text name = sink_text(op->owner->sink, api);
        bool in_threads =
            text_holds(name, "ExtModuleLaunch") || text_holds(name, "HccModuleLaunch");
        kernel->block_x = (uint16_t)table_amount(launch, "workgroupX", UINT16_MAX);
        kernel->block_y = (uint16_t)table_amount(launch, "workgroupY", UINT16_MAX);
        kernel->block_z = (uint16_t)table_amount(launch, "workgroupZ", UINT16_MAX);
        kernel->grid_x = blocks_of(rpd, "gridX", kernel->block_x, in_threads);
        kernel->grid_y = blocks_of(rpd, "gridY", kernel->block_y, in_threads);
        kernel->grid_z = blocks_of(rpd, "gridZ", kernel->block_z, in_threads);
        kernel->shared_bytes = (uint32_t)table_amount(launch, "groupSegmentSize", UINT32_MAX);
        if (!kernel->name)
            kernel->name =
                tables_string(rpd->tables, op->owner, table_number(launch, "kernelName_id")).name;
    }
    kernel->name = kernel->name ? kernel->name : type;
    sink_add(op->owner->sink, RECORD_KERNEL, kernel);
}

// Each process that writes to a file gives its ids an upper half of their own.
static uint64_t *user_of_gpu(struct rpd *rpd, struct table *row) {
    uint64_t session = (uint64_t)table_number(row, "id") >> 32;
    size_t index =
        idmap_add(&rpd->gpu_keys, session << 32 | table_amount(row, "gpuId", UINT32_MAX));
    LIST_RESERVE(rpd->gpu_users, index + 1);
    return &rpd->gpu_users.items[index];
}

// One more than the id of its `api` row, which `callers` is then at; or 0.
static uint64_t correlation_of(struct rpd *rpd, struct table *row) {
    bool linked = table_find(rpd->links, table_number(row, "id")) &&
                  table_find(rpd->callers, table_number(rpd->links, "api_id"));
    return linked ? (uint64_t)table_number(rpd->callers, "id") + 1 : 0;
}

// A barrier only waits, and is no work. An op whose type is lost might be anything.
static void add_op(struct rpd *rpd, struct table *row, uint64_t pid, uint64_t correlation) {
    struct op op = {.row = row, .owner = tables_owner(rpd->tables, pid)};
    if (!op.owner)
        return;
    struct known_string type = tables_string(rpd->tables, op.owner, table_number(row, "opType_id"));
    struct text kind = sink_text(op.owner->sink, type.name);
    rpd->untyped += type.missing;
    if (type.missing || text_holds(kind, "Barrier") || text_holds(kind, "Marker"))
        return;
    struct row_times times = tables_gpu_times(row, op.owner);
    uint64_t device = table_amount(row, "gpuId", INT64_MAX) % rpd->gpu_stride;
    op.work = (struct record_kernel){.start_ns = times.start_ns,
                                     .duration_ns = times.duration_ns,
                                     .correlation = correlation,
                                     .stream = (uint32_t)table_number(row, "queueId"),
                                     .device = (uint16_t)lesser(device, DEVICE_ALL - 1),
                                     .flags = times.flags};
    op.has_more = table_find(rpd->more, table_number(row, "id"));
    op.work.flags |= (uint8_t)table_amount(rpd->more, "flags", UINT8_MAX);
    if (text_holds(kind, "Copy") || text_holds(kind, "Memcpy") || text_holds(kind, "Fill") ||
        text_holds(kind, "Memset"))
        add_transfer(rpd, &op, kind);
    else
        add_kernel(rpd, &op, type.name);
}

static struct table *open_ops(struct rpd *rpd) {
    return table_open(rpd->tables->database, "rocpd_op",
                      "id! opType_id! start! end! gpuId queueId description_id");
}

// False if some have no link.
static bool read_linked_ops(struct rpd *rpd) {
    bool all = true;
    for (struct table *row = open_ops(rpd); table_next(row);) {
        uint64_t correlation = correlation_of(rpd, row);
        all &= correlation != 0;
        if (correlation)
            add_op(rpd, row, *user_of_gpu(rpd, row) = table_amount(rpd->callers, "pid", INT64_MAX),
                   correlation);
    }
    return all;
}

// Work that can be given to no process goes to the first of its machine that made a call, or else
// to the first of all.
static void read_unlinked_ops(struct rpd *rpd) {
    struct idmap nodes = {0};
    LIST(uint64_t) firsts = {0};
    for (struct table *calls = table_open(rpd->tables->database, "rocpd_api", "pid");
         nodes.keys.count < NODES_LIMIT && table_next(calls);) {
        uint64_t pid = table_amount(calls, "pid", INT64_MAX);
        if (idmap_add(&nodes, pid / rpd->pid_stride) == firsts.count)
            *LIST_ADD(firsts) = pid;
    }
    LIST_RESERVE(firsts, 1);
    for (struct table *row = open_ops(rpd); table_next(row);) {
        uint64_t user = *user_of_gpu(rpd, row);
        size_t node = idmap_find(&nodes, table_amount(row, "gpuId", INT64_MAX) / rpd->gpu_stride);
        if (!correlation_of(rpd, row))
            add_op(rpd, row, user ? user : firsts.items[node == IDMAP_ABSENT ? 0 : node], 0);
    }
    idmap_free(&nodes);
    free(firsts.items);
}

static void add_marker(struct rpd *rpd, struct table *row, struct owner *owner,
                       const struct record_call *call) {
    table_find(rpd->labels, table_number(row, "args_id"));
    struct record_range range = {.start_ns = call->start_ns,
                                 .duration_ns = call->duration_ns,
                                 .thread = call->thread,
                                 .shape = call->duration_ns ? RANGE_PUSHED : RANGE_MARK};
    nvtx_labels_add(owner->sink, range, table_text(rpd->labels, "string"));
}

static void read_calls(struct rpd *rpd) {
    struct table *row = table_open(rpd->tables->database, "rocpd_api",
                                   "pid start! end! apiName_id! id! tid args_id");
    while (table_next(row)) {
        struct owner *owner = tables_owner(rpd->tables, table_amount(row, "pid", INT64_MAX));
        if (!owner)
            continue;
        struct row_times times = tables_host_times(row);
        struct known_string api =
            tables_string(rpd->tables, owner, table_number(row, "apiName_id"));
        struct record_call call = {.start_ns = times.start_ns,
                                   .duration_ns = times.duration_ns,
                                   .correlation = (uint64_t)table_number(row, "id") + 1,
                                   .thread = (uint32_t)table_number(row, "tid"),
                                   .api = api.api,
                                   .category = api.call.category,
                                   .flags = api.call.flags};
        if (text_is(sink_text(owner->sink, api.name), "UserMarker"))
            add_marker(rpd, row, owner, &call);
        else
            sink_add(owner->sink, RECORD_CALL, &call);
    }
}

static void name_processes(const struct rpd *rpd) {
    const struct tables *tables = rpd->tables;
    bool merged = false;
    for (size_t i = 0; i < tables->owners.count; i++)
        merged |= tables->owner_keys.keys.items[i] >= rpd->pid_stride;
    for (size_t i = 0; i < tables->owners.count; i++) {
        uint64_t pid = tables->owner_keys.keys.items[i];
        char host[32];
        snprintf(host, sizeof host, "node%" PRIu64, pid / rpd->pid_stride);
        sink_meta_number(tables->owners.items[i].sink, "pid", pid % rpd->pid_stride);
        if (rpd->epoch_ns.known)
            sink_epoch(tables->owners.items[i].sink, (int64_t)rpd->epoch_ns.value);
        if (merged)
            sink_meta(tables->owners.items[i].sink, "host", text_of(host));
    }
}

void rpd_read(struct tables *tables) {
    struct database *database = tables->database;
    tables->strings = table_open(database, "rocpd_string", "id! string!");
    tables->string_column = "string";
    struct rpd rpd = {
        .tables = tables,
        .links = table_open(database, "rocpd_api_ops", "op_id! api_id!"),
        .callers = table_open(database, "rocpd_api", "id! pid apiName_id!"),
        .kernels = table_open(database, "rocpd_kernelapi",
                              "api_ptr_id! workgroupX workgroupY workgroupZ gridX gridY gridZ "
                              "groupSegmentSize kernelName_id"),
        .copies =
            table_open(database, "rocpd_copyapi", "api_ptr_id! kind size width height pinned"),
        .more = table_open(database, "gpushim_op", "id! flags direction bytes"),
        .labels = database_has(database, "rocpd_ustring")
                      ? table_open(database, "rocpd_ustring", "id! string!")
                      : tables->strings,
    };
    read_metadata(&rpd);
    if (!read_linked_ops(&rpd))
        read_unlinked_ops(&rpd);
    if (rpd.untyped) {
        import_mark_cut(tables->import);
        sink_note(tables->owners.items[0].sink,
                  "Pieces of GPU work left out, in all processes, since the file lacks their "
                  "types: %" PRIu64 ".",
                  rpd.untyped);
    }
    tables_end_work(tables);
    read_calls(&rpd);
    name_processes(&rpd);
    idmap_free(&rpd.gpu_keys);
    free(rpd.gpu_users.items);
}
