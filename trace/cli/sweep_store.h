// A sweep's folder. Each configuration has one of its own in it, named by all that decides its
// result. A file there says how the job ended, once all else is in place. Main thread.
#ifndef GPUSHIM_CLI_SWEEP_STORE_H
#define GPUSHIM_CLI_SWEEP_STORE_H

#include "trace/analysis/sweep/trial.h"
#include "trace/cli/sweep_keeper.h"

// Sweeps in one folder take turns, a configuration at a time. A turn lasts until the descriptor is
// closed, by a keeper too.
int store_take_turn(const char *root);

// New strings. A recipe is a hash of the folder that the job starts in, its command, its
// configuration and the variables that set up gpushim, CUDA, NCCL and PyTorch. The configuration is
// the first `own_variables` of its environment.
char *store_recipe(const struct kept_job *job, size_t own_variables);
char *store_folder(const char *root, const char *label, const char *recipe);

// False unless there is a whole result of this recipe, whose traces and inputs are as they were,
// and which the job's timeout would not have changed.
bool store_load(const struct kept_job *job, const char *recipe, struct ending *ending);

// Empties the job's folder. Returns the state of the files that its arguments name, for
// store_save, which frees it.
uint64_t *store_prepare(const struct kept_job *job);
void store_save(const struct kept_job *job, const char *recipe, const struct ending *ending,
                uint64_t *stamps);

#endif
