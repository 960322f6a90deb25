// The tables whose rows have a step, a phase and scopes: kernels, transfers and calls.
#include "trace/analysis/kernel_classes.h"
#include "trace/export/tables/table_rows.h"
#include "trace/model/demangle.h"
#include "trace/model/walk.h"

struct kernel_name {
    struct text plain;
    enum kernel_class class;
};

struct walker {
    const struct table_source *source;
    struct paths paths;
    LIST(struct kernel_name) names; // by the catalog's index
};

static struct kernel_name kernel_name(struct walker *walker, uint32_t id) {
    struct catalog *catalog = &walker->source->trace->catalog;
    size_t index = catalog_name_index(catalog, id);
    LIST_RESERVE(walker->names, index + 1);
    struct kernel_name *name = &walker->names.items[index];
    if (!name->plain.data)
        *name = (struct kernel_name){demangle(catalog_name(catalog, id)),
                                     kernel_class_of(catalog_name(catalog, id))};
    return *name;
}

static void walk_rows(const struct table_source *source, enum record_kind kind,
                      void (*give)(struct walker *walker, const struct visit *visit)) {
    struct walker walker = {.source = source};
    paths_init(&walker.paths);
    struct walk *walk = walk_open(source->trace, source->selection, &walker.paths,
                                  WALK_SCOPES | (kind == RECORD_CALL ? WALK_CALLS : 0));
    for (const struct visit *visit; (visit = walk_next(walk));)
        if (visit->row && visit->row->kind == kind)
            give(&walker, visit);
    if (walk_close(walk) || walker.paths.full)
        notes_say(source->notes, source->trace->rank,
                  "Some scopes lie too deep or are too many, and their work has their parents'.");
    for (size_t i = 0; i < walker.names.capacity; i++)
        free((char *)walker.names.items[i].plain.data);
    free(walker.names.items);
    paths_free(&walker.paths);
}

#define SCOPE_WORD(member) paths_text(&walker->paths, walker->paths.list.items[visit->path].member)

#define PLACE_COLUMNS(C)                             \
    C(MAYBE, step, visit->moment.step)               \
    C(WORD, stage, words_stage(visit->moment.stage)) \
    C(WORD, phase, words_phase(visit->moment.phase)) \
    C(TEXT, operator, SCOPE_WORD(op))                \
    C(TEXT, module, SCOPE_WORD(module))              \
    C(TEXT, label, SCOPE_WORD(label))

#define WORK_COLUMNS(C)                                                                   \
    C(TIME, start_ns, known_if(visit->row->timing == TIMING_GOOD, work->start_ns))        \
    C(MAYBE, duration_ns, known_if(visit->row->timing == TIMING_GOOD, work->duration_ns)) \
    C(TIME, call_ns, cell_unless_zero(visit->row->launch.start_ns))                       \
    C(NONZERO, correlation, work->correlation)                                            \
    C(NUMBER, device, work->device)                                                       \
    C(NUMBER, stream, work->stream)                                                       \
    C(NONZERO, graph, work->graph)                                                        \
    PLACE_COLUMNS(C)

#define KERNEL_COLUMNS(C)                                               \
    C(TEXT, name, name.plain)                                           \
    C(TEXT, mangled, catalog_name(&source->trace->catalog, work->name)) \
    C(WORD, class, kernel_class_word(name.class))                       \
    WORK_COLUMNS(C)                                                     \
    C(NONZERO, grid_x, work->grid_x)                                    \
    C(NONZERO, grid_y, work->grid_y)                                    \
    C(NONZERO, grid_z, work->grid_z)                                    \
    C(NONZERO, block_x, work->block_x)                                  \
    C(NONZERO, block_y, work->block_y)                                  \
    C(NONZERO, block_z, work->block_z)                                  \
    C(NONZERO, registers, work->registers)                              \
    C(MAYBE, shared_bytes, known_if(work->registers || work->shared_bytes, work->shared_bytes))

static void give_kernel(struct walker *walker, const struct visit *visit) {
    const struct table_source *source = walker->source;
    const struct record_kernel *work = &visit->row->record.kernel;
    struct kernel_name name = kernel_name(walker, work->name);
    GIVE_ROW(KERNEL_COLUMNS);
}

static void produce_kernels(const struct table_source *source) {
    walk_rows(source, RECORD_KERNEL, give_kernel);
}

DEFINE_TABLE(kernels, KERNEL_COLUMNS);

#define TRANSFER_COLUMNS(C)                                     \
    C(WORD, name, words_transfer(work->direction, work->flags)) \
    C(NONZERO, bytes, work->bytes)                              \
    WORK_COLUMNS(C)

static void give_transfer(struct walker *walker, const struct visit *visit) {
    const struct table_source *source = walker->source;
    const struct record_transfer *work = &visit->row->record.transfer;
    GIVE_ROW(TRANSFER_COLUMNS);
}

static void produce_transfers(const struct table_source *source) {
    walk_rows(source, RECORD_TRANSFER, give_transfer);
}

DEFINE_TABLE(transfers, TRANSFER_COLUMNS);

static const char *const categories[] = {
    [CALL_OTHER] = "other",       [CALL_LAUNCH] = "launch",  [CALL_GRAPH_LAUNCH] = "graph_launch",
    [CALL_COPY] = "copy",         [CALL_MEMSET] = "memset",  [CALL_SYNC] = "sync",
    [CALL_ALLOCATE] = "allocate", [CALL_FREE] = "free",      [CALL_CAPTURE] = "capture",
    [CALL_PROFILER] = "profiler", [CALL_CONTEXT] = "context"};

static bool amount_is_bytes(const struct record_call *call) {
    return call->category == CALL_COPY || call->category == CALL_MEMSET ||
           call->category == CALL_ALLOCATE || call->category == CALL_FREE;
}

#define CALL_COLUMNS(C)                                                                        \
    C(NAME, name, call->api)                                                                   \
    C(WORD, category, CELL_WORD_OF(categories, call->category))                                \
    C(TIME, start_ns, known_if(timed, call->start_ns))                                         \
    C(MAYBE, duration_ns, known_if(timed && !(call->flags & CALL_UNTIMED), call->duration_ns)) \
    C(NONZERO, correlation, call->correlation)                                                 \
    C(NUMBER, thread, call->thread)                                                            \
    C(NONZERO, bytes, amount_is_bytes(call) ? call->amount : 0)                                \
    C(MAYBE, status, known_if(call->status || !source->trace->imported, call->status))         \
    C(FLAG, captured, call->flags &CALL_CAPTURED)                                              \
    PLACE_COLUMNS(C)

static void give_call(struct walker *walker, const struct visit *visit) {
    const struct table_source *source = walker->source;
    const struct record_call *call = &visit->row->record.call;
    bool timed = visit->row->timing == TIMING_GOOD;
    GIVE_ROW(CALL_COLUMNS);
}

static void produce_calls(const struct table_source *source) {
    walk_rows(source, RECORD_CALL, give_call);
}

DEFINE_TABLE(calls, CALL_COLUMNS);
