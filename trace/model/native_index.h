// The list of a native trace's chunks, shared by the files that open, scan and join them. One
// thread a trace.
#ifndef GPUSHIM_MODEL_NATIVE_INDEX_H
#define GPUSHIM_MODEL_NATIVE_INDEX_H

#include "trace/format/reader.h"
#include "trace/model/pairs.h"
#include "trace/model/trace.h"

struct indexed_chunk {
    struct chunk_header header;
    uint32_t file; // an index in the trace's files
    enum { CHUNK_UNREAD, CHUNK_SOUND, CHUNK_UNSOUND } state;
    uint64_t kinds; // those that it holds, once it is known to be sound
};

struct native {
    struct trace *trace;
    LIST(int) fds; // held open, so that a running job may delete its oldest segment meanwhile
    LIST(struct indexed_chunk) chunks; // all but the catalog's, by their first time

    // The host chunks that hold correlation ids, by their first id.
    pair_list linked;     // that id, and the index in `chunks`
    pair_list link_reach; // the greatest id up to and including each of those
};

// Decodes a chunk, and keeps the trace's health up to date. False if the chunk is damaged.
bool native_load(struct native *native, struct indexed_chunk *indexed, struct chunk *chunk);
struct chunk *native_chunk_new(void);

void *native_scan_start(struct trace *trace, uint64_t kinds, const struct selection *selection);
bool native_scan_next(void *state, struct batch *batch);
void native_scan_stop(void *state);
void native_scan_parts(void *state, pair_list *parts);
void native_scan_seek(void *state, uint64_t part);
const struct launch *native_scan_launches(void *state);

#endif
