#include "collector/base/patient_lock.h"

#include "collector/base/clock.h"
#include "collector/state.h"

#define PATIENCE_NS (2 * SECOND)

static bool wait_and_take(struct patient_lock *lock) {
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    bool taken;
    lock->waiting++;
    for (;;) {
        uint32_t heard = bell_listen(&lock->given);
        taken = !atomic_exchange(&lock->held, true);
        if (taken || clock_now_ns() >= deadline_ns)
            break;
        bell_wait(&lock->given, heard, deadline_ns);
    }
    lock->waiting--;
    return taken;
}

bool patient_lock_take(struct patient_lock *lock) {
    bool taken = !atomic_exchange(&lock->held, true) || (!lock->stuck && wait_and_take(lock));
    atomic_store_explicit(&lock->stuck, !taken, memory_order_relaxed);
    if (!taken)
        state_lose(LOSS_NO_RING, 1);
    return taken;
}

void patient_lock_give(struct patient_lock *lock) {
    lock->held = false;
    if (lock->waiting)
        bell_ring(&lock->given);
}
