// Writes an import's steps with their phases. If the file marks none, the detector finds them, and
// the fact "steps_found_by" holds the number of their source. Main thread.
#ifndef GPUSHIM_IMPORT_SINK_SETTLE_STEPS_H
#define GPUSHIM_IMPORT_SINK_SETTLE_STEPS_H

#include "trace/import/sink/chunks.h"

// It reads back the trace's other records, whose chunks start at the offset `from`.
void settle_steps(struct chunks *chunks, uint64_t from, const struct record_step *marked,
                  size_t marked_count);

#endif
