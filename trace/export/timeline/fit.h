// Cuts a timeline down to a size: to its last traced steps, or without any, to its last stretch of
// time. Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_FIT_H
#define GPUSHIM_EXPORT_TIMELINE_FIT_H

#include "trace/analysis/words.h"
#include "trace/export/request.h"

struct fitted {
    struct export_request request; // it points to the other two
    struct filter filter;
    struct sentence cut;
};

// To the request's limit, if it has one. It fails if not even one step fits.
void fit_request(struct fitted *fitted, const struct export_request *request, export_writer *write);

#endif
