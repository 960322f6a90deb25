#include "trace/analysis/ranks/clocks.h"

#include "trace/analysis/medians.h"

#include <math.h>

enum { DRIFT_PAIRS_LEAST = 8, SAMPLED_MOST = 64, FIT_ROUNDS = 2 };

// No working clock drifts by so much; a fit that says so has met a step of the clock, or noise.
#define DRIFT_MOST 1e-3

size_t clocks_add_process(struct clocks *clocks, struct text host, struct maybe rank) {
    size_t index = clocks->hosts.count;
    if (host.data) {
        size_t name = dictionary_add(&clocks->names, host);
        if (name == clocks->by_name.count)
            *LIST_ADD(clocks->by_name) = index;
        index = clocks->by_name.items[name];
        host = clocks->names.texts.items[name];
    }
    if (index == clocks->hosts.count)
        *LIST_ADD(clocks->hosts) =
            (struct host_clock){.name = host, .first_rank = rank, .reference = index};
    clocks->hosts.items[index].processes++;
    return index;
}

static double between(uint64_t later_ns, uint64_t earlier_ns) {
    return (double)(int64_t)(later_ns - earlier_ns);
}

static double residue_ns(const struct skew *skew, const struct sighting_pair *pair) {
    return between(pair->end_ns, pair->base_end_ns) - skew_at(skew, pair->end_ns);
}

static double median_residue_ns(const struct skew *skew, const struct sighting_pair *pairs,
                                size_t count, bool of_sizes) {
    double residues[SAMPLED_MOST];
    size_t sampled = lesser(count, SAMPLED_MOST);
    for (size_t i = 0; i < sampled; i++) {
        residues[i] = residue_ns(skew, &pairs[i * count / sampled]);
        residues[i] = of_sizes ? fabs(residues[i]) : residues[i];
    }
    return median_of(residues, sampled);
}

// A line through the medians of the first and the last third.
static void fit_drift(struct skew *skew, const struct sighting_pair *pairs, size_t count) {
    size_t third = count / 3;
    const struct sighting_pair *late = pairs + count - third;
    double apart_ns = between(late[third / 2].end_ns, pairs[third / 2].end_ns);
    for (unsigned round = 0; round < FIT_ROUNDS && apart_ns > 0; round++)
        skew->drift += (median_residue_ns(skew, late, third, false) -
                        median_residue_ns(skew, pairs, third, false)) /
                       apart_ns;
}

// How far the true offset can lie above and below the fit, where that is least in some pairs.
struct leeway {
    double most_ns;
    uint64_t first_ns, last_ns; // the two moments
};

static double room_above_ns(const struct skew *skew, const struct sighting_pair *pair) {
    return residue_ns(skew, pair) + (double)pair->base_duration_ns;
}

static double room_below_ns(const struct skew *skew, const struct sighting_pair *pair) {
    return (double)pair->duration_ns - residue_ns(skew, pair);
}

static struct leeway leeway_of(const struct skew *skew, const struct sighting_pair *pairs,
                               size_t count) {
    double above_ns = INFINITY, below_ns = INFINITY;
    uint64_t above_at_ns = 0, below_at_ns = 0;
    ARRAY_EACH (const struct sighting_pair, pair, pairs, count) {
        double up_ns = room_above_ns(skew, pair), down_ns = room_below_ns(skew, pair);
        if (up_ns < above_ns)
            above_ns = up_ns, above_at_ns = pair->end_ns;
        if (down_ns < below_ns)
            below_ns = down_ns, below_at_ns = pair->end_ns;
    }
    return (struct leeway){fmax(1, fmax(above_ns, below_ns)), lesser(above_at_ns, below_at_ns),
                           greater(above_at_ns, below_at_ns)};
}

// False if the pairs are too close in time to show a drift.
static bool bound_steady(struct clock_tie *tie, const struct sighting_pair *pairs, size_t count) {
    size_t quarter = count / 4;
    const struct skew *skew = &tie->skew;
    struct leeway early = leeway_of(skew, pairs, quarter);
    struct leeway late = leeway_of(skew, pairs + count - quarter, quarter);
    double apart_ns = between(late.first_ns, early.last_ns);
    if (apart_ns <= 0 || fabs(skew->drift) > DRIFT_MOST)
        return false;
    double beyond_ns =
        fmax(between(early.last_ns, skew->from_ns), between(skew->to_ns, late.first_ns));
    tie->drift_error = (early.most_ns + late.most_ns) / apart_ns;
    tie->error_ns = fmax(early.most_ns, late.most_ns) + tie->drift_error * beyond_ns;
    return true;
}

// A fit by which some collective ended before it began is refuted. Then, as with few pairs, the
// bound assumes nothing about the clocks: it is the widest of any one pair.
void clocks_tie(struct clocks *clocks, size_t base, size_t other, const struct sighting_pair *pairs,
                size_t count) {
    if (!count || base == other)
        return;
    struct clock_tie tie = {.base = base, .other = other, .collectives = count};
    struct skew *skew = &tie.skew;
    *skew = (struct skew){.from_ns = pairs->end_ns, .to_ns = pairs[count - 1].end_ns};
    if (count >= DRIFT_PAIRS_LEAST)
        fit_drift(skew, pairs, count);
    skew->offset_ns = median_residue_ns(skew, pairs, count, false);
    if (count < DRIFT_PAIRS_LEAST || !bound_steady(&tie, pairs, count)) {
        skew->drift = skew->offset_ns = 0;
        skew->offset_ns = median_residue_ns(skew, pairs, count, false);
    }
    double widest_ns = 0;
    bool refuted = false;
    for (size_t i = 0; i < count; i++) {
        double up_ns = room_above_ns(skew, &pairs[i]), down_ns = room_below_ns(skew, &pairs[i]);
        widest_ns = fmax(widest_ns, fmax(up_ns, down_ns));
        refuted |= up_ns < 0 || down_ns < 0;
    }
    tie.drift_error = refuted ? 0 : tie.drift_error;
    tie.error_ns = tie.drift_error > 0 ? fmin(tie.error_ns, widest_ns) : widest_ns;
    tie.scatter_ns = median_residue_ns(skew, pairs, count, true);
    *LIST_ADD(clocks->ties) = tie;
}

// Aligns one end of a tie through the other, if that gives it a tighter bound.
static bool improve(struct clocks *clocks, const struct clock_tie *tie, bool backwards) {
    const struct host_clock *from = &clocks->hosts.items[backwards ? tie->other : tie->base];
    struct host_clock *to = &clocks->hosts.items[backwards ? tie->base : tie->other];
    double error_ns = from->error_ns + tie->error_ns, sign = backwards ? -1 : 1;
    if (!from->aligned || (to->aligned && to->error_ns <= error_ns))
        return false;
    struct skew skew = tie->skew;
    double span_ns = between(skew.to_ns, skew.from_ns);
    double first_ns = sign * skew_at(&skew, skew.from_ns),
           last_ns = sign * skew_at(&skew, skew.to_ns);
    if (backwards) {
        skew.from_ns = skew_removed(&tie->skew, skew.from_ns);
        skew.to_ns = skew_removed(&tie->skew, skew.to_ns);
    }
    first_ns += skew_at(&from->skew, skew.from_ns - (uint64_t)llround(first_ns));
    last_ns += skew_at(&from->skew, skew.to_ns - (uint64_t)llround(last_ns));
    skew.offset_ns = first_ns;
    skew.drift = span_ns > 0 ? (last_ns - first_ns) / span_ns : 0;
    *to = (struct host_clock){.name = to->name,
                              .first_rank = to->first_rank,
                              .processes = to->processes,
                              .reference = from->reference,
                              .aligned = true,
                              .drift_known = from->drift_known && tie->drift_error > 0,
                              .skew = skew,
                              .error_ns = error_ns,
                              .drift_error = from->drift_error + tie->drift_error,
                              .scatter_ns = from->scatter_ns + tie->scatter_ns,
                              .collectives = tie->collectives};
    return true;
}

void clocks_finish(struct clocks *clocks) {
    bool *tied = heap_zeroed(clocks->hosts.count + 1, sizeof *tied);
    for (size_t i = 0; i < clocks->ties.count; i++)
        tied[clocks->ties.items[i].base] = tied[clocks->ties.items[i].other] = true;
    for (size_t root = 0; root < clocks->hosts.count; root++) {
        struct host_clock *host = &clocks->hosts.items[root];
        if (host->aligned || !tied[root])
            continue;
        host->aligned = host->drift_known = true;
        for (bool changed = true; changed;) {
            changed = false;
            for (size_t i = 0; i < 2 * clocks->ties.count; i++)
                changed |= improve(clocks, &clocks->ties.items[i / 2], i % 2);
        }
    }
    free(tied);
}

struct sentence clocks_describe(const struct clocks *clocks) {
    double offset_ns = 0, error_ns = 0, scatter_ns = 0;
    uint64_t references = 0;
    for (size_t i = 0; i < clocks->hosts.count; i++) {
        const struct host_clock *host = &clocks->hosts.items[i];
        references += host->reference == i;
        offset_ns = fmax(offset_ns, fmax(fabs(host->skew.offset_ns),
                                         fabs(skew_at(&host->skew, host->skew.to_ns))));
        scatter_ns = fmax(scatter_ns, host->scatter_ns);
        error_ns = fmax(error_ns, host->error_ns);
    }
    struct sentence sentence = {0};
    if (references == clocks->hosts.count)
        sentence_add(&sentence, "wall time, with an unknown error: no collective ties the hosts");
    else
        sentence_add(&sentence, "up to %s off; aligned to about %s, and at worst %s",
                     words_time(magnitude_of(offset_ns)).text,
                     words_time(magnitude_of(scatter_ns)).text,
                     words_time(magnitude_of(error_ns)).text);
    if (references > 1 && references < clocks->hosts.count)
        sentence_add(&sentence, ", in %s sets that only wall time ties",
                     words_count(references).text);
    return sentence;
}

void clocks_free(struct clocks *clocks) {
    free(clocks->hosts.items);
    free(clocks->by_name.items);
    free(clocks->ties.items);
    dictionary_free(&clocks->names);
}
