#include "collector/cuda/starts.h"

#include "collector/base/bell.h"
#include "collector/base/clock.h"

#define LONGEST_ALONE_NS (10 * SECOND)
#define MAKE_WAY_NS SECOND
#define POLL_NS (200 * MICROSECOND)

// Each side announces itself and then looks at the other, so at least one of them waits.
static atomic_int inside;
static _Atomic uint64_t alone_until_ns;
static _Thread_local int depth __attribute__((tls_model("initial-exec")));

static bool try_enter(bool may_give_up) {
    inside++;
    uint64_t until_ns = alone_until_ns;
    if (depth || !until_ns || (may_give_up && clock_now_ns() >= until_ns)) {
        depth++;
        return true;
    }
    inside--;
    return false;
}

bool starts_try_enter(void) {
    return try_enter(false);
}

void starts_enter(void) {
    while (!try_enter(true))
        bell_sleep(POLL_NS);
}

void starts_leave(void) {
    depth--;
    inside--;
}

bool starts_enter_alone(void) {
    uint64_t now_ns = clock_now_ns();
    alone_until_ns = now_ns + LONGEST_ALONE_NS;
    while (inside > 0) {
        if (clock_now_ns() >= now_ns + MAKE_WAY_NS) {
            starts_leave_alone();
            return false;
        }
        bell_sleep(POLL_NS);
    }
    return true;
}

void starts_leave_alone(void) {
    alone_until_ns = 0;
}

void starts_after_fork(void) {
    alone_until_ns = 0;
    inside = depth;
}
