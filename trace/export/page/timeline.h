// The timelines of one process that fit a page. They are chosen in this order: the findings'
// places, a typical and the slowest traced step of each stage, and the steps after the typical one.
// A trace with no traced step gives the starts of its windows. Main thread.
#ifndef GPUSHIM_EXPORT_PAGE_TIMELINE_H
#define GPUSHIM_EXPORT_PAGE_TIMELINE_H

#include "trace/analysis/findings/findings.h"
#include "trace/export/json.h"

// "timelines", "names" and "traced_steps", as members of the open object, in about `budget_bytes`.
void page_write_timelines(struct json *json, struct trace *trace, const struct selection *selection,
                          const struct findings *findings, size_t budget_bytes);

#endif
