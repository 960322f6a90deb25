// Chrome's trace format, in the dialect of torch.profiler, written as the trace is read. Main
// thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_CHROME_H
#define GPUSHIM_EXPORT_TIMELINE_CHROME_H

#include "trace/export/request.h"

void chrome_write(FILE *out, const struct export_request *request);

#endif
