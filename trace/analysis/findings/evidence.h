// What findings need of a whole run, gathered in the passes that a summary makes anyway: how its
// steady steps went, and which few of them are worth a closer look. Its size is bounded. Zeroed, it
// is empty. It belongs to its trace's thread.
#ifndef GPUSHIM_ANALYSIS_FINDINGS_EVIDENCE_H
#define GPUSHIM_ANALYSIS_FINDINGS_EVIDENCE_H

#include "trace/analysis/findings/compile_signs.h"
#include "trace/analysis/trends.h"

enum { WARM_UP_STEPS = 3, SAMPLE_STEPS = 8, TRACED_STEPS_LEAST = 3 };

// Where in a trace something can be seen: a step, and a time in it or in the GPU's work for it.
struct sighting {
    struct maybe step, start_ns, duration_ns;
};

// Outliers among like steps, and what they took beyond the usual.
struct delays {
    uint64_t count, lost_ns;
    uint64_t waiting_ns, phase_ns[STEP_PHASE_LIMIT]; // parts of `lost_ns`
    struct sighting worst;
    uint64_t worst_usual_ns;
    uint64_t bouts;      // runs of outliers that follow each other
    uint64_t regular_ns; // lost in bouts that came as long after the last as that after its own
    uint64_t last_step, last_bout_step, last_spacing, unspaced_ns;
};

// The steady steps of one stage and one group that paid the same for being observed: the job's own
// setting, or else what the first paid.
struct like_steps {
    uint32_t cost;
    uint64_t count, total_ns;
    uint64_t waiting;                 // those that waited for the GPU at all
    uint64_t allocating, allocations; // the steps that asked CUDA for memory, and their calls
    struct sighting last_allocating;
    uint64_t quick_new_grids; // steps that showed SIGN_NEW_GRID, and were not slow
    struct step_row usual;    // the last that was no outlier
    struct delays slow;       // that did the usual work
    struct delays compiling;  // that showed a sign
    uint64_t signs[SIGNS];    // of the latter, how many showed each
    uint64_t new_kernel;      // a NAME that was first seen in one of them
};

// Traced steps that follow each other. Those in the time before them show what the GPU still had
// to do.
struct sample {
    uint64_t from_ns, launches;
    size_t count;
    struct sampled_step {
        uint64_t number, start_ns, duration_ns, launches;
    } steps[SAMPLE_STEPS];
};

// They are spread evenly over the traced steps of one stage and one cost. What a user last asked to
// have recorded goes before the job's own setting, since that is how findings get their lines.
struct samples {
    uint32_t cost;
    LIST(struct sample) list;
    struct sample open;
    uint64_t closed;
    unsigned thinnings;
};

// Where the last kernels were launched, for a trace that has no steps to sample.
enum { TAIL_MARKS = 32, TAIL_STRIDE = 256 };
struct tail {
    uint64_t kernels;
    uint64_t marks_ns[TAIL_MARKS]; // the latest among one kernel in each stride
};

struct evidence {
    struct trace *trace;
    struct trends trends; // of the steady steps
    struct like_steps likes[STAGE_LIMIT][STEP_GROUPS];
    struct samples samples[STAGE_LIMIT];
    uint64_t steps, prefills; // steady or not
    struct step_row previous; // likewise
    struct compile_signs signs;
    struct tail tail;
};

struct sighting sighting_of(const struct step_row *row);

// Batches come first, then roll-ups go to `trends`, and then the steps come.
void evidence_add_batch(struct evidence *evidence, const struct cursor *cursor);
void evidence_add_step(void *evidence, const struct step_row *row);
void evidence_finish(struct evidence *evidence);

// False if there are steps that could be sampled, or could have been had they been traced.
bool evidence_needs_tail(const struct evidence *evidence);

// The selection, cut down to its last 8,000 kernels if it has twice as many. It needs no freeing.
struct selection evidence_tail(const struct evidence *evidence, const struct selection *selection);
void evidence_free(struct evidence *evidence);

#endif
