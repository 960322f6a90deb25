// The configurations of a sweep: each choice on every axis with each on the others, the last axis
// changing fastest. Zeroed, it has no axis. Functions fail on what a user should not have typed.
// Main thread.
#ifndef GPUSHIM_ANALYSIS_SWEEP_GRID_H
#define GPUSHIM_ANALYSIS_SWEEP_GRID_H

#include "trace/model/dictionary.h"

enum { CONFIGS_LIMIT = 10000 };

struct grid_variable {
    const char *name;
    size_t axis;
    bool implied;              // by the others, so that a label can do without it
    LIST(const char *) values; // for each choice on its axis; NULL where it is unset
};

struct grid {
    LIST(struct grid_variable) variables;
    LIST(size_t) axes; // how many choices each has
    struct dictionary strings;
};

// `set` is NAME=a,b,c.
void grid_add_set(struct grid *grid, const char *set);

// Every tensor-parallel layout of so many devices.
void grid_add_layouts(struct grid *grid, uint64_t devices);
void grid_free(struct grid *grid);

size_t grid_size(const struct grid *grid);
const char *grid_value(const struct grid *grid, size_t config, size_t variable);

// The same as a new string, with secrets masked.
char *grid_shown(const struct grid *grid, size_t config, size_t variable);

// The variable's index.
struct maybe grid_find(const struct grid *grid, struct text name);

// New strings: "A=1 B=x", and the argument with each {NAME} replaced.
char *grid_label(const struct grid *grid, size_t config);
char *grid_fill(const struct grid *grid, size_t config, const char *argument);

#endif
