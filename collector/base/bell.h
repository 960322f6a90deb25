// Waking and waiting, on a bare futex: no descriptor, no lock and no cancellation point, so it is
// safe on the job's threads and in signal handlers. Any thread.
#ifndef GPUSHIM_COLLECTOR_BASE_BELL_H
#define GPUSHIM_COLLECTOR_BASE_BELL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct bell {
    _Atomic uint32_t rings;
};

// A waiter listens, then checks its condition, then waits with what it heard: a ring in between
// ends the wait at once.
uint32_t bell_listen(struct bell *bell);
void bell_wait(struct bell *bell, uint32_t heard, uint64_t deadline_ns);
void bell_ring(struct bell *bell);

void bell_sleep(uint64_t length_ns);

#endif
