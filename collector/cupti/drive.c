#include "collector/cupti/drive.h"

#include "collector/calls/gate.h"
#include "collector/cuda/contexts.h"
#include "collector/cuda/driver.h"
#include "collector/cupti/quiet.h"
#include "collector/log.h"
#include "collector/output/identity.h"
#include "collector/windows/windows.h"

static bool started, failed;

static void call_profiler(CUcontext context, bool start) {
    PFN_cuProfilerStart_v4000 function = start ? driver.cuProfilerStart : driver.cuProfilerStop;
    driver.cuCtxSetCurrent(context);
    CUresult result = function ? function() : CUDA_ERROR_NOT_FOUND;
    driver.cuCtxSetCurrent(NULL);
    started = start;
    failed = result != CUDA_SUCCESS;
    if (failed)
        log_warn("cuProfiler%s failed with error %d; GPUSHIM_DRIVE does no more",
                 start ? "Start" : "Stop", result);
    else
        log_print(LOG_DEBUG, "the outside profiler is %s", start ? "started" : "stopped");
}

// The outside profiler may well synchronise, so it is called on the same terms as CUPTI.
uint64_t drive_tick(void) {
    if (failed || !identity_is_first_on_host()) {
        windows_set_cover(COVER_NEVER);
        return NEVER;
    }
    bool wanted = windows_last_wanted_ns() == NEVER;
    if (wanted == started) {
        windows_set_cover(started ? COVER_ON : COVER_NOT_YET);
        return quiet_rest();
    }
    // The job must not be held back from making the context that the call needs.
    if (!contexts_any()) {
        gate_release_for_window();
        return clock_now_ns() + MILLISECOND;
    }
    uint64_t retry_ns = 0;
    if (quiet_is_provable() && !quiet_try(QUIET_LONGEST_HOLD_NS, &retry_ns))
        return retry_ns;
    CUcontext context = contexts_any();
    if (context)
        call_profiler(context, wanted);
    windows_set_cover(started ? COVER_ON : COVER_NOT_YET);
    gate_open();
    return 0;
}

void drive_finish(void) {
    CUcontext context = contexts_any();
    if (started && !failed && context)
        call_profiler(context, false);
}
