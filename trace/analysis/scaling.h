// Lets one process's traced steps stand for those that were only watched, by giving a weight to the
// GPU work of each. docs/commands.md has the method. It belongs to the trace's thread.
#ifndef GPUSHIM_ANALYSIS_SCALING_H
#define GPUSHIM_ANALYSIS_SCALING_H

#include "trace/analysis/notes.h"
#include "trace/analysis/scaled.h"

// Of the selected steps, over any number of processes. Each step is in one of the first three.
struct step_cover {
    uint64_t traced, estimated, uncovered;
    uint64_t steps_ns, uncovered_ns;
    uint64_t between_ns; // untraced time between steps
};

struct weighted_time {
    uint64_t start_ns, end_ns;
    uint32_t weight; // an index
};

struct scaling {
    LIST(struct weighted_time) times; // by their starts
    LIST(struct scaled) weights;
};

// Adds to `cover`, and says in `notes` what the estimate can't be sure of.
void scaling_init(struct scaling *scaling, struct trace *trace, const struct selection *selection,
                  struct step_cover *cover, struct notes *notes);
void scaling_free(struct scaling *scaling);

// Of work that was launched then; NULL if it stands for itself alone.
const struct scaled *scaling_weight(const struct scaling *scaling, uint64_t time_ns);

// Whether some steps, or some time between them, are neither measured nor estimated.
bool step_cover_has_holes(const struct step_cover *cover);

// A new string that says how many steps are measured, estimated and left out.
char *step_cover_sentence(const struct step_cover *cover);

#endif
