#include "trace/analysis/groups.h"

#include "trace/analysis/tree.h"
#include "trace/analysis/words.h"
#include "trace/model/demangle.h"

#include <string.h>

const char *const group_by_words[BY_LIMIT] = {
    [BY_NAME] = "name",     [BY_CLASS] = "class",       [BY_STREAM] = "stream",
    [BY_LAUNCH] = "launch", [BY_PHASE] = "phase",       [BY_LINE] = "line",
    [BY_STACK] = "stack",   [BY_OPERATOR] = "operator", [BY_SHAPE] = "shape",
    [BY_MODULE] = "module", [BY_LABEL] = "label"};

// Why a trace may hold nothing to group by.
static const char *const remedies[BY_LIMIT] = {
    [BY_LAUNCH] = "the trace holds no grid or block sizes",
    [BY_PHASE] = "only training steps have phases, and GPUSHIM_RECORD=+ops makes them exact",
    [BY_LINE] = "GPUSHIM_RECORD=+stacks records the stacks of launches",
    [BY_STACK] = "GPUSHIM_RECORD=+stacks records the stacks of launches",
    [BY_OPERATOR] = "GPUSHIM_RECORD=+ops records PyTorch's operators",
    [BY_SHAPE] = "GPUSHIM_RECORD=+ops,+shapes records the inputs of PyTorch's operators",
    [BY_MODULE] = "GPUSHIM_RECORD=+ops records PyTorch's modules",
    [BY_LABEL] =
        "NVTX ranges are recorded by default, and record_function under GPUSHIM_RECORD=+ops",
};

void groups_init(struct groups *groups, const struct grouping *grouping) {
    *groups = (struct groups){.grouping = *grouping};
    paths_init(&groups->paths);
}

static void free_table(struct group_table *table) {
    for (size_t i = 0; i < COUNT_OF(table->levels); i++)
        idmap_free(&table->levels[i]);
    for (size_t i = 0; i < table->rows.count; i++) {
        distribution_free(&table->rows.items[i].durations_ns);
        free(table->rows.items[i].added);
    }
    free(table->rows.items);
    free(table->turns.items);
}

void groups_free(struct groups *groups) {
    free_table(&groups->kernels);
    free_table(&groups->copies);
    for (size_t i = 0; i < groups->demangled.capacity; i++)
        free((char *)groups->demangled.items[i].data);
    free(groups->demangled.items);
    paths_free(&groups->paths);
    dictionary_free(&groups->names);
    dictionary_free(&groups->launches);
    idmap_free(&groups->streams);
    idmap_free(&groups->shape_uses);
    free(groups->shape_ns.items);
}

bool grouping_has(const struct grouping *grouping, enum group_by by) {
    for (size_t i = 0; i < grouping->by_count; i++)
        if (grouping->by[i] == by)
            return true;
    return false;
}

static bool holds(struct text text, struct text part) {
    return memmem(text.data, text.size, part.data, part.size) != NULL;
}

bool grouping_matches(const struct grouping *grouping, struct text recorded_name) {
    if (grouping->whole_match)
        return text_equal(recorded_name, grouping->match);
    if (!grouping->match.size || holds(recorded_name, grouping->match))
        return true;
    struct text name = demangle(recorded_name);
    bool matches = holds(name, grouping->match);
    free((char *)name.data);
    return matches;
}

const struct launch_shape *groups_launch(const struct groups *groups, uint32_t key) {
    return key ? (const void *)groups->launches.texts.items[key - 1].data : NULL;
}

struct whole_run group_whole_run(const struct group *group) {
    return scaled_whole_run(&group->sums, group->added);
}

uint64_t group_table_all_ns(const struct group_table *table) {
    struct kernel_row all = {.timed = 1, .total_ns = table->all_ns};
    return scaled_whole_run(&all, &table->all_added).total_ns.value;
}

struct maybe group_bandwidth(const struct group *group) {
    return group->bytes ? ratio_of(group->timed_bytes, group->sums.total_ns, SECOND_NS)
                        : (struct maybe){0};
}

// The places of a period stay together, and in order.
static int longest_first(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    if (a->period_ns != b->period_ns)
        return order_of(b->period_ns, a->period_ns);
    int order = a->sums.mangled.data ? text_compare(a->sums.mangled, b->sums.mangled) : 0;
    for (size_t by = 0; by < BY_LIMIT && !order; by++)
        order = order_of(a->keys[by], b->keys[by]);
    return order ? order : order_of(a->place, b->place);
}

// The last level's keys say which rows differ only by their places.
static void sum_periods(struct group_table *table) {
    const uint64_t *keys = table->levels[BY_LIMIT].keys.items;
    uint64_t *totals_ns = table->turns.items;
    struct group *rows = table->rows.items;
    for (size_t i = 0; i < table->rows.count; i++)
        rows[i].period_ns =
            rows[i].added ? group_whole_run(&rows[i]).total_ns.value : rows[i].sums.total_ns;
    for (size_t i = 0; i < table->rows.count && keys; i++)
        capped_add(&totals_ns[keys[i] >> 32], rows[i].period_ns);
    for (size_t i = 0; i < table->rows.count && keys; i++)
        rows[i].period_ns = totals_ns[keys[i] >> 32];
}

static struct text demangled(struct groups *groups, uint32_t key) {
    LIST_RESERVE(groups->demangled, key);
    if (!groups->demangled.items[key - 1].data)
        groups->demangled.items[key - 1] = demangle(groups->names.texts.items[key - 1]);
    return groups->demangled.items[key - 1];
}

static void finish_table(struct groups *groups, struct group_table *table, size_t named) {
    sum_periods(table);
    for (size_t i = 0; i < table->rows.count; i++) {
        struct group *group = &table->rows.items[i];
        if (group->keys[BY_NAME])
            group->sums.mangled = groups->names.texts.items[group->keys[BY_NAME] - 1];
        if (groups->shapes_full)
            group->shapes = group->main_shape = 0;
    }
    LIST_SORT(table->rows, longest_first);
    for (size_t i = 0; i < lesser(named, table->rows.count); i++)
        if (table->rows.items[i].keys[BY_NAME])
            table->rows.items[i].sums.name = demangled(groups, table->rows.items[i].keys[BY_NAME]);
}

static void add_notes(const struct groups *groups, struct notes *notes) {
    const struct grouping *grouping = &groups->grouping;
    const struct kernel_row *kernels = &groups->kernels.matched;
    struct maybe all = {0};
    for (const size_t *by = grouping->by; by < grouping->by + grouping->by_count; by++)
        if (!groups->seen[*by] && kernels->count)
            notes_say(notes, all, "No kernel has a known %s: %s.", group_by_words[*by],
                      remedies[*by]);
    if (kernels->count > kernels->timed)
        notes_say(notes, all,
                  "%s with untimed, reversed or absurd times: counted, but in no statistic.",
                  words_counted(kernels->count - kernels->timed, "kernel").text);
    if (groups->uneven)
        notes_say(notes, all,
                  "Not every count is a multiple of the period, so its places may be mixed up. "
                  "Select whole steps with --steps, and one kernel with --match.");
    if (groups->ungrouped)
        notes_say(notes, all,
                  "There are too many groups: %s in none. Select less, or group by less.",
                  words_counted(groups->ungrouped, "GPU record").text);
    if (groups->shapes_full)
        notes_say(notes, all, "There are too many distinct launch shapes to keep. Select less.");
    notes_on_paths(notes, &groups->paths, groups->left_out);
}

void groups_finish(struct groups *groups, size_t named, struct notes *notes) {
    finish_table(groups, &groups->kernels, named);
    finish_table(groups, &groups->copies, named);
    add_notes(groups, notes);
}
