// Where in a job's code something happens: weights are put on single calls, and the heaviest place
// is named as closely as the trace allows. Set `sites`, and zero the rest. It belongs to its
// trace's thread.
#ifndef GPUSHIM_ANALYSIS_FINDINGS_PLACES_H
#define GPUSHIM_ANALYSIS_FINDINGS_PLACES_H

#include "trace/model/sites.h"

// The most telling first.
enum place_part {
    PLACE_LINE,
    PLACE_MODULE,
    PLACE_OPERATOR,
    PLACE_LABEL,
    PLACE_NAME, // of a kernel, as recorded, or of a CUDA function
    PLACE_PHASE,
    PLACE_PARTS
};

// Parts that are not known have no data.
struct code_place {
    struct text parts[PLACE_PARTS];
    struct maybe share; // of all the weight, in thousandths of a percent
};

// It has no padding, so that its bytes can be its key. Each is 0 for none.
struct spot {
    uint32_t topic, path, stack, name, phase;
};

struct places {
    struct sites sites;
    struct dictionary spots;
    LIST(uint64_t) weights;
};

void places_add(struct places *places, struct spot spot, uint64_t weight);

// The texts are those of `sites.paths`. Parts on which the place's calls differ are left out.
struct code_place places_heaviest(struct places *places, uint32_t topic);
void places_free(struct places *places);

#endif
