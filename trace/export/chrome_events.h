// One process's events, in torch.profiler's words. Main thread.
#ifndef GPUSHIM_EXPORT_CHROME_EVENTS_H
#define GPUSHIM_EXPORT_CHROME_EVENTS_H

#include "trace/export/chrome_tracks.h"
#include "trace/model/selection.h"

struct chrome_process {
    struct trace *trace;
    const struct selection *selection;
    struct tracks tracks;
    uint64_t base_wall_ns;
    uint64_t link_offset; // added to correlation ids, which must differ across the file
    uint64_t last_link;   // the greatest that was written
    uint64_t untimed;     // records with no usable time
    LIST(char *) quoted;  // names as JSON, by twice their index, plus 1 if demangled
};

void chrome_write_events(struct chrome_process *process);

#endif
