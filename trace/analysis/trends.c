#include "trace/analysis/trends.h"

#include "trace/analysis/step_cost.h"

static void offer(struct trends *trends, struct outlier outlier, struct maybe rank) {
    outlier.owner = rank.known ? rank.value : NO_RANK;
    outliers_offer(&trends->outliers[outlier.stage], OUTLIERS_LIMIT, &outlier);
}

// NULL for steps that are unlike those of the drift.
static struct drift *drift_for(struct trends *trends, size_t stage, size_t group, uint32_t cost) {
    struct drift *drift = &trends->drifts[stage][group];
    uint32_t *kept = &trends->drift_costs[stage][group];
    if (drift->count && cost != *kept) {
        trends->unlike = true;
        if (step_cost_is_usual(*kept) || !step_cost_is_usual(cost))
            return NULL;
        drift_free(drift);
        *drift = (struct drift){0};
    }
    *kept = cost;
    return cost & COST_MIXED ? NULL : drift;
}

static void add_bucket(struct trends *trends, const struct record_rollup *bucket,
                       const struct step_costs *costs) {
    enum step_group group = steps_group_of(bucket->flags);
    uint32_t cost = step_cost(costs, group == STEPS_TRACED, bucket->start_ns,
                              capped_sum(bucket->start_ns, bucket->duration_ns));
    struct drift *drift = drift_for(trends, bucket->stage, group, cost);
    if (drift)
        distribution_add_rollup(drift_period(drift, bucket->first_step, bucket->last_step), bucket);
}

// The job judged it against the traced steps before it, whatever they recorded.
static bool was_judged_fairly(const struct outlier *outlier, const struct step_costs *costs) {
    uint64_t end_ns = capped_sum(outlier->start_ns, outlier->duration_ns);
    return !(outlier->flags & STEP_TRACED && step_cost(costs, true, 0, end_ns) & COST_MIXED);
}

void trends_add_rollups(struct trends *trends, const struct selection *selection,
                        const struct rollups *rollups) {
    struct step_costs costs;
    step_costs_init(&costs, selection->trace);
    for (size_t i = 0; i < rollups->buckets.count; i++)
        if (rollup_share(selection, &rollups->buckets.items[i]) == SHARE_ALL)
            add_bucket(trends, &rollups->buckets.items[i], &costs);
    for (size_t i = 0; i < rollups->outliers.count; i++) {
        const struct outlier *outlier = &rollups->outliers.items[i];
        if (outlier_is_selected(selection, outlier) && was_judged_fairly(outlier, &costs))
            offer(trends, *outlier, selection->trace->rank);
    }
    step_costs_free(&costs);
}

static struct outlier outlier_of(const struct step_row *row, uint64_t usual_ns) {
    static const uint8_t flags[STEP_GROUPS] = {
        [STEPS_TRACED] = STEP_TRACED, [STEPS_PARTLY_TRACED] = STEP_SLOWED};
    return (struct outlier){.number = row->number,
                            .start_ns = row->start_ns,
                            .duration_ns = row->duration_ns.value,
                            .launches = row->launches,
                            .sync_ns = row->sync_ns.value,
                            .peak_bytes = row->peak_bytes.value,
                            .usual_ns = usual_ns,
                            .flags = flags[row->group] | (row->slow ? STEP_SLOW : 0),
                            .stage = (uint8_t)row->stage,
                            .source = (uint8_t)row->source};
}

uint64_t trends_add_step(struct trends *trends, const struct step_row *row, struct maybe rank) {
    if (!row->duration_ns.known)
        return 0;
    struct drift *drift = drift_for(trends, row->stage, row->group, row->cost);
    if (drift)
        distribution_add(drift_period(drift, row->number, row->number), row->duration_ns.value);
    struct pace *pace = &trends->paces[row->stage][row->group];
    if (trends->pace_costs[row->stage][row->group] != row->cost)
        *pace = (struct pace){0};
    trends->pace_costs[row->stage][row->group] = row->cost;
    uint64_t usual_ns = pace_judge(pace, row->duration_ns.value);
    if (usual_ns)
        offer(trends, outlier_of(row, usual_ns), rank);
    return usual_ns;
}

void trends_merge(struct trends *into, const struct trends *from) {
    into->unlike |= from->unlike;
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++) {
        for (size_t group = 0; group < STEP_GROUPS; group++) {
            const struct drift *other = &from->drifts[stage][group];
            struct drift *drift =
                other->count ? drift_for(into, stage, group, from->drift_costs[stage][group])
                             : NULL;
            if (drift)
                drift_merge(drift, other);
        }
        for (size_t i = 0; i < from->outliers[stage].count; i++)
            outliers_offer(&into->outliers[stage], OUTLIERS_LIMIT, &from->outliers[stage].items[i]);
    }
}

void trends_free(struct trends *trends) {
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
        for (size_t group = 0; group < STEP_GROUPS; group++)
            drift_free(&trends->drifts[stage][group]);
}
