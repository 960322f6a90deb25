#include "trace/analysis/kernels.h"

#include "trace/model/demangle.h"

inline void kernels_add_row(struct kernel_row *into, const struct kernel_row *from) {
    into->count += from->count;
    if (!from->timed)
        return;
    into->min_ns = into->timed ? lesser(into->min_ns, from->min_ns) : from->min_ns;
    into->max_ns = greater(into->max_ns, from->max_ns);
    capped_add(&into->total_ns, from->total_ns);
    into->timed += from->timed;
}

void kernels_add(struct kernel_table *table, const struct cursor *cursor) {
    const uint64_t *names = cursor->batch.columns[COLUMN_kernel_name];
    const uint64_t *durations_ns = cursor->batch.columns[COLUMN_kernel_duration_ns];
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        size_t index = catalog_name_index(&cursor->trace->catalog, names[pick.row]);
        LIST_RESERVE(table->pending, index + 1);
        uint64_t duration_ns = durations_ns[pick.row];
        kernels_add_row(&table->pending.items[index],
                        &(struct kernel_row){.count = 1,
                                             .timed = pick.timing == TIMING_GOOD,
                                             .total_ns = duration_ns,
                                             .min_ns = duration_ns,
                                             .max_ns = duration_ns});
    }
}

static void add_named(struct kernel_table *table, struct text mangled,
                      const struct kernel_row *row) {
    size_t index = dictionary_add(&table->mangled, mangled);
    if (index == table->rows.count)
        LIST_ADD(table->rows)->mangled = table->mangled.texts.items[index];
    kernels_add_row(&table->rows.items[index], row);
    table->count += row->count;
    table->timed += row->timed;
    capped_add(&table->total_ns, row->total_ns);
}

void kernels_add_table(struct kernel_table *into, const struct kernel_table *from) {
    for (size_t i = 0; i < from->rows.count; i++)
        add_named(into, from->rows.items[i].mangled, &from->rows.items[i]);
}

void kernels_merge(struct kernel_table *table, const struct trace *trace) {
    for (size_t i = 0; i < table->pending.capacity; i++) {
        struct kernel_row *row = &table->pending.items[i];
        if (!row->count)
            continue;
        add_named(table, trace->catalog.names.texts.items[i], row);
        *row = (struct kernel_row){0};
    }
}

static int longest_first(const void *left, const void *right) {
    const struct kernel_row *a = left, *b = right;
    return a->total_ns != b->total_ns ? order_of(b->total_ns, a->total_ns)
                                      : text_compare(a->mangled, b->mangled);
}

void kernels_finish(struct kernel_table *table, size_t named) {
    LIST_SORT(table->rows, longest_first);
    for (size_t i = 0; i < lesser(named, table->rows.count); i++)
        table->rows.items[i].name = demangle(table->rows.items[i].mangled);
}

void kernels_free(struct kernel_table *table) {
    for (size_t i = 0; i < table->rows.count; i++)
        free((char *)table->rows.items[i].name.data);
    free(table->rows.items);
    free(table->pending.items);
    dictionary_free(&table->mangled);
}
