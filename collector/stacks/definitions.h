// Tells each segment of the frames and objects that its records use. A native frame whose symbol
// is still being looked for is told without it, and again once it is known. The flush thread only.
#ifndef GPUSHIM_COLLECTOR_DEFINITIONS_H
#define GPUSHIM_COLLECTOR_DEFINITIONS_H

#include "trace/format/writer.h"

void definitions_begin_segment(void);
void definitions_add_stack(struct chunk_builder *catalog, uint32_t stack);
void definitions_add_symbols(struct chunk_builder *catalog);

// Starts whatever stacks need done off the job's threads. It never waits.
void definitions_prepare(void);

// The same as the trace ends, with a short wait for the last symbols.
void definitions_finish(void);

#endif
