// Takes listings from the step thread to the trace, past the rings, which a large one would fill.
// Each device's latest peak and a few failures are kept, for every segment to repeat.
#ifndef GPUSHIM_COLLECTOR_LISTING_OUTPUT_H
#define GPUSHIM_COLLECTOR_LISTING_OUTPUT_H

#include "collector/memory/listing.h"

// The step thread. While the disk is behind there is no room, and only what cannot wait is added.
bool listing_output_has_room(void);
void listing_output_add(struct listing *listing);
// The ticket, of failures_saving, is handed in once all that has been added is on disk.
void listing_output_save(uint64_t ticket);

// The flush thread. `add` must not begin a segment. The first returns a ticket to hand in, or 0.
typedef void listing_adder(unsigned kind, const void *record);
uint64_t listing_output_write(listing_adder *add);
void listing_output_repeat(listing_adder *add);

#endif
