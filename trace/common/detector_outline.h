// Each source gives one anchor a step: an event somewhere inside it. An outline says where, from
// there, an ordinary step ends and the next one starts. It belongs to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_OUTLINE_H
#define GPUSHIM_COMMON_DETECTOR_OUTLINE_H

#include "trace/common/detector_survey.h"

enum { OUTLINE_TAIL = 4096, OUTLINE_OPENING = 32 };

// Zeroed, it says that a step ends at its anchor.
struct outline {
    uint64_t launches; // of a whole step
    uint64_t head_entries;
    unsigned traits;
    uint8_t thread;
    uint32_t tail_size, opening_size;
    uint32_t landmark;       // the rarest launch of the opening
    uint32_t landmark_count; // how often it occurs up to the anchor, or 0 if there is none
    uint32_t opening[OUTLINE_OPENING];
    uint32_t tail[OUTLINE_TAIL];
};

// The place in a lap, which ends with an anchor, at which a step starts. `first` is all that came
// up to the first step's anchor; it is empty if that is lost. `scratch` is overwritten.
uint64_t outline_find_cut(struct survey *scratch, const struct history *history,
                          struct stretch first, struct stretch lap, bool ends_in_update);

// The cut after a wait that only a few small kernels part from this one, or twice as many if one
// of them samples. It is 0 if there is none or this is one.
uint64_t outline_wait_after(const struct history *history, uint64_t cut);

// `tail` follows an anchor, and `head` runs from the start of a step to its anchor.
void outline_learn(struct outline *outline, const struct history *history, struct stretch tail,
                   struct stretch head);

struct ending {
    uint64_t to;
    bool whole; // all of the tail was there
};

// `rest` follows the anchor. With `reports`, a few more launches that lead to a wait belong too.
struct ending outline_find_end(const struct outline *outline, const struct history *history,
                               struct stretch rest, bool reports);

// Where the step that has its anchor at the end of `region` starts; `region.to` if it can't tell.
uint64_t outline_find_start(const struct outline *outline, const struct history *history,
                            struct stretch region);

// The same for a first step, before which lies the job's set-up. It always has an answer.
uint64_t outline_find_first_start(const struct outline *outline, const struct history *history,
                                  struct stretch region, unsigned substance);

#endif
