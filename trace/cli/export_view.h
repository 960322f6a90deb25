// What --by, --measure and --at ask of an export. Main thread.
#ifndef GPUSHIM_CLI_EXPORT_VIEW_H
#define GPUSHIM_CLI_EXPORT_VIEW_H

#include "trace/analysis/flame.h"
#include "trace/cli/options.h"

// It fails on those that the format does not take.
struct flame_view export_view(const struct options *options);

#endif
