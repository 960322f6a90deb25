// Finds where one step's marks pass from phase to phase. It belongs to its splitter's thread.
#ifndef GPUSHIM_COMMON_PHASES_CUTS_H
#define GPUSHIM_COMMON_PHASES_CUTS_H

#include "trace/common/phases_marks.h"

enum { CUTS_LIMIT = 8192 };

// Each stretch has the marks from its place to the next one's.
struct cuts {
    size_t count;
    struct phase_stretch stretches[CUTS_LIMIT];
    uint32_t places[CUTS_LIMIT];
};

// `step` gives the edges. There are no cuts if the answer is PHASES_UNKNOWN.
enum phase_source cuts_find(struct cuts *cuts, const struct mark *marks, size_t count,
                            struct phase_stretch step);

#endif
