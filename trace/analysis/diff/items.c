// Verdicts on kernels, copies and scopes, once all processes are pooled.
#include "trace/analysis/diff/diff.h"

#include <math.h>

// So much of a scope's change in one scope under it makes that one the better answer.
#define EXPLAINED_SHARE 0.8

static struct estimate estimate_item(const struct diff *diff, const struct item *item, size_t side,
                                     enum measure measure) {
    struct batched series =
        diff->stages[item->key.stage].pooled[FIGURE_KERNELS][item->key.fair][side];
    for (size_t batch = 0; batch < BATCHES; batch++)
        series.amounts[batch] = item->sums[side].amounts[measure][batch];
    series.slack = measure == MEASURE_GPU ? item_slack_ns(item->key.kind, &item->sums[side]) : 0;
    return estimate_of(&series, STATISTIC_MEAN);
}

// Whether it ran so often on one side that the other's steps would have shown it.
static bool is_missed(const struct diff *diff, const struct item *item, size_t side,
                      double chance) {
    const struct diff_steps *steps = diff_steps_of(&diff->stages[item->key.stage], BASIS_WORK);
    double others = (double)steps->counts[!side] / (double)steps->processes[!side];
    return pow(1 - fmin(item->sums[side].steps, 1), others) < chance;
}

static enum item_verdict verdict_of(const struct diff_item *row) {
    const struct change *calls = &row->measures[MEASURE_CALLS],
                        *time = &row->measures[row->telling];
    bool opposed = change_is_real(time) && time->verdict != calls->verdict;
    if (change_is_real(calls) && !opposed)
        return calls->verdict == VERDICT_MORE ? ITEM_MORE_CALLS : ITEM_FEWER_CALLS;
    if (change_is_real(time))
        return time->verdict == VERDICT_MORE ? ITEM_SLOWER : ITEM_FASTER;
    return time->verdict == VERDICT_SAME ? ITEM_SAME : ITEM_UNJUDGED;
}

static double weight_of(const struct change *change) {
    return change->verdict == VERDICT_UNKNOWN ? 0 : fabs(change_size(change));
}

static enum measure telling_of(const struct diff_item *row) {
    const struct change *gpu = &row->measures[MEASURE_GPU], *host = &row->measures[MEASURE_HOST];
    if (change_is_real(gpu) != change_is_real(host))
        return change_is_real(gpu) ? MEASURE_GPU : MEASURE_HOST;
    return weight_of(host) > weight_of(gpu) ? MEASURE_HOST : MEASURE_GPU;
}

static struct diff_item judge(const struct diff *diff, const struct item *item,
                              const struct confidence *level) {
    struct diff_item row = {.key = item->key};
    size_t measures = item->key.kind == ITEM_SCOPE ? MEASURES : MEASURE_HOST;
    for (enum measure measure = 0; measure < measures; measure++)
        row.measures[measure] = change_of(
            estimate_item(diff, item, SIDE_A, measure), estimate_item(diff, item, SIDE_B, measure),
            measure == MEASURE_CALLS ? UNIT_COUNT : UNIT_TIME, item->key.fair ? level : NULL);
    row.telling = telling_of(&row);
    row.verdict = verdict_of(&row);
    row.presence = item->sums[SIDE_A].steps <= 0   ? ONLY_IN_B
                   : item->sums[SIDE_B].steps <= 0 ? ONLY_IN_A
                                                   : IN_BOTH;
    if (row.presence == IN_BOTH || !item->key.fair || !diff->has_steps)
        return row;
    size_t side = row.presence == ONLY_IN_A ? SIDE_A : SIDE_B;
    row.verdict = !is_missed(diff, item, side, FALSE_ALARM_CHANCE) ? ITEM_RARE
                  : side == SIDE_A                                 ? ITEM_REMOVED
                                                                   : ITEM_ADDED;
    return row;
}

static bool is_shown(const struct diff *diff, const struct item *item) {
    const struct diff_stage *stage = &diff->stages[item->key.stage];
    const struct diff_steps *steps = diff_steps_of(stage, BASIS_WORK);
    return item->key.fair == stage->fair[BASIS_WORK] && steps->processes[SIDE_A] &&
           steps->processes[SIDE_B];
}

static bool explains(const struct diff_item *child, const struct diff_item *parent) {
    double whole = change_size(&parent->measures[parent->telling]);
    return diff_item_changed(child) >= diff_item_changed(parent) && parent->presence == IN_BOTH &&
           whole != 0 && change_size(&child->measures[parent->telling]) / whole >= EXPLAINED_SHARE;
}

// Rows are still in the order of the pooled items. What lies in a scope that one side lacks is part
// of that news.
static void mark_explained(struct diff *diff) {
    for (size_t i = 0; i < diff->items.count; i++) {
        struct diff_item *row = &diff->items.items[i];
        struct item_key key = row->key;
        if (key.kind != ITEM_SCOPE)
            continue;
        key.id = diff->names.paths.list.items[key.id].parent;
        size_t index = items_find(&diff->pooled, key);
        if (index == IDMAP_ABSENT)
            continue;
        struct diff_item *parent = &diff->items.items[index];
        parent->explained |= explains(row, parent);
        row->explained |= parent->presence != IN_BOTH;
    }
}

static int by_news(const void *left, const void *right) {
    const struct diff_item *a = left, *b = right;
    double first = weight_of(&a->measures[a->telling]),
           second = weight_of(&b->measures[b->telling]);
    if (diff_item_changed(a) != diff_item_changed(b))
        return diff_item_changed(b) - diff_item_changed(a);
    if (first != second)
        return first < second ? 1 : -1;
    return a->key.id != b->key.id ? order_of(a->key.id, b->key.id)
                                  : order_of(a->key.stage, b->key.stage);
}

// The chance of a false alarm is shared out among the rows of each table.
void diff_judge_items(struct diff *diff) {
    const struct item *items = diff->pooled.list.items;
    size_t count = diff->pooled.list.count, scopes = 0, kept = 0;
    for (size_t i = 0; i < count; i++)
        scopes += items[i].key.kind == ITEM_SCOPE;
    const struct confidence levels[] = {
        confidence_of(FALSE_ALARM_CHANCE / (double)greater(count - scopes, 1)),
        confidence_of(FALSE_ALARM_CHANCE / (double)greater(2 * scopes, 1))};
    for (size_t i = 0; i < count; i++)
        *LIST_ADD(diff->items) = judge(diff, &items[i], &levels[items[i].key.kind == ITEM_SCOPE]);
    mark_explained(diff);
    for (size_t i = 0; i < count; i++)
        if (is_shown(diff, &items[i]))
            diff->items.items[kept++] = diff->items.items[i];
    diff->items.count = kept;
    LIST_SORT(diff->items, by_news);
}

struct text diff_item_name(const struct diff *diff, const struct diff_item *item) {
    if (item->key.kind == ITEM_SCOPE)
        return paths_spell(&diff->names.paths, item->key.id);
    struct text name = diff->names.list.items[item->key.id].text;
    return (struct text){heap_copy(name.data, name.size), name.size};
}
