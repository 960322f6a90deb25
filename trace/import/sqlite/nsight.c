// Nsight Systems' SQLite export. Every table may be absent, and most columns.
#include "trace/import/sqlite/nvtx_labels.h"
#include "trace/import/sqlite/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// A global id holds a thread, above it a process, and above that a machine.
enum { ID_BITS = 24, ID_MASK = (1 << ID_BITS) - 1 };

enum { KIND_PAGEABLE = 0, SYNC_STREAM_WAIT = 2, CLASS_BACKTRACE = 67 };
enum { NVTX_MARK = 34, NVTX_PUSH = 35, NVTX_START = 37, NVTX_THREAD_NAME = 39 };
enum { NVTX_PUSH_POP = 59, NVTX_START_END = 60, NVTX_DOMAIN = 75 };

#define WORK_COLUMNS "globalPid start! end! correlationId streamId deviceId "

struct nsight {
    struct tables *tables;
    struct database *database;
    uint64_t usual_key; // for GPU work that names no process
    struct idmap threads;
    LIST(uint32_t) last_correlations;
    struct idmap domain_keys;
    LIST(uint32_t) domains;
};

static struct owner *owner_of(struct nsight *nsight, struct table *table, const char *column) {
    uint64_t key = (uint64_t)table_number(table, column) >> ID_BITS;
    return tables_owner(nsight->tables, table_has_number(table, column) ? key : nsight->usual_key);
}

static uint32_t thread_of(struct table *table) {
    return (uint32_t)(table_number(table, "globalTid") & ID_MASK);
}

static uint32_t name_of(struct nsight *nsight, struct owner *owner, struct table *table,
                        const char *column) {
    if (!table_has_number(table, column))
        return sink_name(owner->sink, table_text(table, column));
    return tables_string(nsight->tables, owner, table_number(table, column)).name;
}

static uint32_t u32(struct table *table, const char *column) {
    return (uint32_t)table_amount(table, column, UINT32_MAX);
}

static uint16_t u16(struct table *table, const char *column) {
    return (uint16_t)table_amount(table, column, DEVICE_ALL - 1);
}

static struct record_kernel kernel_of(struct table *table, struct owner *owner) {
    struct row_times times = tables_gpu_times(table, owner);
    idmap_add(&owner->devices, u16(table, "deviceId"));
    return (struct record_kernel){.start_ns = times.start_ns,
                                  .duration_ns = times.duration_ns,
                                  .flags = times.flags,
                                  .correlation = u32(table, "correlationId"),
                                  .stream = u32(table, "streamId"),
                                  .device = u16(table, "deviceId")};
}

// A node's id has its graph's in the upper half.
static uint32_t graph_of(struct table *table) {
    uint64_t node = (uint64_t)table_number(table, "graphNodeId");
    return node >> 32 ? (uint32_t)(node >> 32) : node != 0;
}

static void read_kernels(struct nsight *nsight) {
    struct table *table = table_open(
        nsight->database, "CUPTI_ACTIVITY_KIND_KERNEL",
        WORK_COLUMNS "demangledName shortName graphId graphNodeId gridX gridY gridZ blockX blockY "
                     "blockZ registersPerThread staticSharedMemory dynamicSharedMemory");
    for (struct owner *owner;
         table_next(table) && (owner = owner_of(nsight, table, "globalPid"));) {
        struct record_kernel kernel = kernel_of(table, owner);
        kernel.name = name_of(nsight, owner, table, "demangledName");
        kernel.name = kernel.name ? kernel.name : name_of(nsight, owner, table, "shortName");
        kernel.graph = u32(table, "graphId");
        kernel.graph = kernel.graph ? kernel.graph : graph_of(table);
        kernel.grid_x = u32(table, "gridX");
        kernel.grid_y = u32(table, "gridY");
        kernel.grid_z = u32(table, "gridZ");
        kernel.block_x = u16(table, "blockX");
        kernel.block_y = u16(table, "blockY");
        kernel.block_z = u16(table, "blockZ");
        kernel.registers = u16(table, "registersPerThread");
        kernel.shared_bytes = u32(table, "staticSharedMemory") + u32(table, "dynamicSharedMemory");
        sink_add(owner->sink, RECORD_KERNEL, &kernel);
    }
}

// Unless it is asked for their nodes, Nsight times graphs as wholes.
static void read_graphs(struct nsight *nsight) {
    struct table *table =
        table_open(nsight->database, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", WORK_COLUMNS "graphId");
    struct idmap told = {0};
    for (struct owner *owner;
         table_next(table) && (owner = owner_of(nsight, table, "globalPid"));) {
        struct record_kernel graph = kernel_of(table, owner);
        char name[32];
        graph.graph = u32(table, "graphId");
        snprintf(name, sizeof name, "CUDA graph %" PRIu32, graph.graph);
        graph.name = sink_name(owner->sink, text_of(name));
        sink_add(owner->sink, RECORD_KERNEL, &graph);
        size_t count = told.keys.count;
        if (idmap_add(&told, (uintptr_t)owner->sink) == count)
            sink_note(owner->sink, "Each run of a CUDA graph counts as one kernel. For its nodes, "
                                   "record with nsys profile --cuda-graph-trace=node.");
    }
    idmap_free(&told);
}

static struct record_transfer transfer_of(struct table *table, struct owner *owner) {
    struct record_kernel work = kernel_of(table, owner);
    return (struct record_transfer){.start_ns = work.start_ns,
                                    .duration_ns = work.duration_ns,
                                    .correlation = work.correlation,
                                    .bytes = table_amount(table, "bytes", INT64_MAX),
                                    .stream = work.stream,
                                    .graph = graph_of(table),
                                    .device = work.device,
                                    .direction = TRANSFER_MEMSET,
                                    .flags = work.flags};
}

static bool is_pageable(struct table *table, const char *column) {
    return table_has_number(table, column) && table_number(table, column) == KIND_PAGEABLE;
}

static void read_copies(struct nsight *nsight) {
    // CUPTI's kinds, where an array is on the device, and then those of unified memory.
    static const uint8_t directions[] = {TRANSFER_UNKNOWN,
                                         TRANSFER_HOST_TO_DEVICE,
                                         TRANSFER_DEVICE_TO_HOST,
                                         TRANSFER_HOST_TO_DEVICE,
                                         TRANSFER_DEVICE_TO_HOST,
                                         TRANSFER_DEVICE_TO_DEVICE,
                                         TRANSFER_DEVICE_TO_DEVICE,
                                         TRANSFER_DEVICE_TO_DEVICE,
                                         TRANSFER_DEVICE_TO_DEVICE,
                                         TRANSFER_HOST_TO_HOST,
                                         TRANSFER_PEER,
                                         TRANSFER_HOST_TO_DEVICE,
                                         TRANSFER_DEVICE_TO_HOST,
                                         TRANSFER_PEER};
    struct table *table = table_open(nsight->database, "CUPTI_ACTIVITY_KIND_MEMCPY",
                                     WORK_COLUMNS "bytes graphNodeId copyKind srcKind dstKind");
    for (struct owner *owner;
         table_next(table) && (owner = owner_of(nsight, table, "globalPid"));) {
        struct record_transfer copy = transfer_of(table, owner);
        copy.direction = directions[table_amount(table, "copyKind", COUNT_OF(directions) - 1)];
        if (is_pageable(table, "srcKind") || is_pageable(table, "dstKind"))
            copy.flags |= GPU_PAGEABLE;
        sink_add(owner->sink, RECORD_TRANSFER, &copy);
    }
}

static void read_memsets(struct nsight *nsight) {
    struct table *table = table_open(nsight->database, "CUPTI_ACTIVITY_KIND_MEMSET",
                                     WORK_COLUMNS "bytes graphNodeId");
    for (struct owner *owner;
         table_next(table) && (owner = owner_of(nsight, table, "globalPid"));) {
        struct record_transfer memset = transfer_of(table, owner);
        sink_add(owner->sink, RECORD_TRANSFER, &memset);
    }
}

// What a call does inside another has the same id: the loading of a kernel, or the driver's own
// launch. The id must stand for just one.
static void settle_id(struct nsight *nsight, struct table *table, struct record_call *call) {
    uint32_t correlation = u32(table, "correlationId");
    if (!correlation || call->category == CALL_OTHER)
        return;
    size_t thread = idmap_add(&nsight->threads, (uint64_t)table_number(table, "globalTid"));
    LIST_RESERVE(nsight->last_correlations, thread + 1);
    if (correlation == nsight->last_correlations.items[thread])
        call->category = CALL_OTHER;
    else
        call->correlation = nsight->last_correlations.items[thread] = correlation;
}

static void read_calls(struct nsight *nsight) {
    struct table *table =
        table_open(nsight->database, "CUPTI_ACTIVITY_KIND_RUNTIME",
                   "eventClass globalTid start! end! nameId returnValue correlationId");
    while (table_next(table)) {
        bool repeats = table_number(table, "eventClass") == CLASS_BACKTRACE;
        struct owner *owner = repeats ? NULL : owner_of(nsight, table, "globalTid");
        if (!owner)
            continue;
        struct row_times times = tables_host_times(table);
        struct known_string api =
            tables_string(nsight->tables, owner, table_number(table, "nameId"));
        struct record_call call = {.start_ns = times.start_ns,
                                   .duration_ns = times.duration_ns,
                                   .thread = thread_of(table),
                                   .api = api.api,
                                   .status = u16(table, "returnValue"),
                                   .category = api.call.category,
                                   .flags = api.call.flags};
        settle_id(nsight, table, &call);
        sink_add(owner->sink, RECORD_CALL, &call);
    }
}

static struct text label_of(struct nsight *nsight, struct table *table) {
    struct text text = table_text(table, "text");
    struct table *strings = nsight->tables->strings;
    bool stored = !text.size && table_has_number(table, "textId") &&
                  table_find(strings, table_number(table, "textId"));
    return stored ? table_text(strings, "value") : text;
}

// The place for the name of the row's domain, which is 0 until that is known.
static uint32_t *domain_of(struct nsight *nsight, struct table *table) {
    uint64_t process = (uint64_t)table_number(table, "globalTid") >> ID_BITS;
    size_t index = idmap_add(&nsight->domain_keys, process << ID_BITS | u16(table, "domainId"));
    LIST_RESERVE(nsight->domains, index + 1);
    return &nsight->domains.items[index];
}

// One that was still open has no end, and lasts as long as the GPU's work.
static void add_range(struct nsight *nsight, struct table *table, struct owner *owner,
                      enum range_shape shape) {
    struct row_times times = tables_host_times(table);
    struct record_range range = {.start_ns = times.start_ns,
                                 .duration_ns = times.duration_ns,
                                 .thread = thread_of(table),
                                 .domain = *domain_of(nsight, table),
                                 .shape = (uint8_t)shape};
    if (table_has_number(table, "start") && !table_has_number(table, "end")) {
        range.start_ns = (uint64_t)table_number(table, "start");
        uint64_t left_ns = owner->end_ns - range.start_ns;
        range.flags = shape == RANGE_MARK ? 0 : RANGE_UNCLOSED;
        range.duration_ns = range.flags && left_ns < SINK_TIME_LIMIT_NS ? left_ns : 0;
    }
    nvtx_labels_add(owner->sink, range, label_of(nsight, table));
}

static void read_ranges(struct nsight *nsight) {
    struct table *table = table_open(nsight->database, "NVTX_EVENTS",
                                     "eventType globalTid start! end domainId text textId");
    while (table_next(table)) {
        int64_t type =
            table_has_number(table, "eventType") ? table_number(table, "eventType") : NVTX_PUSH_POP;
        struct owner *owner = owner_of(nsight, table, "globalTid");
        if (!owner)
            continue;
        if (type == NVTX_PUSH_POP || type == NVTX_PUSH)
            add_range(nsight, table, owner, RANGE_PUSHED);
        else if (type == NVTX_START_END || type == NVTX_START)
            add_range(nsight, table, owner, RANGE_STARTED);
        else if (type == NVTX_MARK)
            add_range(nsight, table, owner, RANGE_MARK);
        else if (type == NVTX_DOMAIN && u16(table, "domainId"))
            *domain_of(nsight, table) = sink_name(owner->sink, label_of(nsight, table));
        else if (type == NVTX_THREAD_NAME)
            sink_add(owner->sink, RECORD_THREAD,
                     &(struct record_thread){thread_of(table), label_of(nsight, table)});
    }
}

// The file also tells of all else that ran on the machine.
static struct owner *known_owner(struct nsight *nsight, struct table *table, const char *column) {
    const struct tables *tables = nsight->tables;
    size_t index =
        idmap_find(&tables->owner_keys, (uint64_t)table_number(table, column) >> ID_BITS);
    return index == IDMAP_ABSENT ? NULL : &tables->owners.items[index];
}

static uint64_t event_key(struct table *table) {
    uint64_t process = (uint64_t)table_number(table, "globalPid") >> ID_BITS;
    return process << 32 | u32(table, "eventSyncId");
}

// A wait shares `eventSyncId` with the recording of its event, which has the other stream.
static void read_waits(struct nsight *nsight) {
    struct idmap keys = {0};
    LIST(uint32_t) streams = {0};
    struct table *events = table_open(nsight->database, "CUPTI_ACTIVITY_KIND_CUDA_EVENT",
                                      "globalPid eventSyncId streamId");
    while (table_next(events))
        if (u32(events, "eventSyncId") && idmap_add(&keys, event_key(events)) == streams.count)
            *LIST_ADD(streams) = u32(events, "streamId");
    struct table *waits = table_open(nsight->database, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                                     "syncType globalPid eventSyncId start streamId");
    while (streams.count && table_next(waits)) {
        struct owner *owner = known_owner(nsight, waits, "globalPid");
        size_t event = idmap_find(&keys, event_key(waits));
        if (owner && event < streams.count && table_has_number(waits, "start") &&
            table_number(waits, "syncType") == SYNC_STREAM_WAIT)
            sink_add(owner->sink, RECORD_WAIT,
                     &(struct record_wait){(uint64_t)table_number(waits, "start"),
                                           u32(waits, "streamId"), streams.items[event]});
    }
    idmap_free(&keys);
    free(streams.items);
}

static void read_names(struct nsight *nsight) {
    struct table *threads = table_open(nsight->database, "ThreadNames", "globalTid nameId");
    while (table_next(threads)) {
        struct owner *owner = known_owner(nsight, threads, "globalTid");
        uint32_t name = owner ? name_of(nsight, owner, threads, "nameId") : 0;
        if (name)
            sink_add(owner->sink, RECORD_THREAD,
                     &(struct record_thread){thread_of(threads), sink_text(owner->sink, name)});
    }
    struct table *processes = table_open(nsight->database, "PROCESSES", "globalPid name");
    while (table_next(processes)) {
        struct owner *owner = known_owner(nsight, processes, "globalPid");
        if (owner)
            sink_meta(owner->sink, "command", table_text(processes, "name"));
    }
}

static void add_device(struct owner *owner, uint32_t ordinal, struct table *gpu) {
    struct record_device device = {.ordinal = ordinal,
                                   .name = table_text(gpu, "name"),
                                   .uuid = table_text(gpu, "uuid"),
                                   .total_bytes = table_amount(gpu, "totalMemory", INT64_MAX),
                                   .major = u16(gpu, "computeMajor"),
                                   .minor = u16(gpu, "computeMinor"),
                                   .multiprocessors = u16(gpu, "smCount"),
                                   .threads_per_multiprocessor =
                                       (uint32_t)u16(gpu, "maxWarpsPerSm") *
                                       u16(gpu, "threadsPerWarp"),
                                   .blocks_per_multiprocessor = u16(gpu, "maxBlocksPerSm"),
                                   .registers_per_multiprocessor = u32(gpu, "maxRegistersPerSm"),
                                   .shared_bytes_per_multiprocessor = u32(gpu, "maxShmemPerSm")};
    sink_add(owner->sink, RECORD_DEVICE, &device);
}

// Work has its process's own number for a device. Where no table turns that into the machine's,
// they are taken to be the same.
static void read_devices(struct nsight *nsight) {
    struct table *gpus =
        table_open(nsight->database, "TARGET_INFO_GPU",
                   "id name uuid totalMemory computeMajor computeMinor smCount maxWarpsPerSm "
                   "threadsPerWarp maxBlocksPerSm maxRegistersPerSm maxShmemPerSm");
    struct table *numbers =
        table_open(nsight->database, "TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId");
    struct idmap machine_keys = {0};
    LIST(int64_t) machine_ids = {0};
    while (table_next(numbers)) {
        uint64_t key = (uint64_t)u32(numbers, "pid") << 16 | u16(numbers, "cudaId");
        if (idmap_add(&machine_keys, key) == machine_ids.count)
            *LIST_ADD(machine_ids) = table_number(numbers, "gpuId");
    }
    const struct tables *tables = nsight->tables;
    for (size_t i = 0; i < tables->owners.count; i++) {
        struct owner *owner = &tables->owners.items[i];
        uint64_t pid = tables->owner_keys.keys.items[i] & ID_MASK;
        for (size_t j = 0; j < owner->devices.keys.count; j++) {
            uint64_t ordinal = owner->devices.keys.items[j];
            size_t index = idmap_find(&machine_keys, pid << 16 | ordinal);
            if (table_find(gpus,
                           index < machine_ids.count ? machine_ids.items[index] : (int64_t)ordinal))
                add_device(owner, (uint32_t)ordinal, gpus);
        }
    }
    idmap_free(&machine_keys);
    free(machine_ids.items);
}

static void read_facts(struct nsight *nsight) {
    struct table *start =
        table_open(nsight->database, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs");
    struct table *system = table_open(nsight->database, "TARGET_INFO_SYSTEM_ENV", "name value");
    uint64_t wall_ns =
        table_next(start) ? table_amount(start, "utcEpochNs", SINK_TIME_LIMIT_NS) : 0;
    while (table_next(system) && !text_is(table_text(system, "name"), "Hostname"))
        continue;
    const struct tables *tables = nsight->tables;
    for (size_t i = 0; i < tables->owners.count; i++) {
        struct sink *sink = tables->owners.items[i].sink;
        sink_meta_number(sink, "pid", tables->owner_keys.keys.items[i] & ID_MASK);
        if (table_text(system, "value").size)
            sink_meta(sink, "host", table_text(system, "value"));
        if (wall_ns)
            sink_epoch(sink, (int64_t)wall_ns);
    }
}

void nsight_read(struct tables *tables) {
    struct nsight nsight = {.tables = tables, .database = tables->database};
    tables->strings = table_open(tables->database, "StringIds", "id! value!");
    tables->string_column = "value";
    struct table *calls = table_open(tables->database, "CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid");
    if (table_next(calls))
        nsight.usual_key = (uint64_t)table_number(calls, "globalTid") >> ID_BITS;
    read_kernels(&nsight);
    read_graphs(&nsight);
    read_copies(&nsight);
    read_memsets(&nsight);
    tables_end_work(tables);
    read_calls(&nsight);
    read_waits(&nsight);
    read_ranges(&nsight);
    read_names(&nsight);
    read_devices(&nsight);
    read_facts(&nsight);
    idmap_free(&nsight.threads);
    free(nsight.last_correlations.items);
    idmap_free(&nsight.domain_keys);
    free(nsight.domains.items);
}
