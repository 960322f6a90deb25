// What changed from run A to run B, per step. Processes come in pairs, and only sums over them are
// kept, with a few figures for each. docs/diff.md has the rules. One thread a diff.
#ifndef GPUSHIM_ANALYSIS_DIFF_DIFF_H
#define GPUSHIM_ANALYSIS_DIFF_DIFF_H

#include "trace/analysis/diff/work.h"

// What was measured alike on both sides is pooled apart from what was not.
enum { POOL_UNFAIR, POOL_FAIR, POOLS };

// Counts are summed over the processes.
struct diff_steps {
    uint64_t counts[SIDES], processes[SIDES];
    uint32_t costs[SIDES]; // of the first process
    bool various;          // others have other costs
};

struct diff_stage {
    uint64_t selected[SIDES], warm_up[SIDES];
    double total_ns[SIDES]; // of the steps that were chosen
    struct diff_steps pooled_steps[BASES][POOLS];
    struct batched pooled[FIGURE_LIMIT][POOLS][SIDES];

    // Once finished. They are of the fair pool, unless that is empty.
    bool fair[BASES];
    struct change figures[FIGURE_LIMIT];
};

enum presence { IN_BOTH, ONLY_IN_A, ONLY_IN_B };

enum item_verdict {
    ITEM_UNJUDGED, // its GPU time's verdict says why
    ITEM_SAME,
    ITEM_RARE, // it ran on one side only, but so seldom that the other may have missed it
    ITEM_ADDED,
    ITEM_REMOVED,
    ITEM_MORE_CALLS,
    ITEM_FEWER_CALLS,
    ITEM_SLOWER,
    ITEM_FASTER,
    ITEM_VERDICT_LIMIT
};

struct diff_item {
    struct item_key key;
    enum presence presence;
    enum item_verdict verdict;
    enum measure telling; // the time, the GPU's or the host's, that best shows the change
    bool explained;       // a scope: most of that change is in one scope under it
    struct change measures[MEASURES];
};

enum { RANK_FIGURES = 3 };
extern const enum figure rank_figures[RANK_FIGURES];

// One pair of processes, in one stage.
struct diff_rank {
    size_t pair;
    bool present[SIDES];
    struct maybe ranks[SIDES];
    struct text hosts[SIDES];
    enum stage stage;
    struct change figures[RANK_FIGURES];
};

static inline struct maybe diff_rank_number(const struct diff_rank *rank) {
    return rank->ranks[rank->present[SIDE_B] ? SIDE_B : SIDE_A];
}

struct diff {
    struct maybe warm_up;            // in steps, if it is not to be found
    pair_list traced_numbers[SIDES]; // filled by side_note_traced before the first pair
    struct confidence rank_level;
    size_t pairs, unpaired[SIDES];
    bool has_steps; // if not, all that was traced stands for one step
    struct diff_stage stages[STAGE_LIMIT];
    struct item_names names;
    struct items pooled;
    struct dictionary hosts;
    LIST(struct diff_rank) ranks;
    struct notes notes; // about the comparison, not about either run

    LIST(struct diff_item) items; // once finished: those that changed first, by how much
};

// `pairs` is how many are to come, at most.
struct diff *diff_new(size_t pairs, struct maybe warm_up);

// Each side needs its trace, selection and notes; one has no trace if the other has no partner.
void diff_add(struct diff *diff, struct diff_side sides[SIDES]);
void diff_finish(struct diff *diff);
void diff_free(struct diff *diff);

static inline const struct diff_steps *diff_steps_of(const struct diff_stage *stage,
                                                     enum basis basis) {
    return &stage->pooled_steps[basis][stage->fair[basis]];
}

bool diff_has_stage(const struct diff *diff, enum stage stage);

// A new text: a kernel's name, or a scope's whole path.
struct text diff_item_name(const struct diff *diff, const struct diff_item *item);

static inline bool diff_item_changed(const struct diff_item *item) {
    return item->verdict >= ITEM_ADDED;
}

// For the halves of this module.
#define FALSE_ALARM_CHANCE 0.01
void diff_judge_items(struct diff *diff);

#endif
