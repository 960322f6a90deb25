#include "trace/analysis/memory/modules.h"

#include "trace/model/cursor.h"

static void add_reading(struct module_table *table, struct idmap *modules, struct origins *origins,
                        const struct record_reading *reading) {
    struct text name = origins_name(origins, reading->module);
    size_t index = idmap_add(modules, (uintptr_t)name.data);
    if (index >= table->rows.count)
        *LIST_ADD(table->rows) = (struct module_row){.name = name, .first_ns = reading->time_ns};
    struct module_row *row = &table->rows.items[index];
    row->first_ns = lesser(row->first_ns, reading->time_ns);
    row->calls += reading->moment == MOMENT_BEFORE_FORWARD;
    bool knows_host = reading->host_bytes || !origins->trace->catalog.losses[LOSS_HOST_TENSORS];
    if (reading->time_ns >= row->at[reading->moment].time_ns)
        row->at[reading->moment] = (struct totals_reading){
            reading->time_ns, known(reading->allocated_bytes), known(reading->reserved_bytes),
            known_if(knows_host, reading->host_bytes)};
}

static void read_readings(struct module_table *table, struct origins *origins,
                          const struct selection *selection) {
    struct idmap modules = {0};
    struct cursor cursor;
    cursor_open(&cursor, origins->trace, KIND(READING), selection);
    while (cursor_next(&cursor)) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            struct record_reading reading;
            batch_record(&cursor.batch, cursor.picks.items[i].row, &reading);
            if (reading.moment < MOMENT_LIMIT && cursor.picks.items[i].timing == TIMING_GOOD)
                add_reading(table, &modules, origins, &reading);
        }
    }
    cursor_close(&cursor);
    idmap_free(&modules);
}

// It has no length if there is none.
static struct record_step last_traced_step(struct trace *trace, const struct selection *selection,
                                           uint64_t before_ns) {
    struct record_step last = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, KIND(STEP), selection);
    while (cursor_next(&cursor)) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            struct pick pick = cursor.picks.items[i];
            uint64_t start_ns = cursor.batch.columns[COLUMN_step_start_ns][pick.row];
            if (pick.timing == TIMING_GOOD &&
                cursor.batch.columns[COLUMN_step_flags][pick.row] & STEP_TRACED &&
                start_ns <= before_ns && start_ns >= last.start_ns)
                batch_record(&cursor.batch, pick.row, &last);
        }
    }
    cursor_close(&cursor);
    return last;
}

static uint64_t last_forward_ns(const struct module_table *table) {
    uint64_t last_ns = 0;
    for (size_t i = 0; i < table->rows.count; i++)
        last_ns = greater(last_ns, table->rows.items[i].at[MOMENT_BEFORE_FORWARD].time_ns);
    return last_ns;
}

static void narrow_to_step(struct module_table *table, struct origins *origins,
                           const struct record_step *step) {
    struct selection own =
        selection_between(origins->trace, step->start_ns, step->start_ns + step->duration_ns);
    struct module_table narrow = {
        .step = known(step->number),
        .step_end = {.time_ns = own.to_ns,
                     .allocated_bytes = known_if(step->flags & STEP_TENSORS, step->allocated_bytes),
                     .host_bytes = known_if(step->flags & STEP_HOST_TENSORS, step->host_bytes)},
    };
    read_readings(&narrow, origins, &own);
    if (!narrow.rows.count)
        return;
    modules_free(table);
    *table = narrow;
}

static int row_order(const void *left, const void *right) {
    return order_of(((const struct module_row *)left)->first_ns,
                    ((const struct module_row *)right)->first_ns);
}

void modules_read(struct module_table *table, struct origins *origins,
                  const struct selection *selection) {
    read_readings(table, origins, selection);
    if (!table->rows.count)
        return;
    struct record_step step = last_traced_step(origins->trace, selection, last_forward_ns(table));
    if (step.duration_ns)
        narrow_to_step(table, origins, &step);
    LIST_SORT(table->rows, row_order);
}

void modules_free(struct module_table *table) {
    free(table->rows.items);
}
