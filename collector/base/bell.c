#include "collector/base/bell.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/clock.h"

static void futex(struct bell *bell, int operation, uint32_t value, const struct timespec *until) {
    int saved = errno;
    syscall(SYS_futex, &bell->rings, operation, value, until, NULL, FUTEX_BITSET_MATCH_ANY);
    errno = saved;
}

uint32_t bell_listen(struct bell *bell) {
    return atomic_load(&bell->rings);
}

void bell_wait(struct bell *bell, uint32_t heard, uint64_t deadline_ns) {
    struct timespec until = clock_timespec(deadline_ns);
    futex(bell, FUTEX_WAIT_BITSET_PRIVATE, heard, deadline_ns == NEVER ? NULL : &until);
}

void bell_ring(struct bell *bell) {
    atomic_fetch_add(&bell->rings, 1);
    futex(bell, FUTEX_WAKE_PRIVATE, INT_MAX, NULL);
}

void bell_sleep(uint64_t length_ns) {
    struct bell silent = {0};
    bell_wait(&silent, 0, clock_now_ns() + length_ns);
}
