// Another tool's Chrome trace, to a copy of which our events are added. Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_OTHER_TRACE_H
#define GPUSHIM_EXPORT_TIMELINE_OTHER_TRACE_H

#include "trace/export/request.h"

struct other_trace {
    const char *path;
    uint64_t list_offset; // in its text as UTF-8, just after the bracket that opens its events
    bool has_events;
    struct maybe base_wall_ns, rank;
    struct maybe first_ns, last_ns; // of its events, since its base
    struct idmap pids;
    uint64_t last_id; // of its flows, correlations and operators
};

// It fails unless the file is a whole Chrome trace.
void other_trace_read(struct other_trace *other, const char *path);
void other_trace_free(struct other_trace *other);

// Whether the path leads to its file.
bool other_trace_is(const struct other_trace *other, const char *path);

// The Unix time of its time 0. It fails if that cannot be told, and notes if the request's
// processes did not run at its time.
uint64_t other_trace_base_wall_ns(const struct other_trace *other,
                                  const struct export_request *request);

// Copies it, with the request's events before its own.
void other_trace_write(FILE *out, const struct export_request *request);

#endif
