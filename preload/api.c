// What gpushim.h calls. The job's threads.
#include <errno.h>

#include "collector/calls/ranges.h"
#include "collector/log.h"
#include "collector/output/saving.h"
#include "collector/steps/steps.h"
#include "preload/effects.h"
#include "preload/embedded.h"

EXPORTED void gpushim_step(void);
EXPORTED void gpushim_stage(const char *name);
EXPORTED void gpushim_push(const char *name);
EXPORTED void gpushim_pop(void);
EXPORTED void gpushim_start(void);
EXPORTED void gpushim_stop(void);
EXPORTED void gpushim_flush(void);

void gpushim_step(void) {
    if (!state.embedded || embedded_end_step())
        steps_end_by_api();
}

void gpushim_stage(const char *name) {
    steps_name_stage(name);
}

void gpushim_push(const char *name) {
    ranges_push((struct label){.text = name, .by_api = true});
}

void gpushim_pop(void) {
    ranges_pop_by_api();
}

// Without hooks, all that a window needs must be put in place first.
static void set_embedded_profiling(bool on) {
    static atomic_bool is_on;
    if (atomic_exchange(&is_on, on) == on)
        return;
    struct verdict verdict = on ? embedded_open("", state.settings.record, WINDOW_PROFILER_API)
                                : embedded_close(NULL, WINDOW_PROFILER_API);
    if (verdict.kind == VERDICT_OK)
        return;
    is_on = false;
    log_print(LOG_QUIET, "warning: %s: %s", on ? "cannot start" : "at the stop", verdict.why);
}

static void set_profiling(bool on) {
    int saved = errno;
    if (state_is_alive() && state.embedded)
        set_embedded_profiling(on);
    else if (state_is_alive())
        windows_profiler(on);
    errno = saved;
}

void gpushim_start(void) {
    set_profiling(true);
}

void gpushim_stop(void) {
    set_profiling(false);
}

void gpushim_flush(void) {
    int saved = errno;
    if (state_phase() == PHASE_RUNNING) {
        saving_gather();
        saving_write();
    }
    errno = saved;
}
