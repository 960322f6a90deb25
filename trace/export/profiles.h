// The sums of trace/analysis/flame.h, for pprof and for flame-graph tools. Main thread.
#ifndef GPUSHIM_EXPORT_PROFILES_H
#define GPUSHIM_EXPORT_PROFILES_H

#include "trace/export/request.h"

void pprof_write(FILE *out, const struct export_request *request);
void folded_write(FILE *out, const struct export_request *request);

#endif
