// A typical traced step: the median of each figure over a few samples of the steady steps, so that
// what happens only now and then leaves no mark. The work is bounded, however long the trace is. It
// belongs to its trace's thread, and must not move.
#ifndef GPUSHIM_ANALYSIS_FINDINGS_TYPICAL_H
#define GPUSHIM_ANALYSIS_FINDINGS_TYPICAL_H

#include "trace/analysis/breakdown/breakdown.h"
#include "trace/analysis/findings/evidence.h"
#include "trace/analysis/findings/places.h"

// What time goes to. Each is a topic of `places`, and no time is under two of one side.
enum topic {
    // On the host. A pause has no CUDA call, and only its part in which the GPU was idle counts.
    TOPIC_DATA,  // a pause under a loader's label, or that ends with a copy to the GPU
    TOPIC_PAUSE, // any other
    TOPIC_SYNC,  // waits, and small copies from the GPU
    TOPIC_COPY,  // other copies that block, and the wait that follows one
    TOPIC_ALLOCATION,
    TOPIC_LAUNCH, // the GPU's idle time before each launch, outside pauses

    // On the GPU.
    TOPIC_COMMUNICATION,
    TOPIC_TRANSFER, // copies between the host and a GPU, blocking or not
    TOPIC_PLAIN_MATRIX,
    TOPIC_SMALL_GRID,
    TOPIC_TINY,
    TOPICS
};

enum { TINY_KERNEL_NS = 5000 };

enum figure {
    FIGURE_STEP_NS,
    FIGURE_LAUNCHES,
    FIGURE_KERNELS,     // those that compute
    FIGURE_KERNEL_NS,   // the sum of those
    FIGURE_DATA_NS,     // the whole of those pauses
    FIGURE_UNTRACED_NS, // the part of all pauses that tracing cannot have made longer
    FIGURE_DATA_BYTES,
    FIGURE_COPY_BYTES, // of the copies that block
    FIGURE_PAGEABLE_BYTES,
    FIGURE_COPY_NS,       // on the GPU
    FIGURE_INNER_COPY_NS, // memsets, and copies that stay off the host

    // From the breakdown.
    FIGURE_DEVICES,
    FIGURE_BUSY_NS,        // on the busiest
    FIGURE_COMPUTE_NS,     // the sum over them
    FIGURE_STARVED_NS,     // idle because of the host, on the one that was least so
    FIGURE_HELD_UP_NS,     // the part of that which followed a blocking call
    FIGURE_UNEXPLAINED_NS, // idle although work was waiting, on that one
    FIGURE_EXPOSED_COPIES_NS,
    FIGURE_EXPOSED_COMMUNICATION_NS,
    FIGURE_COMMUNICATION_NS,

    FIGURE_TOPIC_NS,
    FIGURE_TOPIC_COUNT = FIGURE_TOPIC_NS + TOPICS,
    FIGURES = FIGURE_TOPIC_COUNT + TOPICS
};

struct typical {
    enum stage stage;
    bool stepless;    // the figures are those of one stretch of the trace, taken as a step
    uint64_t steps;   // that the figures are of
    uint64_t spoiled; // left out, since some of their records are missing
    bool has_calls;   // else only the GPU's figures are known
    bool has_grids, has_operators;
    uint64_t multiprocessors;
    uint64_t figures[FIGURES];
    struct sighting seen[TOPICS]; // its longest case, in the step that is nearest to the median
    struct breakdown breakdown;   // of all the samples; its paths are those of `places`
    struct places places;
};

void typical_read(struct typical *typical, const struct evidence *evidence, enum stage stage);
void typical_read_stepless(struct typical *typical, struct trace *trace,
                           const struct selection *selection);
void typical_free(struct typical *typical);

// In typical_walk.c: the figures of each of the sample's steps that the breakdown does not have.
struct step_figures {
    uint64_t of[FIGURES];
    struct sighting longest[TOPICS];
    uint64_t launches_with_work, work_without_call, untimed;
};

// With no sample, all goes into the first of `steps`.
struct walker *typical_walk_start(struct typical *typical, const struct sample *sample,
                                  struct step_figures steps[SAMPLE_STEPS]);
void typical_walk_take(struct walker *walker, const struct visit *visit);
void typical_walk_stop(struct walker *walker);

#endif
