// The first sticky CUDA error: one after which the context is of no more use.
#ifndef GPUSHIM_COLLECTOR_HANG_ERRORS_H
#define GPUSHIM_COLLECTOR_HANG_ERRORS_H

#include "collector/calls/calls.h"

struct sticky_error {
    uint32_t api, thread, stack; // all 0 if no call of the job's has met it
    uint16_t status;
};

// The job's threads, for any result but 0. After a sticky one it waits a little for the dump, since
// the job may abort on its next line.
void errors_note(struct api *api, int status);

// The same for a call of ours, without waiting.
void errors_note_own(int status);

// The watch thread. It gives the error once.
bool errors_take(struct sticky_error *error);

#endif
