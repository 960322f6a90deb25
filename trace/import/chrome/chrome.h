// Reads Chrome's trace format, and so torch.profiler's. Main thread.
#ifndef GPUSHIM_IMPORT_CHROME_CHROME_H
#define GPUSHIM_IMPORT_CHROME_CHROME_H

#include "trace/import/import.h"

extern const struct import_format chrome_format;

#endif
