// What each piece of a process's GPU work waited for last, given the work in order of start. One
// thread a set.
#ifndef GPUSHIM_ANALYSIS_BREAKDOWN_AWAITS_H
#define GPUSHIM_ANALYSIS_BREAKDOWN_AWAITS_H

#include "trace/analysis/breakdown/occupation.h"
#include "trace/analysis/breakdown/stream_waits.h"
#include "trace/model/queue.h"

// Work that starts later than this after all that it could wait for was held by something unseen.
enum { HANDOFF_NS = 50000 };

struct gpu_work {
    struct stint stint;
    enum activity activity;
    uint32_t word; // its name
    uint32_t device, stream;
    struct wait_set waits;
    bool doubtful; // work with no record or no time was launched just before it
};

enum awaited {
    AWAITED_NOTHING,
    AWAITED_HOST,
    AWAITED_OWN_STREAM,
    AWAITED_RECORDED, // another stream
    AWAITED_INFERRED, // likewise
};

struct await {
    enum awaited what;
    uint64_t since_ns; // when the wait was over
    uint64_t work;     // the awaited work's number, counting from 0 in order of start
};

struct numbered_work {
    uint64_t number, call_ns, end_ns;
    uint32_t stream; // an index
};

struct await_stream {
    struct numbered_work started, ended; // the last of each; `end_ns` is 0 for none
};

// Zeroed, it has seen nothing.
struct awaits {
    uint64_t count;
    struct idmap keys, ids;
    LIST(struct await_stream) streams; // by `keys`, which are of device and stream
    LIST(uint32_t) id_streams;         // by `ids`, which are of the stream alone
    LIST(struct numbered_work) running;
    LIST(uint32_t) vacant;
    turn_queue ends;
    struct numbered_work ended; // the last
    pair_list endings;          // times and numbers, in order; its user may empty it
};

struct await awaits_add(struct awaits *awaits, const struct gpu_work *work);

// Ends the work that is over by `time_ns`.
void awaits_reach(struct awaits *awaits, uint64_t time_ns);
void awaits_free(struct awaits *awaits);

#endif
