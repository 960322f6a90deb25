// The rows of one process's timeline. Viewers drop or garble a slice that crosses another on its
// row, so a track has as many rows, its lanes, as it takes for none to. Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_DRAWING_TRACKS_H
#define GPUSHIM_EXPORT_TIMELINE_DRAWING_TRACKS_H

#include "trace/model/idmap.h"
#include "trace/model/pairs.h"

#include <stdbool.h>

struct row_id {
    uint64_t pid;
    uint32_t tid;
    uint32_t number; // from 0, in the whole file
};

struct row_look {
    const char *name; // the same for a track's lanes
    uint64_t sort_index;
    bool is_thread; // its tid is a real one
    bool is_extra;  // not the first lane
};

// Slices nest on the first three, which must get them in order of start.
enum track_kind {
    TRACK_THREAD,  // a thread's calls, operators and pushed ranges
    TRACK_DOMAIN,  // its pushed ranges in another NVTX domain: the key is the domain and the thread
    TRACK_MODULES, // its modules, which may cross its labels
    TRACK_STREAM,  // the key is the device and the stream
    TRACK_STARTED, // ranges that were started, not pushed
    TRACK_STEPS,
    TRACK_PHASES,
    TRACK_COLLECTIVES,
    TRACK_WAITS,
    TRACK_KINDS
};

struct lane_row {
    struct row_id row;
    LIST(uint64_t) ends_ns; // of the slices that may be open, the innermost last
};

struct track {
    enum track_kind kind;
    uint64_t key;
    LIST(struct lane_row) lanes;
    size_t turn;
    pair_list operators; // of a thread, that may be open: their ends and ids
};

struct tracks {
    struct drawing *drawing;
    uint64_t host_pid, first_gpu_pid;
    struct idmap keys[TRACK_KINDS], devices;
    LIST(struct track) lists[TRACK_KINDS];
    uint32_t invented_tids;
};

void tracks_free(struct tracks *tracks);

// It lasts until another of its kind is found.
struct track *tracks_find(struct tracks *tracks, enum track_kind kind, uint64_t key);

// These name what is new. The second is for an instant.
uint64_t tracks_gpu_pid(struct tracks *tracks, uint16_t device);
struct row_id tracks_first_row(struct tracks *tracks, struct track *track);
struct row_id tracks_place(struct tracks *tracks, struct track *track, uint64_t start_ns,
                           uint64_t duration_ns);

// The id of the innermost operator that is open on a thread, or 0. Time must not go back.
uint64_t track_operator_at(struct track *thread, uint64_t time_ns);

#endif
