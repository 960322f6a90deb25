// Where the GPUs' time went: by step and device, why they were idle, and the critical path. Reading
// more traces into one breakdown merges them. docs/breakdown.md has the rules. One thread each.
#ifndef GPUSHIM_ANALYSIS_BREAKDOWN_BREAKDOWN_H
#define GPUSHIM_ANALYSIS_BREAKDOWN_BREAKDOWN_H

#include "trace/analysis/breakdown/occupation.h"
#include "trace/analysis/distribution.h"
#include "trace/analysis/words.h"
#include "trace/model/walk.h"

// The first two hold the cost of tracing to the host.
enum idle_cause {
    IDLE_HOST_LATE,
    IDLE_BLOCKING_CALL, // the host was late by no more than such a call had held it up
    IDLE_OTHER_STREAM,
    IDLE_LAUNCH_GAP,
    IDLE_UNKNOWN,
    IDLE_CAUSES
};

// The causes add up to the idle time.
struct time_spent {
    struct occupation occupation;
    uint64_t idle_ns[IDLE_CAUSES];
    uint64_t inferred_ns; // the part of IDLE_OTHER_STREAM for which no wait was recorded
};

// One step on one device. A device's steps never overlap, and with the time outside steps they
// cover all of its time.
struct step_spent {
    uint64_t number, start_ns;
    uint16_t device;
    enum stage stage;
    bool whole; // traced throughout, and the idle time at both of its edges was seen
    struct time_spent spent;
};

// Sums are kept over all that is selected, and over the whole steps alone.
enum breakdown_over { IN_ALL, IN_STEPS, BREAKDOWN_OVERS };

struct device_spent {
    struct maybe rank;
    uint16_t device;
    uint64_t steps; // the whole ones
    struct time_spent spent[BREAKDOWN_OVERS];
};

// The first three are those of enum activity.
enum critical_kind {
    CRITICAL_COMPUTE,
    CRITICAL_COMMUNICATION,
    CRITICAL_COPY,
    CRITICAL_HOST,    // outside CUDA calls
    CRITICAL_CALL,    // in them, but not waiting for the GPU
    CRITICAL_LATENCY, // from one thing's end to the start of what waited for it
    CRITICAL_UNKNOWN,
    CRITICAL_KINDS
};

// A kernel, a kind of copy, a CUDA function, or a scope: the outermost operator if there is one,
// else the innermost scope, else the phase, else NO_WORD. Words are in the breakdown's `paths`.
struct critical_row {
    enum critical_kind kind;
    uint32_t word; // a kernel's is not demangled
    uint64_t path_ns[BREAKDOWN_OVERS];
    uint64_t total_ns; // of GPU work: on the path or off it, over all
};

// One path a process, from its first GPU work's start to its last one's end, less the breaks.
struct critical_path {
    uint64_t steps; // the whole ones, of each process's first device
    uint64_t kind_ns[BREAKDOWN_OVERS][CRITICAL_KINDS];
    uint64_t recorded_waits, inferred_waits; // where it goes from stream to stream
    LIST(struct critical_row) rows;
    struct idmap keys;
};

// The blocking calls of one function, scope and line. The line is NO_WORD without stacks.
struct blocker {
    uint32_t api, path, line;
    uint64_t calls, blocked_ns;
    uint64_t idle_ns[BREAKDOWN_OVERS]; // these add up to IDLE_BLOCKING_CALL
};

struct breakdown {
    struct paths paths;
    LIST(struct device_spent) devices;
    uint64_t steps; // the whole ones, once for each device
    struct time_spent spent[BREAKDOWN_OVERS];

    // A value for each call that launched timed work: from its return to the work's start, and the
    // pieces of work that were then waiting to start on that device.
    struct distribution launch_delays_ns, queue_depths;

    struct critical_path critical;
    LIST(struct blocker) blockers;
    struct dictionary blocker_keys;

    uint64_t untimed;    // pieces of GPU work that are left out
    uint64_t unanswered; // kernel launches with no GPU record
    uint64_t disordered; // pieces of work that came too late to be counted in full
};

// Gets each device's steps in order.
struct spent_visitor {
    void (*take)(void *context, const struct step_spent *step);
    void *context;
    void (*watch)(void *context, const struct visit *visit); // NULL, or shares the breakdown's walk
};

void breakdown_init(struct breakdown *breakdown);

// `visitor` may be NULL.
void breakdown_read(struct breakdown *breakdown, struct trace *trace,
                    const struct selection *selection, const struct spent_visitor *visitor);

// Sorts the critical rows and the blockers, the greatest first. Nothing more may be read.
void breakdown_finish(struct breakdown *breakdown);
void breakdown_free(struct breakdown *breakdown);

// In a few words, or as a key.
struct meaning words_idle_cause(enum idle_cause cause);
struct meaning words_critical_kind(enum critical_kind kind);

void spent_merge(struct time_spent *into, const struct time_spent *from);

#endif
