// A window is whole once all buffers lent before its end are back. So one buffer with a record that
// never ends would make every later window wait in vain. The control thread only.
#ifndef GPUSHIM_COLLECTOR_CUPTI_STUCK_H
#define GPUSHIM_COLLECTOR_CUPTI_STUCK_H

#include <stdint.h>

// While CUPTI records: forces such a buffer out, at a moment when that can cut no record short.
// Returns when to call again.
uint64_t stuck_free_buffers(void);

// Once CUPTI no longer records: a search that met a long kernel must not make the next window late.
void stuck_end_search(void);

#endif
