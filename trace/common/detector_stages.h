// Gives steps their stages and hands them over. A stage may show only in the steps that follow, so
// they pass through a queue. It belongs to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_STAGES_H
#define GPUSHIM_COMMON_DETECTOR_STAGES_H

#include "trace/common/detector.h"
#include "trace/common/detector_growth.h"

enum { STAGES_QUEUE = 256 };

struct queued_step {
    struct found_step step; // with the stage that gpushim_stage gave, if any
    uint64_t last_launch_ns;
    unsigned traits;
    enum growth growth;
};

struct stages {
    const struct settings *settings;
    step_handler *handle;
    void *context;
    uint64_t added, given;
    bool training, staged, marked, decodes_by_graph;
    unsigned traits;        // of all steps so far
    uint64_t steady, falls; // steps like the one before; great falls that such steps followed
    uint32_t since_fall;    // steps since the last great fall, while they are steady; else 0
    enum stage last;        // by the evidence, of the last step given
    uint32_t last_run;
    bool last_fell;
    struct queued_step queue[STAGES_QUEUE];
};

void stages_add(struct stages *stages, const struct queued_step *step);

// A range with a stage has ended. It may have held steps that are still in the queue.
void stages_mark(struct stages *stages, const struct entry *range);

enum release { RELEASE_SURE, RELEASE_IDLE, RELEASE_ALL };
void stages_release(struct stages *stages, enum release release);

// Empties the queue into the start of a step that has not ended yet.
void stages_take_back(struct stages *stages, struct found_step *into);

#endif
