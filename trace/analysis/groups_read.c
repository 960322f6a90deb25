// Finds the keys of each piece of GPU work, or of another trace's group, and adds it to its group.
#include "trace/analysis/groups.h"

#include "trace/analysis/kernel_classes.h"
#include "trace/analysis/occupancy.h"
#include "trace/analysis/words.h"
#include "trace/model/sites.h"
#include "trace/model/walk.h"

#include <string.h>

// Beyond so many durations in all, a group that has more than a few keeps only estimates.
enum { ROWS_LIMIT = 1 << 19, SHAPES_LIMIT = 1 << 20, EXACT_LIMIT = 1 << 20, FEW = 512 };

struct name_facts {
    bool found, matches;
    uint32_t key, class;
    uint32_t inputs; // as a word
};

struct reader {
    struct groups *groups;
    struct catalog *catalog;
    struct sites sites;
    struct scaling scaling;
    uint64_t anchor_ns; // of the work being added
    bool wants_launch;
    LIST(struct name_facts) names; // by the catalog's index
    struct name_facts transfers[TRANSFER_DIRECTIONS + 1][PINNINGS];
};

struct piece_of_work {
    const struct name_facts *name;
    const struct visit *visit; // NULL unless the keys take a walk
    uint64_t stream, duration_ns, bytes;
    uint32_t launch;
    bool timed;
};

static struct name_facts facts_of(struct groups *groups, struct text name,
                                  enum kernel_class class) {
    return (struct name_facts){.found = true,
                               .matches = grouping_matches(&groups->grouping, name),
                               .key = (uint32_t)dictionary_add(&groups->names, name) + 1,
                               .class = class + 1};
}

static struct name_facts *name_at(struct reader *reader, uint64_t id) {
    size_t index = catalog_name_index(reader->catalog, id);
    LIST_RESERVE(reader->names, index + 1);
    return &reader->names.items[index];
}

static struct name_facts *kernel_name(struct reader *reader, uint64_t id) {
    struct name_facts *facts = name_at(reader, id);
    if (!facts->found) {
        struct text name = catalog_name(reader->catalog, id);
        bool classed = grouping_has(&reader->groups->grouping, BY_CLASS);
        *facts = facts_of(reader->groups, name, classed ? kernel_class_of(name) : CLASS_OTHER);
    }
    return facts;
}

static uint32_t inputs_word(struct reader *reader, uint32_t id) {
    if (!id)
        return NO_WORD;
    struct name_facts *facts = name_at(reader, id);
    if (!facts->inputs)
        facts->inputs = paths_word(&reader->groups->paths, catalog_name(reader->catalog, id));
    return facts->inputs;
}

static uint32_t shape_key(struct groups *groups, struct text bytes) {
    groups->shapes_full |= groups->launches.texts.count == SHAPES_LIMIT;
    return groups->shapes_full ? 0 : (uint32_t)dictionary_add(&groups->launches, bytes) + 1;
}

static uint32_t launch_key(struct reader *reader, const struct record_kernel *kernel) {
    struct groups *groups = reader->groups;
    struct launch_shape shape = {{kernel->grid_x, kernel->grid_y, kernel->grid_z},
                                 {kernel->block_x, kernel->block_y, kernel->block_z},
                                 kernel->registers,
                                 kernel->shared_bytes,
                                 (uint32_t)occupancy_of(reader->catalog, kernel).value};
    struct text bytes = {(const char *)&shape, sizeof shape};
    if (!kernel->grid_x && !kernel->block_x)
        return 0;
    return shape_key(groups, bytes);
}

static uint32_t key_of(struct reader *reader, const struct piece_of_work *work, enum group_by by) {
    struct groups *groups = reader->groups;
    const struct visit *visit = work->visit;
    if (by == BY_NAME)
        return work->name->key;
    if (by == BY_CLASS)
        return work->name->class;
    if (by == BY_STREAM)
        return (uint32_t)idmap_add(&groups->streams, work->stream) + 1;
    if (by == BY_LAUNCH || !visit)
        return work->launch;
    const struct path *path = &groups->paths.list.items[visit->path];
    switch (by) {
    case BY_PHASE:
        return visit->moment.phase;
    case BY_LINE:
        return sites_line(&reader->sites, visit->row->launch.stack);
    case BY_STACK:
        return sites_path(&reader->sites, visit->row->launch.stack);
    case BY_SHAPE:
        return inputs_word(reader, visit->inputs);
    default:
        return by == BY_OPERATOR ? path->op : by == BY_MODULE ? path->module : path->label;
    }
}

// IDMAP_ABSENT once there are too many.
static size_t extend(struct idmap *level, size_t so_far, uint32_t key) {
    uint64_t both = (uint64_t)so_far << 32 | key;
    return level->keys.count < ROWS_LIMIT ? idmap_add(level, both) : idmap_find(level, both);
}

static inline struct group *group_at(struct groups *groups, struct group_table *table,
                                     const uint32_t keys[BY_LIMIT]) {
    const struct grouping *grouping = &groups->grouping;
    size_t index = table == &groups->copies ? keys[BY_NAME] : 0;
    for (size_t i = 0; i < grouping->by_count && index != IDMAP_ABSENT; i++) {
        size_t by = grouping->by[i];
        groups->seen[by] |= keys[by] != 0;
        index = extend(&table->levels[i], index, keys[by]);
    }
    uint32_t place = 0;
    if (grouping->period && index != IDMAP_ABSENT) {
        LIST_RESERVE(table->turns, index + 1);
        place = (uint32_t)(table->turns.items[index]++ % grouping->period);
        index = extend(&table->levels[BY_LIMIT], index, place);
    }
    if (index == table->rows.count) {
        struct group *group = LIST_ADD(table->rows);
        memcpy(group->keys, keys, sizeof group->keys);
        group->place = place;
    }
    return index == IDMAP_ABSENT ? NULL : &table->rows.items[index];
}

// Copies always go by their names too, since their bandwidths differ so much.
static struct group *group_of(struct reader *reader, struct group_table *table,
                              const struct piece_of_work *work) {
    struct groups *groups = reader->groups;
    uint32_t keys[BY_LIMIT] = {[BY_NAME] = table == &groups->copies ? work->name->key : 0};
    for (size_t i = 0; i < groups->grouping.by_count; i++)
        keys[groups->grouping.by[i]] = key_of(reader, work, groups->grouping.by[i]);
    return group_at(groups, table, keys);
}

static void add_shape(struct groups *groups, struct group *group, uint32_t launch,
                      uint64_t time_ns) {
    groups->shapes_full |= groups->shape_ns.count == SHAPES_LIMIT;
    if (groups->shapes_full)
        return;
    uint64_t row = (uint64_t)(group - groups->kernels.rows.items);
    size_t index = idmap_add(&groups->shape_uses, row << 32 | launch);
    if (index == groups->shape_ns.count) {
        *LIST_ADD(groups->shape_ns) = 0;
        group->shapes++;
    }
    uint64_t *total_ns = &groups->shape_ns.items[index];
    capped_add(total_ns, time_ns);
    if (!group->main_shape || *total_ns > group->main_shape_ns) {
        group->main_shape = launch;
        group->main_shape_ns = *total_ns;
    }
}

static void bound_durations(const struct groups *groups, struct group *group) {
    if (groups->kernels.matched.timed + groups->copies.matched.timed > EXACT_LIMIT &&
        group->durations_ns.count > FEW)
        distribution_keep_estimates(&group->durations_ns);
}

static void add_details(struct groups *groups, struct group *group,
                        const struct piece_of_work *work) {
    if (work->launch)
        add_shape(groups, group, work->launch, work->timed ? work->duration_ns : 0);
    if (!work->timed)
        return;
    distribution_add(&group->durations_ns, work->duration_ns);
    bound_durations(groups, group);
}

// Returns the group, if the work matches and there is room.
static struct group *add_sums(struct reader *reader, struct group_table *table,
                              const struct piece_of_work *work, const struct kernel_row *sums) {
    capped_add(&table->all_ns, sums->timed ? sums->total_ns : 0);
    if (!work->name->matches)
        return NULL;
    kernels_add_row(&table->matched, sums);
    struct group *group = group_of(reader, table, work);
    if (group)
        kernels_add_row(&group->sums, sums);
    else
        reader->groups->ungrouped += sums->count;
    return group;
}

static void add_scaled(const struct reader *reader, struct group_table *table, struct group *group,
                       const struct piece_of_work *work) {
    const struct scaled *weight = scaling_weight(&reader->scaling, reader->anchor_ns);
    uint64_t time_ns = work->timed ? work->duration_ns : 0;
    if (!weight)
        return;
    scaled_add_record(&table->all_added, weight, time_ns);
    if (work->name->matches)
        scaled_add_record(&table->matched_added, weight, time_ns);
    if (!group)
        return;
    if (!group->added)
        group->added = heap_zeroed(1, sizeof *group->added);
    scaled_add_record(group->added, weight, time_ns);
}

static void add(struct reader *reader, struct group_table *table,
                const struct piece_of_work *work) {
    struct kernel_row one = {.count = 1,
                             .timed = work->timed,
                             .total_ns = work->duration_ns,
                             .min_ns = work->duration_ns,
                             .max_ns = work->duration_ns};
    struct group *group = add_sums(reader, table, work, &one);
    if (reader->scaling.times.count)
        add_scaled(reader, table, group, work);
    if (!group)
        return;
    capped_add(&group->bytes, work->bytes);
    capped_add(&group->timed_bytes, work->timed ? work->bytes : 0);
    if (reader->groups->grouping.in_detail)
        add_details(reader->groups, group, work);
}

static void add_kernel(struct reader *reader, const struct record_kernel *kernel,
                       enum timing timing, const struct visit *visit) {
    struct name_facts facts = *kernel_name(reader, kernel->name); // the list may yet grow
    add(reader, &reader->groups->kernels,
        &(struct piece_of_work){
            .name = &facts,
            .visit = visit,
            .stream = (uint64_t)kernel->device << 32 | kernel->stream,
            .duration_ns = kernel->duration_ns,
            .launch = reader->wants_launch && facts.matches ? launch_key(reader, kernel) : 0,
            .timed = timing == TIMING_GOOD});
}

static void add_transfer(struct reader *reader, const struct record_transfer *transfer,
                         enum timing timing, const struct visit *visit) {
    struct name_facts *facts = &reader->transfers[lesser(transfer->direction, TRANSFER_DIRECTIONS)]
                                                 [pinning_of(transfer->flags)];
    if (!facts->found)
        *facts =
            facts_of(reader->groups, text_of(words_transfer(transfer->direction, transfer->flags)),
                     CLASS_COPY);
    add(reader, &reader->groups->copies,
        &(struct piece_of_work){.name = facts,
                                .visit = visit,
                                .stream = (uint64_t)transfer->device << 32 | transfer->stream,
                                .duration_ns = transfer->duration_ns,
                                .bytes = transfer->bytes,
                                .timed = timing == TIMING_GOOD});
}

// Most groupings need only four of a kernel's columns.
static void add_batch(struct reader *reader, const struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    union record record = {.kernel = {0}};
    LIST_EACH (const struct pick, pick, cursor->picks) {
        if (batch->kind == RECORD_TRANSFER || reader->wants_launch) {
            batch_record(batch, pick->row, &record);
        } else {
            record.kernel.name = (uint32_t)batch->columns[COLUMN_kernel_name][pick->row];
            record.kernel.duration_ns = batch->columns[COLUMN_kernel_duration_ns][pick->row];
            record.kernel.device = (uint16_t)batch->columns[COLUMN_kernel_device][pick->row];
            record.kernel.stream = (uint32_t)batch->columns[COLUMN_kernel_stream][pick->row];
        }
        reader->anchor_ns = batch_anchor_ns(batch, pick->row);
        if (batch->kind == RECORD_KERNEL)
            add_kernel(reader, &record.kernel, pick->timing, NULL);
        else
            add_transfer(reader, &record.transfer, pick->timing, NULL);
    }
}

// The plainest grouping is the one that `report` makes, which sums by name before it looks up.
static void add_by_name(struct reader *reader, struct kernel_table *table) {
    for (size_t i = 0; i < table->pending.capacity; i++) {
        if (!table->pending.items[i].count)
            continue;
        struct name_facts facts =
            facts_of(reader->groups, reader->catalog->names.texts.items[i], CLASS_OTHER);
        add_sums(reader, &reader->groups->kernels, &(struct piece_of_work){.name = &facts},
                 &table->pending.items[i]);
    }
    kernels_free(table);
}

static void read_batches(struct reader *reader, struct trace *trace,
                         const struct selection *selection) {
    const struct grouping *grouping = &reader->groups->grouping;
    bool plain = grouping->by_count == 1 && grouping->by[0] == BY_NAME && !grouping->in_detail &&
                 !grouping->estimates;
    struct kernel_table by_name = {0};
    struct cursor cursor;
    cursor_open(&cursor, trace, KINDS_GPU, selection);
    while (cursor_next(&cursor)) {
        if (plain && cursor.batch.kind == RECORD_KERNEL)
            kernels_add(&by_name, &cursor);
        else
            add_batch(reader, &cursor);
    }
    cursor_close(&cursor);
    add_by_name(reader, &by_name);
}

static bool is_left_out(const struct groups *groups, uint32_t path) {
    const struct paths *paths = &groups->paths;
    struct text scope = groups->grouping.outside;
    for (; scope.data && path != PATH_ROOT; path = paths->list.items[path].parent)
        if (text_equal(paths_text(paths, paths->list.items[path].word), scope))
            return true;
    return false;
}

static void read_walk(struct reader *reader, struct trace *trace, const struct selection *selection,
                      unsigned options) {
    struct walk *walk = walk_open(trace, selection, &reader->groups->paths, options);
    for (const struct visit *visit; (visit = walk_next(walk));) {
        const struct merged *row = visit->row;
        if (visit->kind != VISIT_WORK || is_left_out(reader->groups, visit->path))
            continue;
        reader->anchor_ns = visit->time_ns;
        if (row->kind == RECORD_KERNEL)
            add_kernel(reader, &row->record.kernel, row->timing, visit);
        else
            add_transfer(reader, &row->record.transfer, row->timing, visit);
    }
    reader->groups->left_out += walk_close(walk);
}

// Returns whether some group stopped in the middle of a period.
static bool end_periods(struct group_table *table, uint64_t period) {
    bool uneven = false;
    for (size_t i = 0; i < table->turns.capacity && period; i++) {
        uneven |= table->turns.items[i] % period != 0;
        table->turns.items[i] = 0;
    }
    return uneven;
}

static size_t last_key(const struct grouping *grouping) {
    size_t last = 0;
    for (size_t i = 0; i < grouping->by_count; i++)
        last = greater(last, grouping->by[i]);
    return last;
}

static bool grouping_walks(const struct grouping *grouping) {
    return last_key(grouping) >= BY_PHASE || grouping->period || grouping->outside.data;
}

bool grouping_merges(const struct grouping *grouping) {
    return !grouping_walks(grouping) && !grouping->estimates;
}

void groups_read(struct groups *groups, struct trace *trace, const struct selection *selection,
                 struct notes *notes) {
    const struct grouping *grouping = &groups->grouping;
    struct reader reader = {.groups = groups,
                            .catalog = &trace->catalog,
                            .sites = {.trace = trace, .paths = &groups->paths},
                            .wants_launch =
                                grouping_has(grouping, BY_LAUNCH) ||
                                (grouping->in_detail && grouping_has(grouping, BY_NAME))};
    if (grouping->estimates)
        scaling_init(&reader.scaling, trace, selection, &groups->cover, notes);
    if (!grouping_walks(grouping))
        read_batches(&reader, trace, selection);
    else
        read_walk(&reader, trace, selection,
                  (last_key(grouping) >= BY_OPERATOR || grouping->outside.data ? WALK_SCOPES : 0) |
                      (grouping->period ? WALK_BY_START : 0));
    groups->uneven |= end_periods(&groups->kernels, grouping->period);
    end_periods(&groups->copies, grouping->period);
    scaling_free(&reader.scaling);
    sites_free(&reader.sites);
    free(reader.names.items);
}

static struct group *counterpart(struct groups *into, struct group_table *table,
                                 const struct groups *from, const struct group *row) {
    const uint32_t *own = row->keys;
    uint32_t keys[BY_LIMIT] = {[BY_CLASS] = own[BY_CLASS]};
    if (own[BY_NAME])
        keys[BY_NAME] =
            (uint32_t)dictionary_add(&into->names, from->names.texts.items[own[BY_NAME] - 1]) + 1;
    if (own[BY_STREAM])
        keys[BY_STREAM] =
            (uint32_t)idmap_add(&into->streams, from->streams.keys.items[own[BY_STREAM] - 1]) + 1;
    if (own[BY_LAUNCH])
        keys[BY_LAUNCH] = shape_key(into, from->launches.texts.items[own[BY_LAUNCH] - 1]);
    return group_at(into, table, keys);
}

static void merge_table(struct groups *into, struct group_table *table, const struct groups *from,
                        const struct group_table *other) {
    capped_add(&table->all_ns, other->all_ns);
    kernels_add_row(&table->matched, &other->matched);
    for (size_t i = 0; i < other->rows.count; i++) {
        const struct group *row = &other->rows.items[i];
        struct group *group = counterpart(into, table, from, row);
        if (!group) {
            into->ungrouped += row->sums.count;
            continue;
        }
        kernels_add_row(&group->sums, &row->sums);
        capped_add(&group->bytes, row->bytes);
        capped_add(&group->timed_bytes, row->timed_bytes);
        distribution_merge(&group->durations_ns, &row->durations_ns);
        bound_durations(into, group);
    }
}

void groups_merge(struct groups *into, const struct groups *from) {
    into->shapes_full |= from->shapes_full;
    into->ungrouped += from->ungrouped;
    merge_table(into, &into->kernels, from, &from->kernels);
    merge_table(into, &into->copies, from, &from->copies);
    for (size_t i = 0; i < from->shape_ns.count; i++) {
        uint64_t use = from->shape_uses.keys.items[i];
        struct group *group =
            counterpart(into, &into->kernels, from, &from->kernels.rows.items[use >> 32]);
        if (group)
            add_shape(into, group, shape_key(into, from->launches.texts.items[(uint32_t)use - 1]),
                      from->shape_ns.items[i]);
    }
}
