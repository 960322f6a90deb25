// The kernels, copies and scopes of the steps that are compared, batch by batch. One thread a
// table.
#ifndef GPUSHIM_ANALYSIS_DIFF_WORK_H
#define GPUSHIM_ANALYSIS_DIFF_WORK_H

#include "trace/analysis/diff/side.h"
#include "trace/model/paths.h"

enum item_kind { ITEM_KERNEL, ITEM_COPY, ITEM_SCOPE };
enum measure { MEASURE_GPU, MEASURE_CALLS, MEASURE_HOST, MEASURES };

// Numbers for what is the same in every process of both runs.
struct item_names {
    struct paths paths;
    struct dictionary identities;
    LIST(struct item_name) list; // by identity
};

struct item_name {
    struct text text; // as first seen
    enum figure figure;
};

struct item_sums {
    double amounts[MEASURES][BATCHES];
    double untimed; // of the calls
    double steps;   // in which it ran; once pooled, the greatest share of them in any process
};

struct item_key {
    uint32_t id; // a path, or an index in the names' list
    uint8_t kind, stage;
    bool fair;
};

struct item {
    struct item_key key;
    uint64_t last_step;
    struct item_sums sums[SIDES];
};

// Zeroed, it is empty.
struct items {
    struct idmap keys;
    LIST(struct item) list;
};

void item_names_init(struct item_names *names);
void item_names_free(struct item_names *names);

// It is added if it is new, which may move the others.
struct item *items_at(struct items *items, struct item_key key);
size_t items_find(const struct items *items, struct item_key key); // or IDMAP_ABSENT
void items_free(struct items *items);

// The GPU time of its untimed work, were that like the rest; infinite if there is no telling.
double item_slack_ns(enum item_kind kind, const struct item_sums *sums);

// Adds the work of the side's chosen steps, or with `whole` all that is selected, and sets its
// figures. A scope has all of the GPU time under it.
void items_read(struct items *items, struct item_names *names, struct diff_side *side, size_t which,
                bool whole);

#endif
