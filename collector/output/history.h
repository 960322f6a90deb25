// All steps so far, in bounded space, for each segment to begin with: so the history of a run
// outlasts the segments that are dropped. Steps that are close in number and alike in stage and
// tracing share a bucket, and buckets merge as the run grows. The worst outliers are kept whole.
// The flush thread only.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_HISTORY_H
#define GPUSHIM_COLLECTOR_OUTPUT_HISTORY_H

#include "trace/format/writer.h"

// A listing is kept to about a sixteenth of the most that the trace may take.
void history_start(uint64_t max_size_bytes);

// Steps come in order of time.
void history_add_step(const struct record_step *step);

// Adds `rollup` records, which must go into one chunk. Without memory it leaves the builder empty.
void history_list(struct chunk_builder *builder);

#endif
