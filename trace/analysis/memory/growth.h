// Memory from step to step: whether it keeps growing, which sites leak, and whether the allocator
// still calls CUDA after warm-up. docs/memory.md has the rules. One thread a trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_GROWTH_H
#define GPUSHIM_ANALYSIS_MEMORY_GROWTH_H

#include "trace/analysis/memory/holding.h"
#include "trace/analysis/memory/levels.h"

enum series {
    SERIES_TENSORS,      // allocated on the GPUs as a step ends
    SERIES_CUDA,         // a step's peak of CUDA allocations, less the framework's
    SERIES_HOST_TENSORS, // as a step ends
    SERIES_PINNED,       // steps don't record it: only its origins can show a leak
    SERIES_LIMIT
};

enum course { COURSE_UNKNOWN, COURSE_STEADY, COURSE_LEVELLED, COURSE_GROWING };

// Over the steps after warm-up.
struct trend {
    enum course course;
    uint64_t first_bytes, last_bytes;
    uint64_t bytes_per_step; // if it is growing
    uint64_t last_rise_step;
};

// Blocks of one site that were born in many steps, and are still live. The last two steps' blocks
// may just be in use, so they are left out.
struct leak {
    enum series series;
    unsigned device;
    struct origin site;
    struct text module;
    enum step_phase phase; // of most of the blocks' births
    uint64_t bytes, blocks, bytes_per_step;
    uint64_t steps, first_step, last_step; // in which they were born
};

struct churn {
    bool known;
    bool pooled;           // most of the peak is from stream-ordered pools, whose calls are cheap
    uint64_t calls, steps; // allocation calls after warm-up, and the steps that made any
};

struct growth {
    uint64_t steps, steady_steps; // selected; of those, after warm-up
    uint64_t first_steady_step, last_step;
    struct step_signs signs;
    struct levels steady_peaks; // over the GPUs
    struct trend trends[SERIES_LIMIT];
    LIST(struct leak) leaks; // fastest first, once finished
    struct churn churn;
};

void growth_read(struct growth *growth, struct trace *trace, const struct selection *selection,
                 bool framework);
const char *growth_course_name(enum course course);
void growth_free(struct growth *growth);

// In leaks.c. A site that several snapshots show is kept once, as the fullest has it.
void leaks_find(struct growth *growth, const struct snapshot *placed, struct origins *origins,
                const struct selection *selection);
void leaks_finish(struct growth *growth);

#endif
