// Gives each call of an import what our own calls say of their work: the kernel's name and blocks,
// the graph, or the bytes and their direction. Other tools put those only on the work. Calls wait
// for their work, and are then written in the order in which they came. Main thread.
#ifndef GPUSHIM_IMPORT_SINK_SETTLE_CALLS_H
#define GPUSHIM_IMPORT_SINK_SETTLE_CALLS_H

#include "trace/import/sink/chunks.h"

struct settled_calls;

struct settled_calls *settle_calls_start(struct chunks *chunks);
void settle_calls_finish(struct settled_calls *calls);

// All three come in order of time. Work is not written here.
void settle_calls_add(struct settled_calls *calls, const struct record_call *call);
void settle_calls_kernel(struct settled_calls *calls, const struct record_kernel *kernel);
void settle_calls_transfer(struct settled_calls *calls, const struct record_transfer *transfer);

#endif
