// Turns stretches of history into numbered steps with their totals. All sources end steps through
// it. It belongs to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_STEPS_H
#define GPUSHIM_COMMON_DETECTOR_STEPS_H

#include "trace/common/detector_stages.h"

struct steps {
    uint64_t done;    // the place before which all is in a step, or in none for good
    uint64_t counted; // what lies from `done` to here is in `open`
    struct queued_step open;
    uint64_t live_bytes;
    enum stage told;
    enum step_source source; // of the last step
    unsigned traits;         // likewise
    bool resumed;            // `open` holds steps that were taken back
    struct growth_meter growth;
    struct stages stages;
    struct history history;
};

// Adds to the open step what lies before a place: it is about to leave the history.
void steps_count_to(struct steps *steps, uint64_t place);

// The open step starts at this place, and what came since the last one is in none.
void steps_start_at(struct steps *steps, uint64_t place);

// Ends the open step before a place, with the entry there or else at `end_ns`.
void steps_end_at(struct steps *steps, uint64_t place, enum step_source source);
void steps_end_at_time(struct steps *steps, uint64_t place, uint64_t end_ns,
                       enum step_source source);

// Nothing so far is in a step.
void steps_skip(struct steps *steps, uint64_t now_ns);

// The steps that have not been handed over were parts of the open one.
void steps_take_back(struct steps *steps);

static inline struct stretch steps_pending(const struct steps *steps, uint64_t to) {
    uint64_t from = history_kept(&steps->history, steps->done);
    return (struct stretch){from < to ? from : to, to};
}

#endif
