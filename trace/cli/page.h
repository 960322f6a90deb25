// `report --html` and `diff --html`. Each writes a page under its name only once it is whole, and
// says so on standard output. Main thread.
#ifndef GPUSHIM_CLI_PAGE_H
#define GPUSHIM_CLI_PAGE_H

#include "trace/cli/reading.h"
#include "trace/export/render/diff.h"

// Of the run and the filters in `options`.
void page_report(const struct options *options, const char *path);
void page_diff(const struct diff_view *view, const struct reading readings[SIDES],
               const char *path);

#endif
