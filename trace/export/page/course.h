// A process's steps and memory samples over its whole run, in a bounded number of points for the
// page's charts. Each is written as members of the open JSON object. Main thread.
#ifndef GPUSHIM_EXPORT_PAGE_COURSE_H
#define GPUSHIM_EXPORT_PAGE_COURSE_H

#include "trace/analysis/steps.h"
#include "trace/export/json.h"

// The numbers of the selected steps that have records of their own. Zeroed, there are none.
struct step_reach {
    bool any;
    uint64_t first, last;
};

// Visits the selected steps. It frees what it reads.
void course_visit(struct trace *trace, const struct selection *selection,
                  void (*visit)(void *context, const struct step_row *row), void *context);
void course_reach(struct step_reach *reach, struct trace *trace, const struct selection *selection);

// "steps_a_point" and "points". No point mixes stages, or traced steps with untraced ones.
void course_write_steps(struct json *json, struct trace *trace, const struct selection *selection,
                        size_t columns);

// "first_step", "steps_a_point", and a list for each figure, with an item for each column.
void course_write_means(struct json *json, struct trace *trace, const struct selection *selection,
                        struct step_reach reach, size_t columns);

// "sample_ns" and "samples": each GPU's highest levels in each span of that length.
void course_write_samples(struct json *json, struct trace *trace, const struct selection *selection,
                          size_t columns);

#endif
