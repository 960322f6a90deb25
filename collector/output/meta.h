// The facts about the process that head each segment. Nothing of the environment is kept but our
// own settings.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_META_H
#define GPUSHIM_COLLECTOR_OUTPUT_META_H

#include "trace/format/writer.h"

// With the settings, from the environment that they were read from.
void meta_prepare(char *const *environment);

// The flush thread.
void meta_add_header(struct chunk_builder *catalog, uint32_t segment);
// What follows from the rank: part of the header, and added `anew` whenever more is learned.
void meta_add_rank(struct chunk_builder *catalog, bool anew);
// False while CUPTI is not loaded.
bool meta_add_cupti(struct chunk_builder *catalog);

#endif
