// Ends steps by the rule in the settings, and writes a record of each. The job's threads.
#ifndef GPUSHIM_COLLECTOR_STEPS_H
#define GPUSHIM_COLLECTOR_STEPS_H

#include "collector/threads.h"

void steps_end(struct thread *thread);

// The same, unless nothing has been launched in the step: waiting twice is not two steps.
void steps_end_if_busy(struct thread *thread);

#endif
