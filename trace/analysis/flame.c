#include "trace/analysis/flame.h"

#include "trace/analysis/words.h"
#include "trace/model/demangle.h"
#include "trace/model/frames.h"
#include "trace/model/walk.h"

#include <string.h>

enum { NODES_LIMIT = 1 << 21, MODULE_DEPTH_LIMIT = 64 };

struct reader {
    struct flame *flame;
    struct trace *trace;
    const struct selection *selection;
    struct notes *notes;
    struct idmap chain_keys; // a phase with a path, a stack or a module
    LIST(uint32_t) chains;   // the node of each
    LIST(uint32_t) kernels;  // a frame plus 1, by the catalog's index of its name
    uint64_t untimed;
    bool has_stacks, has_any;
};

void flame_init(struct flame *flame, struct flame_view view) {
    *flame = (struct flame){.view = view};
    paths_init(&flame->paths);
    idmap_add(&flame->node_keys, UINT64_MAX);
    *LIST_ADD(flame->nodes) = (struct flame_node){0};
}

void flame_free(struct flame *flame) {
    paths_free(&flame->paths);
    dictionary_free(&flame->frame_keys);
    idmap_free(&flame->node_keys);
    free(flame->frames.items);
    free(flame->nodes.items);
}

static uint32_t frame_of(struct flame *flame, struct flame_frame frame) {
    size_t index =
        dictionary_add(&flame->frame_keys, (struct text){(const char *)&frame, sizeof frame});
    if (index == flame->frames.count)
        *LIST_ADD(flame->frames) = frame;
    return (uint32_t)index;
}

static uint32_t frame_named(struct flame *flame, struct text name) {
    uint32_t word = paths_word(&flame->paths, name.size ? name : text_of("(no name)"));
    return frame_of(flame, (struct flame_frame){.name = word});
}

// Once the table is full, a new node is its parent.
static uint32_t child_of(struct flame *flame, uint32_t parent, uint32_t frame) {
    uint64_t key = (uint64_t)parent << 32 | frame;
    if (flame->nodes.count == NODES_LIMIT && idmap_find(&flame->node_keys, key) == IDMAP_ABSENT) {
        flame->paths.full = true;
        return parent;
    }
    size_t index = idmap_add(&flame->node_keys, key);
    if (index == flame->nodes.count)
        *LIST_ADD(flame->nodes) = (struct flame_node){.parent = parent, .frame = frame};
    return (uint32_t)index;
}

static uint32_t child_named(struct flame *flame, uint32_t parent, struct text name) {
    return child_of(flame, parent, frame_named(flame, name));
}

static uint32_t under_stack(struct reader *reader, uint32_t node, uint32_t stack) {
    struct paths *paths = &reader->flame->paths;
    if (!stack)
        return child_named(reader->flame, node, text_of("(no stack)"));
    struct stack frames = frames_of_stack(reader->trace, stack);
    reader->has_stacks = true;
    ARRAY_EACH (const struct frame, frame, frames.frames, frames.count) {
        char *described = frames_describe(frame);
        struct flame_frame words = {paths_word(paths, text_of(described)),
                                    frame->function.size ? paths_word(paths, frame->function) : 0,
                                    paths_word(paths, frame->file), frame->line};
        node = child_of(reader->flame, node, frame_of(reader->flame, words));
        free(described);
    }
    return node;
}

static uint32_t under_path(struct reader *reader, uint32_t node, uint32_t path) {
    const struct paths *paths = &reader->flame->paths;
    LIST(uint32_t) words = {0};
    for (; path != PATH_ROOT; path = paths->list.items[path].parent)
        *LIST_ADD(words) = paths->list.items[path].word;
    while (words.count)
        node = child_named(reader->flame, node, paths_text(paths, words.items[--words.count]));
    free(words.items);
    return node;
}

// "blocks.0.mlp" lies under "blocks.0", and that under "blocks".
static uint32_t under_module(struct reader *reader, uint32_t node, uint32_t module) {
    struct text name =
        module ? catalog_name(&reader->trace->catalog, module) : text_of("(no module)");
    for (uint32_t size = 1, depth = 0; size < name.size && depth < MODULE_DEPTH_LIMIT; size++) {
        if (name.data[size] == '.') {
            node = child_named(reader->flame, node, (struct text){name.data, size});
            depth++;
        }
    }
    return child_named(reader->flame, node, name);
}

// `scope` is a path for GPU work, and a module for memory.
static uint32_t chain_of(struct reader *reader, enum step_phase phase, uint32_t scope,
                         uint32_t stack) {
    struct flame_view view = reader->flame->view;
    uint32_t id = view.by == TREE_BY_STACK ? stack : scope;
    size_t index = idmap_add(&reader->chain_keys, (uint64_t)phase << 32 | id);
    if (index < reader->chains.count)
        return reader->chains.items[index];
    uint32_t node = FLAME_ROOT;
    if (words_phase(phase))
        node = child_named(reader->flame, node, text_of(words_phase(phase)));
    if (view.by == TREE_BY_STACK)
        node = under_stack(reader, node, id);
    else if (view.measure == MEASURE_TIME || view.measure == MEASURE_COPIED)
        node = under_path(reader, node, id);
    else
        node = under_module(reader, node, id);
    return *LIST_ADD(reader->chains) = node;
}

static void weigh(struct reader *reader, uint32_t index, uint64_t count, uint64_t amount) {
    struct flame_node *node = &reader->flame->nodes.items[index];
    node->count += count;
    capped_add(&node->amount, amount);
    reader->has_any = true;
}

static uint32_t frame_of_work(struct reader *reader, const struct merged *work) {
    const struct record_transfer *transfer = &work->record.transfer;
    struct catalog *catalog = &reader->trace->catalog;
    if (work->kind == RECORD_TRANSFER)
        return frame_named(reader->flame,
                           text_of(words_transfer(transfer->direction, transfer->flags)));
    size_t index = catalog_name_index(catalog, work->record.kernel.name);
    LIST_RESERVE(reader->kernels, index + 1);
    if (!reader->kernels.items[index]) {
        struct text name = demangle(catalog_name(catalog, work->record.kernel.name));
        reader->kernels.items[index] = frame_named(reader->flame, name) + 1;
        free((char *)name.data);
    }
    return reader->kernels.items[index] - 1;
}

static uint64_t read_work(struct reader *reader) {
    static const unsigned options[TREE_BY_LIMIT] = {
        [TREE_BY_SCOPE] = WALK_SCOPES, [TREE_BY_CLASS] = WALK_SCOPES | WALK_BY_CLASS};
    struct flame *flame = reader->flame;
    bool copied = flame->view.measure == MEASURE_COPIED;
    struct walk *walk =
        walk_open(reader->trace, reader->selection, &flame->paths, options[flame->view.by]);
    for (const struct visit *visit; (visit = walk_next(walk));) {
        const struct merged *work = visit->row;
        if (visit->kind != VISIT_WORK || (copied && work->kind != RECORD_TRANSFER))
            continue;
        bool timed = work->timing == TIMING_GOOD;
        uint64_t time_ns = timed ? work_duration_ns(work) : 0;
        uint32_t chain = chain_of(reader, visit->moment.phase, visit->path, work->launch.stack);
        weigh(reader, child_of(flame, chain, frame_of_work(reader, work)), 1,
              copied ? work->record.transfer.bytes : time_ns);
        reader->untimed += !timed && !copied;
    }
    return walk_close(walk);
}

// A framework cuts its tensors from CUDA allocations, so only one of the two may count.
static void read_allocations(struct reader *reader, uint64_t kind) {
    struct cursor cursor;
    cursor_open(&cursor, reader->trace, kind, reader->selection);
    while (cursor_next(&cursor)) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            union record record;
            batch_record(&cursor.batch, cursor.picks.items[i].row, &record);
            struct block block = kind == KIND(TENSOR) ? block_of_tensor(&record.tensor)
                                                      : block_of_allocation(&record.allocation);
            unsigned device =
                kind == KIND(TENSOR) ? record.tensor.device : record.allocation.device;
            if (!block.freed.time_ns && device < DEVICE_ALL)
                weigh(reader, chain_of(reader, STEP_PHASE_NONE, block.module, block.stack), 1,
                      block.bytes);
        }
    }
    cursor_close(&cursor);
}

static void read_held(struct reader *reader) {
    struct memory_moment moment;
    enum memory_at at = reader->flame->view.at;
    memory_moment_read(&moment, reader->trace, reader->selection, at == AT_ANY ? AT_PEAK : at,
                       reader->notes);
    for (size_t i = 0; i < moment.devices.count; i++) {
        struct device_moment *device = &moment.devices.items[i];
        uint64_t unlisted_bytes = memory_moment_bytes(device);
        snapshot_place(&device->state, reader->trace, true);
        for (size_t each = 0; each < device->state.blocks.list.count; each++) {
            const struct block *block = &device->state.blocks.list.items[each];
            if (!memory_moment_counts(device, block))
                continue;
            weigh(reader, chain_of(reader, block->born.phase, block->module, block->stack), 1,
                  block->bytes);
            unlisted_bytes = floored_difference(unlisted_bytes, block->bytes);
        }
        if (unlisted_bytes)
            weigh(reader, child_named(reader->flame, FLAME_ROOT, text_of("(not listed)")), 0,
                  unlisted_bytes);
    }
    memory_moment_free(&moment);
}

void flame_read(struct flame *flame, struct trace *trace, const struct selection *selection,
                struct notes *notes) {
    struct reader reader = {.flame = flame, .trace = trace, .selection = selection, .notes = notes};
    uint64_t left_out = 0;
    if (flame->view.measure == MEASURE_HELD) {
        read_held(&reader);
    } else if (flame->view.measure == MEASURE_ALLOCATED) {
        read_allocations(&reader, KIND(TENSOR));
        if (!reader.has_any)
            read_allocations(&reader, KIND(ALLOCATION));
    } else {
        left_out = read_work(&reader);
    }
    notes_on_paths(notes, &flame->paths, left_out);
    if (reader.untimed)
        notes_count(notes, trace->rank, reader.untimed, "record",
                    "of GPU work had no usable time, and added none.");
    if (!reader.has_any)
        notes_say(notes, trace->rank, "There is nothing to measure in what is selected.");
    else if (flame->view.by == TREE_BY_STACK && !reader.has_stacks)
        notes_say(notes, trace->rank, "No stacks were recorded; GPUSHIM_RECORD=+stacks does that.");
    idmap_free(&reader.chain_keys);
    free(reader.chains.items);
    free(reader.kernels.items);
}
