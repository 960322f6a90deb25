// Compares ranks that do the same work, hand by hand of steps, and tells one that stands out from
// noise. docs/ranks.md has the test. One thread a group.
#ifndef GPUSHIM_ANALYSIS_RANKS_PEER_GROUP_H
#define GPUSHIM_ANALYSIS_RANKS_PEER_GROUP_H

#include "trace/analysis/ranks/rank_profile.h"

enum { HANDS_LEAST = 3 };

struct peer_group {
    const struct rank_profile *profiles;
    const size_t *members; // indexes in `profiles`
    size_t count;
    enum step_group steps; // which are compared
};

// A member's figure in one hand, or NAN for none.
typedef double peer_figure(const struct rank_profile *profile, enum step_group steps, size_t hand,
                           unsigned which);

struct standing {
    double usual;  // the median over the hands of the other members' median
    double excess; // and of how far the member is above that
    double noise;  // the most that chance could make of that
    unsigned hands;
};

// A new array, with one for each member. All are 0 where there are too few hands.
struct standing *peer_group_compare(const struct peer_group *group, peer_figure *figure,
                                    unsigned which);

#endif
