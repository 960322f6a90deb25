// An operator's inputs, from a range's `detail`, as torch.profiler's arguments. Any thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_CHROME_INPUTS_H
#define GPUSHIM_EXPORT_TIMELINE_CHROME_INPUTS_H

#include "trace/export/json.h"

// A new string with the members "Input Dims" and "Input type". Any text gives valid JSON.
char *chrome_inputs(struct text detail);

#endif
