// The parts of `run` that `sweep` shares. Each fails, with the cause, if it can't. Main thread.
#ifndef GPUSHIM_CLI_RUN_H
#define GPUSHIM_CLI_RUN_H

#include "trace/common/settings.h"

// Loads them from the environment, and warns of unknown names.
void run_check_settings(struct settings *settings);

// Puts the folder in the environment, as an absolute path.
void run_fix_folder(const char *folder);

// A new string: the path of a shim that the loader can take.
char *run_find_shim(void);

// Preloads the shim, which it frees, and becomes the job. If it can't, it says so and returns
// errno.
int run_become(char *const *job, char *shim);

#endif
