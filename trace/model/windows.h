// A trace's windows, which may overlap and may come in pieces, and the gaps in which another
// profiler had CUPTI. Records are added in any order, any number of times. Zeroed, it is empty. One
// thread a set.
#ifndef GPUSHIM_MODEL_WINDOWS_H
#define GPUSHIM_MODEL_WINDOWS_H

#include "trace/model/dictionary.h"
#include "trace/model/pairs.h"

struct piece {
    uint64_t start_ns, end_ns; // one that never closed lasts until its window's next, or FOREVER
    uint64_t steps_wanted, steps_got; // none are wanted where the end is open
    uint64_t request;
    uint32_t number;
    uint32_t label; // an index in `labels` plus 1, or 0
    uint8_t cause, flags, stage, record;
    bool closed, requested;
};

// The pieces of one number.
struct window {
    struct piece whole; // from the first one's start to the last one's end, with all their flags
    const struct piece *pieces;
    size_t count;
};

// The lists of times hold starts and ends, in order, and none overlaps the next.
struct windows {
    LIST(struct piece) pieces; // by number and then by start, once finished
    size_t distinct_pieces;
    struct dictionary labels;
    pair_list times;     // of all pieces
    pair_list gpu_times; // of those that had CUPTI
    pair_list gaps;      // one that never ended lasts FOREVER
};

void windows_add(struct windows *windows, const struct record_window *record);
void windows_add_gap(struct windows *windows, const struct record_gap *record);

// `record` is the process's setting, for the pieces that have none of their own.
void windows_finish(struct windows *windows, unsigned record);
void windows_free(struct windows *windows);

// Moves on from `window`, which starts zeroed. False after the last.
bool windows_next(const struct windows *windows, struct window *window);

// It has no data if there is none.
struct text windows_label(const struct windows *windows, const struct piece *piece);

// Puts times in order, drops the empty ones, and joins those that overlap. Those that only touch
// stay apart.
void times_tidy(pair_list *times);

// The index of the first that ends after `time_ns`, or the count.
size_t times_after(const pair_list *times, uint64_t time_ns);

// Whether any moment of [from_ns, to_ns) is in them, and whether all are in one.
bool times_meet(const pair_list *times, uint64_t from_ns, uint64_t to_ns);
bool times_cover(const pair_list *times, uint64_t from_ns, uint64_t to_ns);

#endif
