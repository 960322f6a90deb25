// Keeps each segment readable by itself: knows what the current one has been told so far, and
// adds what it still lacks to a catalog chunk. The flush thread only.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_CATALOG_H
#define GPUSHIM_COLLECTOR_OUTPUT_CATALOG_H

#include "trace/format/writer.h"

void catalog_begin_segment(struct chunk_builder *catalog, uint32_t segment);

// Defines the names and frames that a record uses, and remembers it if later segments need it too.
void catalog_observe(struct chunk_builder *catalog, enum record_kind kind, const void *record);

// Adds what has changed elsewhere: symbols, devices, peaks, notices, losses and the clock.
void catalog_update(struct chunk_builder *catalog);

// The lost records that the trace has been told of.
uint64_t catalog_lost_records(void);

#endif
