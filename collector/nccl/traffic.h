// Puts the communicators and their running totals in the trace. The flush thread only.
#ifndef GPUSHIM_COLLECTOR_NCCL_TRAFFIC_H
#define GPUSHIM_COLLECTOR_NCCL_TRAFFIC_H

#include "trace/format/writer.h"

// Each segment has them all afresh.
void traffic_begin_segment(void);
// Adds the communicators that the segment lacks.
void traffic_describe(struct chunk_builder *catalog);
// Adds the totals that have changed.
void traffic_sample(void);

#endif
