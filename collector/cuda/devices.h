// The devices that the process has used. Any thread marks one; the control thread describes it;
// any thread may then read the description.
#ifndef GPUSHIM_COLLECTOR_CUDA_DEVICES_H
#define GPUSHIM_COLLECTOR_CUDA_DEVICES_H

#include "trace/format/schema.h"

enum { DEVICES_LIMIT = 64 };

// Ordinals out of range, -1 among them, are ignored.
void devices_mark(int ordinal);
void devices_describe_new(void);

// NULL until it is described. Its texts end in NUL.
const struct record_device *devices_description(int ordinal);

#endif
