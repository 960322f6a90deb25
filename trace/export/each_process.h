// The processes of one exported file, in turn. Main thread.
#ifndef GPUSHIM_EXPORT_EACH_PROCESS_H
#define GPUSHIM_EXPORT_EACH_PROCESS_H

#include "trace/export/request.h"

struct exported {
    const struct export_request *request;
    size_t index; // in the file
    struct trace *trace;
    struct selection selection;
    struct notes notes;
};

// Set `request`, and zero the rest. It closes the current process, adds to the request's notes what
// that one lacks, and opens the next. False after the last.
bool each_process(struct exported *process);

#endif
