// An operator's inputs, from a range's `detail`, as torch.profiler's arguments. Any thread.
#ifndef GPUSHIM_EXPORT_CHROME_INPUTS_H
#define GPUSHIM_EXPORT_CHROME_INPUTS_H

#include "trace/export/json.h"

// Adds "Input Dims" and "Input type" to the open object. Any text gives valid JSON.
void chrome_write_inputs(struct json *json, struct text detail);

#endif
