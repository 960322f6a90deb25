// The rows of a Chrome trace. Viewers drop an event that crosses another on its row, so whatever
// may cross is spread over lanes: rows with the same name. One thread a set of tracks.
#ifndef GPUSHIM_EXPORT_CHROME_TRACKS_H
#define GPUSHIM_EXPORT_CHROME_TRACKS_H

#include "trace/export/json.h"
#include "trace/model/pairs.h"
#include "trace/model/trace.h"

struct row_id {
    uint64_t pid, tid;
};

enum track_kind {
    TRACK_THREAD,  // a thread's calls and pushed ranges, which nest
    TRACK_DOMAIN,  // its pushed ranges in another NVTX domain, which nest among themselves
    TRACK_STARTED, // ranges that were started, not pushed
    TRACK_MODULES, // a thread's modules, which nest among themselves, but may cross its labels
    TRACK_STEPS,
    TRACK_PHASES,
    TRACK_STREAM,
    TRACK_KINDS
};

struct track {
    pair_list lanes; // tid, and the end of the last event there
    size_t turn;
};

struct tracks {
    struct json *json;
    struct trace *trace;
    uint64_t base_wall_ns;
    bool filtered;
    char *label; // of the process
    uint64_t host_pid, first_gpu_pid;
    uint64_t sort_index; // of the process, among those in the file
    struct idmap keys[TRACK_KINDS], devices;
    LIST(struct track) lists[TRACK_KINDS];
    uint64_t invented_tids;
};

// Names the process. The members up to `sort_index` are set by the caller; `label` is then owned.
void tracks_start(struct tracks *tracks);
void tracks_free(struct tracks *tracks);

// Each names its row on first use, so call them between events.
uint64_t tracks_gpu_pid(struct tracks *tracks, uint16_t device);
struct row_id tracks_thread(struct tracks *tracks, uint32_t thread, uint32_t domain);
struct row_id tracks_modules(struct tracks *tracks, uint32_t thread);
struct row_id tracks_host(struct tracks *tracks, enum track_kind kind, struct pair times_ns);
struct row_id tracks_stream(struct tracks *tracks, uint16_t device, uint32_t stream,
                            struct pair times_ns);

#endif
