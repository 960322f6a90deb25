#include "trace/analysis/diff/work.h"

#include "trace/analysis/diff/kernel_identity.h"
#include "trace/analysis/kernel_classes.h"
#include "trace/analysis/tree.h"
#include "trace/analysis/words.h"
#include "trace/model/demangle.h"
#include "trace/model/walk.h"

#include <math.h>

struct open_item {
    uint32_t path; // PATH_ROOT while it is closed
    uint64_t since_ns;
};

struct reader {
    struct items *items;
    struct item_names *names;
    struct diff_side *side;
    size_t which;
    LIST(uint32_t) ids; // by the catalog's index of a name: its identity plus 1
    LIST(struct open_item) slots;

    bool counting;
    uint64_t step; // from 1, and unlike any of the other side's
    unsigned stage, batch;
};

void item_names_init(struct item_names *names) {
    *names = (struct item_names){0};
    paths_init(&names->paths);
}

void item_names_free(struct item_names *names) {
    for (size_t i = 0; i < names->list.count; i++)
        free((char *)names->list.items[i].text.data);
    free(names->list.items);
    dictionary_free(&names->identities);
    paths_free(&names->paths);
}

static uint64_t number_of(struct item_key key) {
    return (uint64_t)key.id << 24 | (uint64_t)(key.kind << 16 | key.stage << 8 | key.fair);
}

size_t items_find(const struct items *items, struct item_key key) {
    return idmap_find(&items->keys, number_of(key));
}

struct item *items_at(struct items *items, struct item_key key) {
    size_t index = idmap_add(&items->keys, number_of(key));
    if (index == items->list.count)
        LIST_ADD(items->list)->key = key;
    return &items->list.items[index];
}

void items_free(struct items *items) {
    idmap_free(&items->keys);
    free(items->list.items);
}

static uint32_t id_of(struct item_names *names, struct text name) {
    struct text demangled = demangle(name), identity = kernel_identity(demangled);
    size_t id = dictionary_add(&names->identities, identity);
    free((char *)identity.data);
    if (id < names->list.count)
        free((char *)demangled.data);
    else
        *LIST_ADD(names->list) = (struct item_name){
            demangled,
            kernel_class_of(name) == CLASS_COMMUNICATION ? FIGURE_COMMUNICATION : FIGURE_COMPUTE};
    return (uint32_t)id;
}

static uint32_t id_of_work(struct reader *reader, const struct merged *row) {
    const struct record_transfer *transfer = &row->record.transfer;
    struct catalog *catalog = &reader->side->trace->catalog;
    bool copy = row->kind == RECORD_TRANSFER;
    uint32_t index = copy ? 2 * (PINNINGS * transfer->direction + pinning_of(transfer->flags)) + 1
                          : 2 * (uint32_t)catalog_name_index(catalog, row->record.kernel.name);
    LIST_RESERVE(reader->ids, (size_t)index + 1);
    if (!reader->ids.items[index])
        reader->ids.items[index] =
            1 + id_of(reader->names,
                      copy ? text_of(words_transfer(transfer->direction, transfer->flags))
                           : catalog_name(catalog, row->record.kernel.name));
    return reader->ids.items[index] - 1;
}

static struct item_sums *sums_now(struct reader *reader, enum item_kind kind, uint32_t id) {
    struct item *item = items_at(
        reader->items, (struct item_key){.id = id, .kind = kind, .stage = (uint8_t)reader->stage});
    item->sums[reader->which].steps += item->last_step != reader->step;
    item->last_step = reader->step;
    return &item->sums[reader->which];
}

static void add_work(struct reader *reader, const struct visit *visit) {
    const struct merged *row = visit->row;
    bool timed = row->timing == TIMING_GOOD;
    double duration_ns = timed ? (double)work_duration_ns(row) : 0;
    struct item_sums *sums = sums_now(reader, row->kind == RECORD_KERNEL ? ITEM_KERNEL : ITEM_COPY,
                                      id_of_work(reader, row));
    sums->amounts[MEASURE_GPU][reader->batch] += duration_ns;
    sums->amounts[MEASURE_CALLS][reader->batch]++;
    sums->untimed += !timed;
    for (uint32_t path = visit->path; path != PATH_ROOT;
         path = reader->names->paths.list.items[path].parent) {
        sums = sums_now(reader, ITEM_SCOPE, path);
        sums->amounts[MEASURE_GPU][reader->batch] += duration_ns;
        sums->untimed += !timed;
    }
}

static void hand_in(struct reader *reader, struct open_item *open, uint64_t now_ns) {
    if (reader->counting && open->path != PATH_ROOT && now_ns > open->since_ns)
        sums_now(reader, ITEM_SCOPE, open->path)->amounts[MEASURE_HOST][reader->batch] +=
            (double)(now_ns - open->since_ns);
    open->since_ns = now_ns;
}

static void enter(struct reader *reader, const struct visit *visit) {
    LIST_RESERVE(reader->slots, (size_t)visit->slot + 1);
    reader->slots.count = greater(reader->slots.count, (size_t)visit->slot + 1);
    reader->slots.items[visit->slot] = (struct open_item){visit->path, visit->time_ns};
    if (reader->counting && visit->path != PATH_ROOT)
        sums_now(reader, ITEM_SCOPE, visit->path)->amounts[MEASURE_CALLS][reader->batch]++;
}

static void turn(struct reader *reader, const struct visit *visit) {
    const pair_list *steps = &reader->side->work_steps;
    for (size_t slot = 0; slot < reader->slots.count; slot++)
        hand_in(reader, &reader->slots.items[slot], visit->time_ns);
    struct maybe at = side_work_step(reader->side, &visit->moment);
    reader->counting = at.known;
    if (!reader->counting)
        return;
    reader->step = SIDES * at.value + reader->which + 1;
    reader->stage = (unsigned)(steps->items[at.value].value / BATCHES);
    reader->batch = (unsigned)(steps->items[at.value].value % BATCHES);
}

static void walk_side(struct reader *reader, bool whole) {
    struct diff_side *side = reader->side;
    struct walk *walk = walk_open(side->trace, side->selection, &reader->names->paths, WALK_SCOPES);
    for (const struct visit *visit; (visit = walk_next(walk));) {
        if (visit->kind == VISIT_TURN && !whole) {
            turn(reader, visit);
        } else if (visit->kind == VISIT_ENTER) {
            enter(reader, visit);
        } else if (visit->kind == VISIT_LEAVE && visit->slot < reader->slots.count) {
            hand_in(reader, &reader->slots.items[visit->slot], visit->time_ns);
            reader->slots.items[visit->slot].path = PATH_ROOT;
        } else if (visit->kind == VISIT_WORK && reader->counting) {
            add_work(reader, visit);
        }
    }
    notes_on_paths(side->notes, &reader->names->paths, walk_close(walk));
}

static void count_step(struct diff_side *side, uint64_t place) {
    for (enum figure figure = 0; figure < FIGURE_LIMIT; figure++)
        if (figure_kinds[figure].basis == BASIS_WORK)
            batched_add(&side->stages[place / BATCHES].figures[figure], STATISTIC_MEAN,
                        (unsigned)(place % BATCHES), 0);
}

static void add_to_figures(const struct reader *reader, const struct item *item) {
    const struct item_sums *sums = &item->sums[reader->which];
    struct batched *figures = reader->side->stages[item->key.stage].figures;
    bool kernel = item->key.kind == ITEM_KERNEL;
    struct batched *time =
        &figures[kernel ? reader->names->list.items[item->key.id].figure : FIGURE_COPIES];
    for (size_t batch = 0; batch < BATCHES; batch++) {
        time->amounts[batch] += sums->amounts[MEASURE_GPU][batch];
        figures[FIGURE_KERNELS].amounts[batch] += kernel ? sums->amounts[MEASURE_CALLS][batch] : 0;
    }

    time->slack += item_slack_ns(item->key.kind, sums);
}

double item_slack_ns(enum item_kind kind, const struct item_sums *sums) {
    double total_ns = 0, calls = 0;
    for (size_t batch = 0; batch < BATCHES; batch++) {
        total_ns += sums->amounts[MEASURE_GPU][batch];
        calls += sums->amounts[MEASURE_CALLS][batch];
    }
    double timed = calls - sums->untimed;
    return sums->untimed <= 0                    ? 0
           : kind == ITEM_SCOPE || total_ns <= 0 ? INFINITY
                                                 : total_ns * sums->untimed / timed;
}

void items_read(struct items *items, struct item_names *names, struct diff_side *side, size_t which,
                bool whole) {
    struct reader reader = {items, names, side, which, .counting = whole, .step = which + 1};
    if (whole ? !side->stages[STAGE_NONE].chosen[BASIS_WORK].count : !side->work_steps.count)
        return;
    walk_side(&reader, whole);
    if (whole)
        count_step(side, 0);
    for (size_t i = 0; i < side->work_steps.count; i++)
        count_step(side, side->work_steps.items[i].value);
    for (size_t i = 0; i < items->list.count; i++)
        if (items->list.items[i].key.kind != ITEM_SCOPE)
            add_to_figures(&reader, &items->list.items[i]);
    free(reader.ids.items);
    free(reader.slots.items);
}
