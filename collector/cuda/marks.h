// Events that stand behind all the work that the job's contexts have queued, and so tell without
// waiting whether it has ended. For a thread of ours that has PASSAGE_STRUCTURE closed, outside any
// capture. Zeroed, there are none.
#ifndef GPUSHIM_COLLECTOR_CUDA_MARKS_H
#define GPUSHIM_COLLECTOR_CUDA_MARKS_H

#include "collector/cuda/contexts.h"

struct marks {
    struct mark {
        CUevent event;
        uint32_t life;
    } of[CONTEXTS_LIMIT];
    uint64_t set_ns; // 0 while there are none
};

// No call of the calling thread, or of CUPTI on it, is to count against a capture by the job.
void marks_prepare_thread(void);

CUresult marks_set(struct marks *marks);
void marks_clear(struct marks *marks);

// CUDA_ERROR_NOT_READY until the work has ended.
CUresult marks_check(const struct marks *marks);

#endif
