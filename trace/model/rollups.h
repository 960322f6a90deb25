// What stands for the steps of segments that were dropped. Each segment begins with a listing of
// all steps before it, so the oldest listing ends just where the step records begin. It belongs to
// its trace's thread.
#ifndef GPUSHIM_MODEL_ROLLUPS_H
#define GPUSHIM_MODEL_ROLLUPS_H

#include "trace/common/outliers.h"
#include "trace/common/tally.h"
#include "trace/model/selection.h"

struct rollups {
    LIST(struct record_rollup) buckets; // of the oldest listing, by their first step
    LIST(struct outlier) outliers;      // of every listing, so some are there more than once
    uint64_t until_ns;                  // the buckets hold all steps that start before this
    uint64_t unsound;                   // buckets left out, as their counts contradict each other
    struct dictionary texts;
};

struct rollup_tallies {
    uint64_t sources[SOURCE_LIMIT], bins[TALLY_BINS];
};

// Empty if no segment was dropped.
void rollups_read(struct rollups *rollups, struct trace *trace);
void rollups_free(struct rollups *rollups);

// It can't fail for those of `buckets`.
bool rollup_tallies(const struct record_rollup *rollup, struct rollup_tallies *tallies);

enum share { SHARE_NONE, SHARE_SOME, SHARE_ALL };

// How much of a bucket the filters select. SHARE_SOME may be none, or all: that can't be told.
enum share rollup_share(const struct selection *selection, const struct record_rollup *rollup);
bool outlier_is_selected(const struct selection *selection, const struct outlier *outlier);

#endif
