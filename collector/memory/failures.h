// Allocations that failed for lack of memory. The thread that fails copies the device's live blocks
// at once, because the job is about to free them. A few such failures wait here for the step
// thread, and those that end in a retry make way first. No thread ever waits for another's slot.
#ifndef GPUSHIM_COLLECTOR_FAILURES_H
#define GPUSHIM_COLLECTOR_FAILURES_H

#include "collector/base/request.h"
#include "collector/calls/threads.h"
#include "collector/memory/ledger.h"

enum { FAILURE_SLOTS = 8, FAILURE_RESOLVED = FAILURE_RETRIED | FAILURE_REDUCED };

// The job's threads. `failure` has the size, device and flags, and the function if CUDA refused.
// Failures on a thread are of one request until that launches something, or gets some memory.
void failures_note(struct thread *thread, const struct record_failure *failure, bool by_framework);
void failures_note_tensor(struct thread *thread, uint16_t device);
void failures_note_success(struct thread *thread, uint64_t bytes, uint16_t device,
                           enum memory_kind memory);

struct failure {
    struct record_failure record;
    struct record_listing listing; // its totals
    const struct ledger_entry *entries;
    size_t entry_count;
    bool was_told; // only its flags are new
};

// The step thread. If a slot has news, the first gives a glance at its time and flags. The second
// visits it, unless the job is writing to it.
struct failure_news {
    uint64_t time_ns;
    uint8_t flags;
    bool was_told;
};
bool failures_glance(int slot, struct failure_news *news);
void failures_take(int slot, void (*visit)(const struct failure *failure));

// By which a job that may be about to die asks the step thread to see its failure onto the disk.
extern struct request failures_saving;

#endif
