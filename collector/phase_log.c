#include "collector/phase_log.h"

struct placing phase_log_place(uint64_t time_ns) {
    (void)time_ns;
    return (struct placing){0};
}

bool phase_log_take_reminder(void) {
    return false;
}
