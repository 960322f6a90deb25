// What the commands of GPUSHIM_THEN and GPUSHIM_EXPORT inherit, as it was when the job started.
// Made once on a thread of the job, and constant from then on.
#ifndef GPUSHIM_COLLECTOR_OUTSIDE_AFTER_SETUP_H
#define GPUSHIM_COLLECTOR_OUTSIDE_AFTER_SETUP_H

#include "trace/common/settings.h"

struct after_setup {
    char **environment; // the job's, without what loads the shim
    char folder[SETTING_PATH_BYTES], shim[SETTING_PATH_BYTES];
    char command[SETTING_PATH_BYTES + 16]; // gpushim, or empty if it was not found
};

// False without memory.
bool after_setup_make(struct after_setup *setup, char *const *environment);

#endif
