// Walks a native trace's chunks in order of time, and gives each kind in each as a batch.
#include "trace/model/native_join.h"
#include "trace/model/progress.h"

#define CHECK_WIDTH(number, CONSTANT, kind, class) \
    _Static_assert((int)COLUMNS_##kind <= (int)BATCH_COLUMNS && (number) < 64, #kind);
RECORD_KINDS(CHECK_WIDTH)

struct scan {
    struct native *native;
    const struct selection *selection;
    uint64_t kinds;
    bool classes[UINT8_MAX + 1];
    struct join *join;
    struct chunk *own;

    size_t next_chunk, end_chunk;
    const struct chunk_header *header; // of the current chunk
    const struct chunk *chunk;
    unsigned next_kind;
};

void *native_scan_start(struct trace *trace, uint64_t kinds, const struct selection *selection) {
    struct scan *scan = heap_zeroed(1, sizeof *scan);
    *scan = (struct scan){.native = trace->state,
                          .selection = selection,
                          .kinds = kinds,
                          .join = join_new(trace->state, kinds),
                          .own = native_chunk_new()};
    scan->end_chunk = scan->native->chunks.count;
    if (kinds != KINDS_ALL && kinds & WITHOUT_SHAPES)
        chunk_narrow(scan->own, RECORD_KERNEL,
                     1 << COLUMN_kernel_start_ns | 1 << COLUMN_kernel_duration_ns |
                         1 << COLUMN_kernel_correlation | 1 << COLUMN_kernel_name |
                         1 << COLUMN_kernel_device | 1 << COLUMN_kernel_flags);
    // Asking for everything includes classes that this version lacks, to check and count them.
    for (size_t i = 0; i < COUNT_OF(scan->classes); i++)
        scan->classes[i] = kinds == KINDS_ALL;
    for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++)
        if (kinds >> kind & 1)
            scan->classes[schema_kind(kind)->chunk_class] = true;
    return scan;
}

void native_scan_stop(void *state) {
    struct scan *scan = state;
    join_free(scan->join);
    chunk_free(scan->own);
    free(scan);
}

static bool is_wanted(const struct scan *scan, const struct indexed_chunk *indexed) {
    const struct chunk_header *header = &indexed->header;
    if (!scan->classes[header->chunk_class] ||
        (indexed->state == CHUNK_SOUND && !(indexed->kinds & scan->kinds)))
        return false;
    if (!selection_narrows(scan->selection) ||
        selection_meets(scan->selection, header->first_ns, capped_sum(header->last_ns, 1)))
        return true;
    return header->chunk_class == CHUNK_GPU && join_may_select(scan->join, header, scan->selection);
}

// Scans of the other classes are short, and may run inside a long one.
static void tell_progress(const struct scan *scan, const struct indexed_chunk *indexed) {
    const struct native *native = scan->native;
    if (indexed->header.chunk_class == CHUNK_HOST || indexed->header.chunk_class == CHUNK_GPU)
        progress_tell("analysing", native->trace->files.items[indexed->file], scan->next_chunk,
                      native->chunks.count);
}

static bool load_next(struct scan *scan) {
    struct native *native = scan->native;
    scan->chunk = NULL;
    scan->next_kind = 1;
    while (!scan->chunk && scan->next_chunk < scan->end_chunk) {
        struct indexed_chunk *indexed = &native->chunks.items[scan->next_chunk++];
        scan->header = &indexed->header;
        if (!is_wanted(scan, indexed))
            continue;
        tell_progress(scan, indexed);
        if (scan->header->chunk_class == CHUNK_HOST)
            scan->chunk = join_host_chunk(scan->join, indexed);
        else if (native_load(native, indexed, scan->own))
            scan->chunk = scan->own;
    }
    return scan->chunk != NULL;
}

static void fill(struct scan *scan, enum record_kind kind, struct batch *batch) {
    const struct schema_kind *schema = schema_kind(kind);
    *batch = (struct batch){
        .kind = kind, .rows = chunk_rows(scan->chunk, kind), .settled_ns = scan->header->first_ns};
    for (unsigned column = 0; column < schema->field_count; column++) {
        if (schema->fields[column].type == FIELD_TEXT)
            batch->texts[column] = chunk_texts(scan->chunk, kind, column);
        else
            batch->columns[column] = chunk_column(scan->chunk, kind, column);
        if (schema->chunk_class == CHUNK_GPU && schema->fields[column].role == ROLE_LINK) {
            batch->call_ns = join_calls(scan->join, batch->columns[column], batch->rows);
            batch->return_ns = join_returns(scan->join);
        }
    }
}

bool native_scan_next(void *state, struct batch *batch) {
    struct scan *scan = state;
    do {
        while (scan->chunk && scan->next_kind < RECORD_KIND_LIMIT) {
            unsigned kind = scan->next_kind++;
            if (scan->kinds >> kind & 1 && chunk_rows(scan->chunk, kind) &&
                schema_kind(kind)->chunk_class == scan->header->chunk_class) {
                fill(scan, kind, batch);
                return true;
            }
        }
    } while (load_next(scan));
    return false;
}

void native_scan_parts(void *state, pair_list *parts) {
    const struct scan *scan = state;
    for (size_t i = 0; i < scan->native->chunks.count; i++) {
        const struct chunk_header *header = &scan->native->chunks.items[i].header;
        if (!is_wanted(scan, &scan->native->chunks.items[i]))
            continue;
        bool launched = header->chunk_class == CHUNK_GPU;
        *LIST_ADD(*parts) =
            (struct pair){launched ? join_earliest_ns(scan->join, header) : header->first_ns, i};
    }
}

void native_scan_seek(void *state, uint64_t part) {
    struct scan *scan = state;
    scan->chunk = NULL;
    scan->next_chunk = part;
    scan->end_chunk = part + 1;
    join_in_full(scan->join);
}

const struct launch *native_scan_launches(void *state) {
    const struct scan *scan = state;
    return join_launches(scan->join);
}
