// Steps by the recurrence of the launch sequence, of which graph replays are the plainest case.
// It searches the history now and then, and once it has a cycle, follows that. It belongs to its
// detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_RECURRENCE_H
#define GPUSHIM_COMMON_DETECTOR_RECURRENCE_H

#include "trace/common/detector_cycle.h"
#include "trace/common/detector_outline.h"
#include "trace/common/detector_steps.h"

struct recurrence {
    uint64_t searched;                // the end of the history at the last search
    uint64_t search_place, search_ns; // the next is due at either; a time of 0 is never
    uint64_t surveyed;                // entries, over all searches
    uint64_t idled;                   // the end of the history at the last search while idle

    uint32_t token; // its occurrences are the anchors; 0 while there is no cycle
    unsigned substance;
    uint64_t followed; // entries before this have been looked at
    uint64_t anchor;   // of the step that has not been ended, plus 1; or 0
    bool worked, first;
    struct outline outline;
};

// Whether a search could pay now. Searches thin out, so that their cost an event is bounded.
bool recurrence_is_due(const struct recurrence *recurrence, const struct steps *steps,
                       enum urgency urgency, uint64_t now_ns);

// Searches what is in no step yet; with `graphs_only`, for a cycle that replays a graph. If it
// finds one, recurrence_follow ends its steps so far.
bool recurrence_search(struct recurrence *recurrence, struct steps *steps, struct survey *survey,
                       enum urgency urgency, bool graphs_only);

// Ends the steps that can be told. `quiet_ns` is how long nothing has come.
void recurrence_follow(struct recurrence *recurrence, struct steps *steps, uint64_t quiet_ns);

// A better source has taken over.
void recurrence_drop(struct recurrence *recurrence, const struct history *history);

#endif
