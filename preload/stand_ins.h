// Where the job had the driver's functions before the shim was loaded, CUPTI's callbacks stand in
// for the hooks, for as long as CUPTI records. They run on the job's threads.
#ifndef GPUSHIM_PRELOAD_STAND_INS_H
#define GPUSHIM_PRELOAD_STAND_INS_H

#include <stdbool.h>

// Before the collector starts.
void stand_ins_install(void);

// Whether memory has been given back to the driver since this was last asked.
bool stand_ins_saw_free(void);

#endif
