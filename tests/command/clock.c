// Preloaded, it makes each reading of a clock CLOCK_STEP_MS later than the one before, so that what
// depends on time can be tested without waiting.
#include <stdlib.h>
#include <time.h>

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now) {
    static long now_ms;
    (void)clock;
    const char *step_ms = getenv("CLOCK_STEP_MS");
    now_ms += step_ms ? strtol(step_ms, NULL, 10) : 0;
    *now = (struct timespec){now_ms / 1000, now_ms % 1000 * 1000000};
    return 0;
}
