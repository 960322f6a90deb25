// What gpushim.h calls. The job's threads.
#include "collector/steps.h"
#include "preload/effects.h"

EXPORTED void gpushim_step(void);
EXPORTED void gpushim_stage(const char *name);

void gpushim_step(void) {
    steps_end_by_api();
}

void gpushim_stage(const char *name) {
    steps_name_stage(name);
}
