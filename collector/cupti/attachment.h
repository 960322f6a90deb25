// Keeps CUPTI attached for as long as a window needs it, and no longer. The control thread only.
//
//   DETACHED --quiet--> RECORDING --> DRAINING --> DORMANT --quiet--> DETACHED
//                           ^-------------+-----------+
//
// In a job with graphs it goes no further than DORMANT.
// From any of them it goes to LENT while another profiler in the job uses CUPTI.
#ifndef GPUSHIM_COLLECTOR_CUPTI_ATTACHMENT_H
#define GPUSHIM_COLLECTOR_CUPTI_ATTACHMENT_H

#include <stdbool.h>
#include <stdint.h>

// Does what is due, and returns when it next needs to be called.
uint64_t attachment_tick(void);

bool attachment_is_recording(void);

// For telling when the work launched so far has been reported: a mark, and whether it has been
// reached. Ticks bring it nearer.
uint64_t attachment_mark(void);
bool attachment_has_reached(uint64_t mark);

// Has CUPTI deliver the work that has ended. False if it holds no records of ours anyway.
bool attachment_flush(void);

// Collects the records of the work launched so far, until the deadline at most.
void attachment_collect(uint64_t deadline_ns);

// The same, for the last time: work that is unfinished by then is recorded without times, and
// makes it return false.
bool attachment_finish(uint64_t deadline_ns);

#endif
