// A mutex that the job's threads may take: it is held across no CUDA, CUPTI or file call, and a
// thread that is stopped while it holds it delays the others once, not for good.
#ifndef GPUSHIM_COLLECTOR_BASE_PATIENT_LOCK_H
#define GPUSHIM_COLLECTOR_BASE_PATIENT_LOCK_H

#include "collector/base/bell.h"

// Zeroed, it is free. It is no pthread mutex, since glibc 2.28 times those by the wall clock.
struct patient_lock {
    atomic_bool held, stuck;
    atomic_uint waiting;
    struct bell given;
};

// False, and counted as a lost record, if the holder does not let go.
bool patient_lock_take(struct patient_lock *lock);
void patient_lock_give(struct patient_lock *lock);

// Runs the statement or block after it under the lock, if that can be had. It must not be left by
// return or break.
#define WHILE_HOLDING(lock) \
    for (bool held = patient_lock_take(lock); held; patient_lock_give(lock), held = false)

#endif
