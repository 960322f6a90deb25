#include "collector/output/saving.h"

#include "collector/base/clock.h"
#include "collector/control.h"
#include "collector/cupti/buffers.h"
#include "collector/output/disk.h"
#include "collector/output/flush.h"
#include "collector/state.h"
#include "collector/steps/step_thread.h"

#define GPU_WAIT_NS (10 * SECOND)
#define SAMPLE_WAIT_NS (100 * MILLISECOND)
#define DISK_WAIT_NS (3 * SECOND)
#define LONGEST_PAUSE_NS (20 * MILLISECOND)

void saving_sample(void) {
    flush_sample(clock_now_ns() + SAMPLE_WAIT_NS);
}

// Each flush of CUPTI slows the job, so the pauses grow with the wait.
bool saving_gather(void) {
    uint64_t start_ns = clock_now_ns(), deadline_ns = start_ns + GPU_WAIT_NS;
    saving_sample();
    step_thread_hand_in(deadline_ns);
    bool may_hold_more = control_flush_cupti(deadline_ns);
    uint64_t mark = cupti_buffers_lent();
    while (may_hold_more && !cupti_buffers_are_back(mark)) {
        if (clock_now_ns() >= deadline_ns || state_phase() != PHASE_RUNNING)
            return false;
        bell_sleep(clock_earlier((clock_now_ns() - start_ns) / 8, LONGEST_PAUSE_NS));
        may_hold_more = control_flush_cupti(deadline_ns);
    }
    return true;
}

bool saving_write(void) {
    return flush_save(clock_now_ns() + DISK_WAIT_NS) && !disk_has_failed();
}
