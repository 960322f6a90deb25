// Perfetto's own format, written as the trace is read. Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_PERFETTO_H
#define GPUSHIM_EXPORT_TIMELINE_PERFETTO_H

#include "trace/export/request.h"

void perfetto_write(FILE *out, const struct export_request *request);

#endif
