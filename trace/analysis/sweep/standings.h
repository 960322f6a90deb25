// The rows of a sweep, best first, and which of them differ by more than noise. Main thread.
#ifndef GPUSHIM_ANALYSIS_SWEEP_STANDINGS_H
#define GPUSHIM_ANALYSIS_SWEEP_STANDINGS_H

#include "trace/analysis/sweep/grid.h"
#include "trace/analysis/sweep/trial.h"

struct standing {
    size_t config;
    char *folder, *log_path;
    bool resumed; // an earlier sweep ran it
    struct trial trial;

    // Set by standings_finish. The score is step time, divided by the variable `per` if any.
    struct estimate score;
    struct change from_best, from_previous;
};

struct standings {
    const struct grid *grid;
    char *const *command; // as typed
    struct maybe per;     // a variable of the grid
    LIST(struct standing) rows;
    struct notes notes;
};

// Fails unless that is a variable whose values are all numbers above 0.
void standings_divide_by(struct standings *standings, const char *name);

// Rows without figures come last, in the grid's order.
void standings_finish(struct standings *standings);
void standings_free(struct standings *standings);

#endif
