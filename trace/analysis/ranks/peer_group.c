#include "trace/analysis/ranks/peer_group.h"

#include "trace/analysis/medians.h"

#include <math.h>

// A normal deviation over its mean size; also a median's error over a mean's.
#define ROOT_OF_HALF_PI 1.2533

enum { HANDS_TO_TRIM = 5 };

struct hands {
    double usual[HANDS], excess[HANDS];
    unsigned count;
};

static void deal(const struct peer_group *group, peer_figure *figure, unsigned which, size_t hand,
                 struct hands *all, double *sorted) {
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        sorted[count] = figure(&group->profiles[group->members[i]], group->steps, hand, which);
        count += !isnan(sorted[count]);
    }
    if (count < 2)
        return;
    median_sort(sorted, count);
    for (size_t i = 0; i < group->count; i++) {
        double own = figure(&group->profiles[group->members[i]], group->steps, hand, which);
        struct hands *hands = &all[i];
        if (isnan(own))
            continue;
        hands->usual[hands->count] = median_of_others(sorted, count, own);
        hands->excess[hands->count] = own - hands->usual[hands->count];
        hands->count++;
    }
}

// The farthest hand is left out, since it may hold a checkpoint or warm-up.
static double deviation_of(const struct hands *hands, double median) {
    double sum = 0, farthest = 0;
    for (unsigned i = 0; i < hands->count; i++) {
        sum += fabs(hands->excess[i] - median);
        farthest = fmax(farthest, fabs(hands->excess[i] - median));
    }
    bool trims = hands->count >= HANDS_TO_TRIM;
    return ROOT_OF_HALF_PI * (sum - trims * farthest) / (hands->count - 1 - trims);
}

// The more members, the farther the highest strays by chance; the fewer values, the less is known
// of their deviation.
static double errors_needed(size_t members, unsigned hands) {
    double freedom = (double)greater(1, members - 1) * (hands - 1);
    return (2.5 + sqrt(2 * log((double)members))) * (1 + 6 / freedom);
}

struct standing *peer_group_compare(const struct peer_group *group, peer_figure *figure,
                                    unsigned which) {
    struct standing *standings = heap_zeroed(group->count, sizeof *standings);
    struct hands *all = heap_zeroed(group->count, sizeof *all);
    double *values = heap_zeroed(group->count, sizeof *values);
    size_t compared = 0;
    for (size_t hand = 0; hand < HANDS; hand++)
        deal(group, figure, which, hand, all, values);
    for (size_t i = 0; i < group->count; i++) {
        struct hands *hands = &all[i];
        if (hands->count < HANDS_LEAST)
            continue;
        standings[i] = (struct standing){.usual = median_of(hands->usual, hands->count),
                                         .excess = median_of(hands->excess, hands->count),
                                         .hands = hands->count};
        values[compared++] = deviation_of(hands, standings[i].excess);
    }
    double deviation = compared ? median_of(values, compared) : 0;
    ARRAY_EACH (struct standing, one, standings, group->count)
        if (one->hands)
            one->noise = errors_needed(compared, one->hands) * ROOT_OF_HALF_PI * deviation /
                         sqrt(one->hands);
    free(values);
    free(all);
    return standings;
}
