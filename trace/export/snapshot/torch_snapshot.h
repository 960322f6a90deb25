// PyTorch's memory snapshot: each GPU's segments and blocks at one moment, and the events that led
// there. Memory follows the live blocks, and not the events. Main thread.
#ifndef GPUSHIM_EXPORT_SNAPSHOT_TORCH_SNAPSHOT_H
#define GPUSHIM_EXPORT_SNAPSHOT_TORCH_SNAPSHOT_H

#include "trace/export/request.h"

void torch_snapshot_write(FILE *out, const struct export_request *request);

#endif
