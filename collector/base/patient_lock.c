#include "collector/base/patient_lock.h"

#include "collector/base/clock.h"
#include "collector/state.h"

#define PATIENCE_NS (2 * SECOND)

bool patient_lock_take(struct patient_lock *lock) {
    if (pthread_mutex_trylock(&lock->mutex) == 0) {
        atomic_store_explicit(&lock->stuck, false, memory_order_relaxed);
        return true;
    }
    struct timespec until = clock_timespec(clock_read_ns(CLOCK_REALTIME) + PATIENCE_NS);
    if (!atomic_load(&lock->stuck) && pthread_mutex_timedlock(&lock->mutex, &until) == 0)
        return true;
    atomic_store(&lock->stuck, true);
    state_lose(LOSS_NO_RING, 1);
    return false;
}

void patient_lock_give(struct patient_lock *lock) {
    pthread_mutex_unlock(&lock->mutex);
}
