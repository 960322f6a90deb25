// Keeps NVML's start apart from attaching CUPTI. If the two meet under driver 580, NVML's thread
// keeps a lock of the driver's for good, and the job's next cuInit never returns. Detaching,
// another profiler's calls and cuInit itself are kept apart from it too. Every wait has a deadline.
#ifndef GPUSHIM_COLLECTOR_CUDA_STARTS_H
#define GPUSHIM_COLLECTOR_CUDA_STARTS_H

#include <stdbool.h>

// Any thread, any number at once, and one inside another. `try` does not wait, fails for however
// long NVML takes, and then needs no `leave`.
void starts_enter(void);
bool starts_try_enter(void);
void starts_leave(void);

// One thread at a time. False if the others did not make way, and then it needs no `leave`.
bool starts_enter_alone(void);
void starts_leave_alone(void);

void starts_after_fork(void);

#endif
