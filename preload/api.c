// What gpushim.h calls. The job's threads.
#include <errno.h>

#include "collector/ranges.h"
#include "collector/saving.h"
#include "collector/steps.h"
#include "preload/effects.h"

EXPORTED void gpushim_step(void);
EXPORTED void gpushim_stage(const char *name);
EXPORTED void gpushim_push(const char *name);
EXPORTED void gpushim_pop(void);
EXPORTED void gpushim_start(void);
EXPORTED void gpushim_stop(void);
EXPORTED void gpushim_flush(void);

void gpushim_step(void) {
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

static void set_profiling(bool on) {
    int saved = errno;
    if (state_is_alive())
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
