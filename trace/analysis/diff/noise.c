#include "trace/analysis/diff/noise.h"

#include "trace/analysis/medians.h"

#include <math.h>

enum { FREEDOM_LEAST = 2, BISECTIONS = 60 };

// Ten batches can't measure a higher correlation.
#define CORRELATION_LIMIT 0.7
#define ROUNDING 1e-9

unsigned batch_at(uint64_t position, uint64_t count) {
    double share = ((double)position + 0.5) / (double)greater(count, 1);
    return (unsigned)fmin(share * BATCHES, BATCHES - 1);
}

void batched_add(struct batched *series, enum statistic statistic, unsigned batch, double amount) {
    double *kept = &series->amounts[batch];
    *kept = statistic == STATISTIC_PEAK ? fmax(*kept, amount) : *kept + amount;
    series->weights[batch]++;
}

// Were the steps independent, the median would be as uncertain as the steps around it are apart.
// Batches can miss that: where long and short steps alternate, each may have the same median.
static double error_of_median(const struct distribution *all) {
    uint64_t middle = (all->count + 1) / 2, reach = (uint64_t)ceil(sqrt((double)all->count) / 2);
    uint64_t first = greater(1, middle - reach), last = lesser(all->count, middle + reach);
    return (double)(distribution_at(all, last) - distribution_at(all, first)) / 2;
}

struct batched batched_of_medians(struct distribution batches[BATCHES]) {
    struct batched series = {0};
    struct distribution all = {0};
    for (unsigned i = 0; i < BATCHES; i++) {
        if (batches[i].count)
            batched_add(&series, STATISTIC_MEDIAN, i,
                        (double)distribution_spread(&batches[i]).median.value);
        distribution_merge(&all, &batches[i]);
    }
    series.medians = (double)distribution_spread(&all).median.value;
    series.median_errors = all.count ? error_of_median(&all) : 0;
    distribution_free(&all);
    return series;
}

void batched_pool(struct batched *into, const struct batched *from, enum statistic statistic) {
    double total = 0;
    unsigned used = 0;
    for (unsigned i = 0; i < BATCHES; i++) {
        total += from->weights[i];
        used += from->weights[i] > 0;
    }
    if (!used)
        return;
    for (unsigned i = 0; i < BATCHES; i++) {
        into->amounts[i] = statistic == STATISTIC_PEAK
                               ? fmax(into->amounts[i], from->amounts[i])
                               : into->amounts[i] + from->amounts[i] / total;
        into->weights[i] += from->weights[i] / total;
    }
    into->medians += from->medians;
    into->median_errors += from->median_errors;
    into->slack += from->slack / total;
    into->least_batches = into->processes++ ? (unsigned)lesser(into->least_batches, used) : used;
}

// The variance of a sum of batches, from their distances from the mean. Where neighbours are still
// alike it is raised as for a first-order autoregression; 1/count undoes the bias of the sample.
static double variance_of_sum(const double *distances, unsigned count) {
    double squares = 0, products = 0;
    for (unsigned i = 0; i < count; i++) {
        squares += distances[i] * distances[i];
        products += i ? distances[i] * distances[i - 1] : 0;
    }
    if (count < 2 || squares <= 0)
        return 0;
    double correlation = fmax(0, fmin(products / squares + 1.0 / count, CORRELATION_LIMIT));
    return squares * count / (count - 1) * (1 + correlation) / (1 - correlation);
}

static struct estimate estimate_mean(const struct batched *series) {
    double mean = 0, distances[BATCHES];
    unsigned used = 0;
    for (unsigned i = 0; i < BATCHES; i++)
        mean += series->amounts[i] / series->processes;
    for (unsigned i = 0; i < BATCHES; i++)
        if (series->weights[i] > 0)
            distances[used++] =
                (series->amounts[i] - mean * series->weights[i]) / series->processes;
    return (struct estimate){
        .value = mean, .variance = variance_of_sum(distances, used), .freedom = used - 1};
}

// Yuen's variance: the outer fifths are drawn in, so that one stall does not hide every change.
static void set_robust_spread(struct estimate *estimate, double *values, unsigned count) {
    double sorted[BATCHES], mean = 0;
    unsigned cut = count / 5, kept = count - 2 * cut;
    for (unsigned i = 0; i < count; i++)
        sorted[i] = values[i];
    median_sort(sorted, count);
    for (unsigned i = 0; i < count; i++) {
        values[i] = fmax(sorted[cut], fmin(values[i], sorted[count - 1 - cut]));
        mean += values[i] / count;
    }
    for (unsigned i = 0; i < count; i++)
        values[i] -= mean;
    estimate->freedom = kept - 1;
    if (kept > 1)
        estimate->variance =
            variance_of_sum(values, count) * (count - 1) / count / (kept * (kept - 1));
}

static struct estimate estimate_median(const struct batched *series) {
    double medians[BATCHES], error = series->median_errors / series->processes;
    unsigned used = 0;
    for (unsigned i = 0; i < BATCHES; i++)
        if (series->weights[i] > 0)
            medians[used++] = series->amounts[i] / series->weights[i];
    struct estimate estimate = {.value = series->medians / series->processes};
    if (used)
        set_robust_spread(&estimate, medians, used);
    estimate.variance = fmax(estimate.variance, error * error);
    return estimate;
}

// A peak is as uncertain as one batch's own. Steady growth is no noise, so that is measured by the
// rises from each batch to the next.
static struct estimate estimate_peak(const struct batched *series) {
    struct estimate estimate = {0};
    double rises[BATCHES], last = -1;
    unsigned count = 0;
    for (unsigned i = 0; i < BATCHES; i++) {
        if (series->weights[i] <= 0)
            continue;
        if (last >= 0)
            rises[count++] = series->amounts[i] - last;
        last = series->amounts[i];
        estimate.value = fmax(estimate.value, last);
    }
    if (count == 1)
        estimate.freedom = rises[0] == 0;
    if (count < 2)
        return estimate;
    // A rise holds the noise of two batches, and the variance of the mean rise is 1/count of that.
    set_robust_spread(&estimate, rises, count);
    estimate.variance *= count / 2.0;
    return estimate;
}

struct estimate estimate_of(const struct batched *series, enum statistic statistic) {
    if (!series->processes)
        return (struct estimate){0};
    struct estimate estimate = statistic == STATISTIC_MEAN     ? estimate_mean(series)
                               : statistic == STATISTIC_MEDIAN ? estimate_median(series)
                                                               : estimate_peak(series);
    estimate.known = isfinite(series->slack);
    estimate.slack = series->slack / series->processes;
    estimate.freedom = (unsigned)lesser(estimate.freedom, series->least_batches - 1);
    if (sqrt(estimate.variance) < ROUNDING * estimate.value)
        estimate.variance = 0;
    return estimate;
}

// The chance that |t| is below sqrt(freedom) * tan(angle): a finite series for whole degrees.
static double chance_within(double angle, unsigned freedom) {
    double term = freedom % 2 ? cos(angle) : 1, sum = 0;
    for (unsigned power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cos(angle) * cos(angle) * (power + 1) / (power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

struct confidence confidence_of(double chance) {
    struct confidence level = {0};
    for (unsigned freedom = 1; freedom < COUNT_OF(level.t); freedom++) {
        double low = 0, high = M_PI_2;
        for (unsigned i = 0; i < BISECTIONS; i++)
            *(chance_within((low + high) / 2, freedom) < 1 - chance ? &low : &high) =
                (low + high) / 2;
        level.t[freedom] = sqrt(freedom) * tan(low);
    }
    return level;
}

// By Welch and Satterthwaite, rounded down.
static double reach_of(struct estimate a, struct estimate b, const struct confidence *level) {
    double variance = a.variance + b.variance;
    if (variance <= 0)
        return 0;
    double share = a.variance / variance;
    double freedom = 1 / (share * share / a.freedom + (1 - share) * (1 - share) / b.freedom);
    return level->t[greater(1, (uint64_t)(freedom + 1e-9))] * sqrt(variance);
}

// Two equal steps are enough to show that a count or a size is steady.
struct change change_of(struct estimate a, struct estimate b, enum unit unit,
                        const struct confidence *level) {
    static const double margins[] = {
        [UNIT_TIME] = TIME_MARGIN, [UNIT_COUNT] = ROUNDING, [UNIT_SIZE] = 0.001};
    bool steady = unit != UNIT_TIME && a.variance + b.variance <= 0;
    struct change change = {.a = a, .b = b};
    change.verdict = !a.known || !b.known ? VERDICT_UNKNOWN
                     : level              ? VERDICT_TOO_FEW
                                          : VERDICT_UNFAIR;
    if (change.verdict != VERDICT_TOO_FEW ||
        lesser(a.freedom, b.freedom) < (steady ? 1 : FREEDOM_LEAST))
        return change;
    double reach = reach_of(a, b, level), margin = margins[unit] * a.value;
    change.bounded = true;
    change.low = fmax(change_size(&change) - reach - a.slack, -a.value);
    change.high = change_size(&change) + reach + b.slack;
    change.verdict = change.low > margin     ? VERDICT_MORE
                     : change.high < -margin ? VERDICT_LESS
                                             : VERDICT_SAME;
    return change;
}
