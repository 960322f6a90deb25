// Finds and ends all that this process has started, in whatever session or group. Orphans stay its
// descendants only once it adopts them. For a process with one thread.
#ifndef GPUSHIM_CLI_DESCENDANTS_H
#define GPUSHIM_CLI_DESCENDANTS_H

#include "trace/model/idmap.h"

#include <stdbool.h>

void descendants_adopt(bool adopting);

// Adds the ids of those that are there now, but for the `spared`, which may be NULL, and theirs.
void descendants_find(struct idmap *found, const struct idmap *spared);

// Gives them a few seconds after SIGTERM, and then SIGKILL. It
// reaps them, and warns of those that outlast even that.
void descendants_end(const struct idmap *spared);

#endif
