#include "trace/analysis/trends.h"

static void offer(struct trends *trends, struct outlier outlier, struct maybe rank) {
    outlier.owner = rank.known ? rank.value : NO_RANK;
    outliers_offer(&trends->outliers[outlier.stage], OUTLIERS_LIMIT, &outlier);
}

static void add_bucket(struct trends *trends, const struct record_rollup *bucket) {
    struct drift *drift = &trends->drifts[bucket->stage][steps_group_of(bucket->flags)];
    distribution_add_rollup(drift_period(drift, bucket->first_step, bucket->last_step), bucket);
}

void trends_add_rollups(struct trends *trends, const struct selection *selection,
                        const struct rollups *rollups) {
    for (size_t i = 0; i < rollups->buckets.count; i++)
        if (rollup_share(selection, &rollups->buckets.items[i]) == SHARE_ALL)
            add_bucket(trends, &rollups->buckets.items[i]);
    for (size_t i = 0; i < rollups->outliers.count; i++)
        if (outlier_is_selected(selection, &rollups->outliers.items[i]))
            offer(trends, rollups->outliers.items[i], selection->trace->rank);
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
    struct drift *drift = &trends->drifts[row->stage][row->group];
    distribution_add(drift_period(drift, row->number, row->number), row->duration_ns.value);
    uint64_t usual_ns = pace_judge(&trends->paces[row->stage][row->group], row->duration_ns.value);
    if (usual_ns)
        offer(trends, outlier_of(row, usual_ns), rank);
    return usual_ns;
}

void trends_merge(struct trends *into, const struct trends *from) {
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++) {
        for (size_t group = 0; group < STEP_GROUPS; group++)
            drift_merge(&into->drifts[stage][group], &from->drifts[stage][group]);
        for (size_t i = 0; i < from->outliers[stage].count; i++)
            outliers_offer(&into->outliers[stage], OUTLIERS_LIMIT, &from->outliers[stage].items[i]);
    }
}

void trends_free(struct trends *trends) {
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
        for (size_t group = 0; group < STEP_GROUPS; group++)
            drift_free(&trends->drifts[stage][group]);
}
