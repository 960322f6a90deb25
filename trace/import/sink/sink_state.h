// The inside of a sink, shared by the files that fill it and that turn it into chunks. Main thread.
#ifndef GPUSHIM_IMPORT_SINK_SINK_STATE_H
#define GPUSHIM_IMPORT_SINK_SINK_STATE_H

#include "trace/import/sink/sink.h"
#include "trace/import/sink/sorter.h"
#include "trace/model/trace.h"

struct given {
    enum record_kind kind;
    union record record;
};

struct sink {
    struct sorter *sorter;
    struct catalog catalog;  // only facts, devices, threads and notices
    struct dictionary names; // an id is the index plus 1
    LIST(struct record_window) windows;
    LIST(struct given)
    given;                 // other catalog records, to be written as they are but for their times
    struct maybe launches; // of the whole job, if the file says
    struct idmap used_devices, collective_links;
    LIST(struct record_collective) collectives; // the correlation id is 0 once one is written

    uint64_t counts[RECORD_KIND_LIMIT], left_out;
    int64_t first_ns, last_ns; // the first is the greater while there are no records
    int64_t epoch_ns;
    bool has_epoch, cut;
    bool finer_than_us; // some range's times are
    unsigned recorded;  // RECORDS_ bits
};

struct sink *sink_new(struct sorter_pool *pool);
void sink_free(struct sink *sink);

// Appends the trace's chunks to `out`.
void sink_finish(struct sink *sink, struct scratch *out, bool cut);

#endif
