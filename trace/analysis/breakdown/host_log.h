// What the host was doing, as a walk finds it, kept so that a critical path can go back through it.
// The host is one lane: each moment is that of the thread which makes the next launch. Set `paths`,
// and zero the rest. One thread a log.
#ifndef GPUSHIM_ANALYSIS_BREAKDOWN_HOST_LOG_H
#define GPUSHIM_ANALYSIS_BREAKDOWN_HOST_LOG_H

#include "trace/model/walk.h"

struct host_thread {
    pair_list doings; // from this time on: a word, doubled, plus 1 if it is a CUDA function
    pair_list blocks; // the ends and starts of its blocking calls
    uint32_t scope;   // the word that it is in
};

struct host_log {
    struct paths *paths;
    struct idmap thread_ids;
    LIST(struct host_thread) threads;
    pair_list owners, phases; // from this time on: a thread's index; a word
    uint64_t returned_ns;     // the last launch
    size_t size;              // once that is too great, the log only says "the host"
};

// A stretch of the host's time that was all spent on one thing.
struct host_doing {
    uint64_t until_ns;
    uint32_t word;
    bool in_call;
};

// Takes a visit of the first three kinds.
void host_log_scope(struct host_log *log, const struct visit *visit);
void host_log_call(struct host_log *log, const struct record_call *call, uint32_t word);
void host_log_launch(struct host_log *log, const struct launch *launch);
void host_log_block(struct host_log *log, uint32_t thread, uint64_t start_ns, uint64_t end_ns);

struct host_doing host_log_at(const struct host_log *log, uint64_t time_ns);

// The start and end of the last blocking call that ended in (from_ns, to_ns]; zeros for none.
struct pair host_log_last_block(const struct host_log *log, uint64_t from_ns, uint64_t to_ns);

void host_log_forget(struct host_log *log, uint64_t before_ns);
void host_log_free(struct host_log *log);

#endif
