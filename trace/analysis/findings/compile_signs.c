#include "trace/analysis/findings/compile_signs.h"

#include "trace/analysis/kernel_classes.h"

enum { NAMES_LIMIT = 1 << 20, SIGNS_LIMIT = 1 << 18 };

#define COMPILING_WORDS "compile compiling compilation autotun"
#define GENERATED_WORDS "triton_ _fusion"

struct kernel_seen {
    uint64_t first_ns, last_grid;
    bool launched, generated;
};

static void add_sign(struct compile_signs *signs, enum sign sign, uint64_t time_ns, uint64_t name) {
    if (signs->times[sign].count < SIGNS_LIMIT)
        *LIST_ADD(signs->times[sign]) = (struct pair){time_ns, name};
}

static void add_grid(struct compile_signs *signs, const struct batch *batch, size_t row) {
    uint64_t name = batch->columns[COLUMN_kernel_name][row];
    uint64_t grid =
        batch->columns[COLUMN_kernel_grid_x][row] ^ batch->columns[COLUMN_kernel_grid_y][row] << 28;
    pair_list *times = &signs->times[SIGN_NEW_GRID];
    if (grid == signs->kernels.items[name].last_grid || times->count == SIGNS_LIMIT)
        return;
    signs->kernels.items[name].last_grid = grid;
    if (idmap_add(&signs->grids, grid * NAMES_LIMIT + name) == times->count)
        add_sign(signs, SIGN_NEW_GRID, batch_anchor_ns(batch, row), name);
}

// Names are numbered densely, so that their ids can be indexes: this runs for every kernel.
static void add_kernels(struct compile_signs *signs, const struct cursor *cursor) {
    const uint64_t *names = cursor->batch.columns[COLUMN_kernel_name];
    for (size_t i = 0; i < cursor->picks.count; i++) {
        size_t row = cursor->picks.items[i].row;
        if (names[row] >= NAMES_LIMIT)
            continue;
        if (names[row] >= signs->kernels.capacity)
            LIST_RESERVE(signs->kernels, names[row] + 1);
        struct kernel_seen *seen = &signs->kernels.items[names[row]];
        if (!seen->launched) {
            struct text name = catalog_name(&cursor->trace->catalog, names[row]);
            *seen = (struct kernel_seen){FOREVER, 0, true, name_has_one_of(name, GENERATED_WORDS)};
        }
        seen->first_ns = lesser(seen->first_ns, batch_anchor_ns(&cursor->batch, row));
        if (seen->generated)
            add_grid(signs, &cursor->batch, row);
    }
}

static void add_captures(struct compile_signs *signs, const struct batch *batch) {
    const uint64_t *categories = batch->columns[COLUMN_call_category];
    for (size_t row = 0; row < batch->rows; row++)
        if (categories[row] == CALL_CAPTURE)
            add_sign(signs, SIGN_CAPTURE, batch->columns[COLUMN_call_start_ns][row], 0);
}

// The labels of code that has been compiled say "compiled".
static void add_labels(struct compile_signs *signs, const struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    const uint64_t *durations_ns = batch->columns[COLUMN_range_duration_ns];
    for (size_t row = 0; row < batch->rows; row++) {
        if (durations_ns[row] < COMPILING_LEAST_NS / 2)
            continue;
        uint64_t name = batch->columns[COLUMN_range_name][row];
        struct text label = name ? catalog_name(&cursor->trace->catalog, name)
                                 : batch->texts[COLUMN_range_text][row];
        if (name_has_one_of(label, COMPILING_WORDS) && !name_has_one_of(label, "compiled"))
            add_sign(signs, SIGN_LABEL, batch->columns[COLUMN_range_start_ns][row], 0);
    }
}

void signs_add_batch(struct compile_signs *signs, const struct cursor *cursor) {
    if (cursor->batch.kind == RECORD_KERNEL)
        add_kernels(signs, cursor);
    else if (cursor->batch.kind == RECORD_CALL)
        add_captures(signs, &cursor->batch);
    else if (cursor->batch.kind == RECORD_RANGE)
        add_labels(signs, cursor);
}

// One kernel can have several ids.
static void sort_signs(struct compile_signs *signs, struct catalog *catalog) {
    pair_list ids = {0}, scratch = {0};
    for (size_t name = 0; name < signs->kernels.capacity; name++)
        if (signs->kernels.items[name].launched)
            *LIST_ADD(ids) = (struct pair){signs->kernels.items[name].first_ns, name};
    pairs_sort(&ids, &scratch);
    struct idmap seen = {0};
    for (size_t i = 0; i < ids.count; i++) {
        size_t fresh = seen.keys.count;
        if (idmap_add(&seen, catalog_name_index(catalog, ids.items[i].value)) == fresh)
            add_sign(signs, SIGN_NEW_KERNEL, ids.items[i].key, ids.items[i].value);
    }
    for (enum sign sign = 0; sign < SIGNS; sign++)
        pairs_sort(&signs->times[sign], &scratch);
    signs->sorted = true;
    idmap_free(&seen);
    free(ids.items);
    free(scratch.items);
}

const struct pair *signs_find(struct compile_signs *signs, struct catalog *catalog, enum sign sign,
                              uint64_t from_ns, uint64_t to_ns) {
    if (!signs->sorted)
        sort_signs(signs, catalog);
    const pair_list *times = &signs->times[sign];
    size_t at = pairs_search(times, from_ns);
    return at < times->count && times->items[at].key < to_ns ? &times->items[at] : NULL;
}

void signs_free(struct compile_signs *signs) {
    for (enum sign sign = 0; sign < SIGNS; sign++)
        free(signs->times[sign].items);
    free(signs->kernels.items);
    idmap_free(&signs->grids);
}
