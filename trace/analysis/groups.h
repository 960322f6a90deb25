// Kernels and copies, grouped by any few of their properties, over any number of traces. One
// thread a set of groups.
#ifndef GPUSHIM_ANALYSIS_GROUPS_H
#define GPUSHIM_ANALYSIS_GROUPS_H

#include "trace/analysis/scaling.h"
#include "trace/model/paths.h"

enum group_by {
    BY_NAME,
    BY_CLASS,
    BY_STREAM,
    BY_LAUNCH,
    // The rest take a walk.
    BY_PHASE,
    BY_LINE,
    BY_STACK,
    BY_OPERATOR,
    BY_SHAPE,
    BY_MODULE,
    BY_LABEL,
    BY_LIMIT
};

extern const char *const group_by_words[BY_LIMIT];

struct grouping {
    size_t by[BY_LIMIT], by_count;
    struct text match;   // a part of the name, demangled or as recorded; with no data, any
    bool whole_match;    // it is all of the recorded name
    struct text outside; // a scope whose work is left out, at any depth; with no data, none
    uint64_t period;     // 0 for none
    bool in_detail;      // percentiles and launch shapes are wanted
    bool estimates;      // of the whole run
};

// It has no padding, so that its bytes can be its key.
struct launch_shape {
    uint32_t grid[3], block[3];
    uint32_t registers, shared_bytes;
    uint32_t occupancy; // in thousandths of a percent, or 0 if unknown
};

struct group {
    // Each is 0 if unknown. A name or a launch is a place in its dictionary, a stream one in
    // `streams`, and a class its number, all plus 1; a phase is its number, a stack is a path, and
    // the rest are words.
    uint32_t keys[BY_LIMIT];
    uint32_t place; // in the period
    struct kernel_row sums;
    struct scaled *added; // by the estimate, or NULL
    uint64_t bytes, timed_bytes;
    struct distribution durations_ns;
    uint64_t shapes;     // distinct launch shapes; 0 if unknown
    uint32_t main_shape; // as a key: the one that took most time
    uint64_t main_shape_ns;
    uint64_t period_ns; // the total, or its estimate, over all places in the period
};

struct group_table {
    struct idmap levels[BY_LIMIT + 1]; // the keys so far, and one more
    LIST(struct group) rows;
    LIST(uint64_t) turns; // of the trace being read: how often each set of keys has come
    struct kernel_row matched;
    uint64_t all_ns; // matched or not
    struct scaled matched_added, all_added;
};

struct groups {
    struct grouping grouping;
    struct group_table kernels, copies; // memsets are among the copies
    struct paths paths;
    struct dictionary names, launches;
    LIST(struct text) demangled; // of some of the names
    struct idmap streams;        // the device, then 32 bits of stream
    struct idmap shape_uses;     // a row of kernels, then 32 bits of launch
    LIST(uint64_t) shape_ns;
    bool seen[BY_LIMIT], uneven, shapes_full;
    uint64_t left_out, ungrouped;
    struct step_cover cover; // of an estimate
};

void groups_init(struct groups *groups, const struct grouping *grouping);
void groups_read(struct groups *groups, struct trace *trace, const struct selection *selection,
                 struct notes *notes);

// Whether traces may be read into groups of their own, and then merged.
bool grouping_merges(const struct grouping *grouping);
void groups_merge(struct groups *into, const struct groups *from);

// Sorts by total time, and demangles the first `named` rows. Nothing may be read afterwards.
void groups_finish(struct groups *groups, size_t named, struct notes *notes);
void groups_free(struct groups *groups);

bool grouping_has(const struct grouping *grouping, enum group_by by);
bool grouping_matches(const struct grouping *grouping, struct text recorded_name);

// NULL for the key 0.
const struct launch_shape *groups_launch(const struct groups *groups, uint32_t key);

// Without an estimate, these are what was measured. The second is of all work, matched or not.
struct whole_run group_whole_run(const struct group *group);
uint64_t group_table_all_ns(const struct group_table *table);

// Bytes a second, over the timed copies.
struct maybe group_bandwidth(const struct group *group);

#endif
