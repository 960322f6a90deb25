// When a block was born, and in which step and phase. A hook gives an entry's `born` and `placed`
// the same reading of ticks_now. Steps are known only later, so the step thread then turns the
// first into a time and the second into a place, each unless the slot has been used again.
#ifndef GPUSHIM_COLLECTOR_BIRTHS_H
#define GPUSHIM_COLLECTOR_BIRTHS_H

#include "collector/memory/ledger.h"

struct birth {
    uint64_t time_ns, step;
    uint8_t phase;
};

// The step thread. The first stamps every block whose step is known.
void births_stamp(void);
struct birth births_place(const struct ledger_entry *entry);

// Any thread. The step and phase are 0 if the block has not been stamped.
struct birth births_stamped(const struct ledger_entry *entry);

#endif
