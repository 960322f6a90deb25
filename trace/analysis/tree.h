// Host and GPU time by nested scope, or by call stack, under each phase, over any number of traces.
// GPU work belongs to what launched it. One thread a tree.
#ifndef GPUSHIM_ANALYSIS_TREE_H
#define GPUSHIM_ANALYSIS_TREE_H

#include "trace/analysis/notes.h"
#include "trace/model/paths.h"

enum tree_by { TREE_BY_SCOPE, TREE_BY_CLASS, TREE_BY_STACK, TREE_BY_LIMIT };

// Sums over all that is selected, or over its whole traced steps.
enum tree_over { OVER_ALL, OVER_STEPS, OVER_LIMIT };

// A span runs from the start of the first GPU work of one call to the end of its last. It is taken
// apart in each step, phase and window, and then summed.
struct tree_sums {
    uint64_t calls, host_ns, span_ns, gpu_ns, launched;
    uint64_t self_host_ns, self_span_ns, self_gpu_ns, self_launched;
};

struct tree_tally {
    struct tree_sums sums[OVER_LIMIT];
    uint64_t steps, last_step; // the whole steps in which it ran; the place among all of the last
    uint32_t path;
    enum step_phase phase;
};

// What is in no scope, and in no phase either, has a row with the path PATH_ROOT, as phases do.
struct tree_row {
    const struct tree_tally *tally;
    size_t depth;
    struct maybe parent; // a row
    bool has_host, has_span;
};

struct tree {
    enum tree_by by;
    bool without_phases; // may be set before reading
    struct paths paths;
    struct idmap keys;
    LIST(struct tree_tally) tallies;
    uint64_t steps; // whole ones, summed over the traces
    bool has_gpu, has_phases;
    bool splintered; // the selection has too many pieces to measure the host's time by
    uint64_t untimed, without_call, left_out;

    // Once finished. Each row is followed by those under it, in the order in which they first ran.
    LIST(struct tree_row) rows;
    uint64_t gpu_ns[OVER_LIMIT];
};

void tree_init(struct tree *tree, enum tree_by by);
void tree_read(struct tree *tree, struct trace *trace, const struct selection *selection);

// Nothing may be read afterwards.
void tree_finish(struct tree *tree, struct notes *notes);
void tree_free(struct tree *tree);

// The means for a step are over whole traced steps: all of them, or those in which the scope ran.
enum tree_per { PER_STEP, PER_STEP_RAN, PER_CALL, PER_RUN };

struct tree_figures {
    struct maybe calls; // in thousandths
    struct maybe host_ns, gpu_ns, span_ns, self_host_ns, self_gpu_ns, self_span_ns;
};

struct tree_figures tree_figures(const struct tree *tree, const struct tree_row *row,
                                 enum tree_per per);

// That of its scope or its phase, or one in parentheses for what has neither.
struct text tree_name(const struct tree *tree, const struct tree_row *row);

// The limits that a walk met.
void notes_on_paths(struct notes *notes, const struct paths *paths, uint64_t left_out);

// For the two halves of this module. The tally may move when the next is made.
struct tree_tally *tree_tally(struct tree *tree, uint32_t path, enum step_phase phase);

#endif
