// Decides when memory is listed: at a peak, as tracing or a segment begins, on a failure and at the
// end. Peaks and failures can come without end, so they share out a budget. The step thread, except
// where it says otherwise.
#ifndef GPUSHIM_COLLECTOR_LISTINGS_H
#define GPUSHIM_COLLECTOR_LISTINGS_H

#include <stdint.h>

// Events have been dealt with up to `merged_ns`; NEVER means that nothing may be put off. Returns
// when it next needs to be called, at the latest.
uint64_t listings_tick(uint64_t merged_ns);

// After the last step.
void listings_finish(void);

// The flush thread.
void listings_note_segment(void);

// Lists the peaks that have not been listed yet, whatever the budget.
void listings_hand_in(void);

#endif
