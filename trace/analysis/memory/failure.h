// A process's failed allocations, and the last one that it did not recover from, explained. It
// outlasts its trace. Zeroed, there was none. One thread a struct.
#ifndef GPUSHIM_ANALYSIS_MEMORY_FAILURE_H
#define GPUSHIM_ANALYSIS_MEMORY_FAILURE_H

#include "trace/analysis/memory/growth.h"

enum { FAILURE_CALLS = 8 };

enum failure_cause {
    CAUSE_FULL,
    CAUSE_TOO_LARGE,  // for the device, even if it were empty
    CAUSE_LIMIT,      // the framework refused, and the device had room or was never asked
    CAUSE_FRAGMENTED, // the framework's unused memory would have made up for what was not free
    CAUSE_OTHERS,     // so would other processes', of which there was more than of this one's
};

struct recent_call {
    uint64_t before_ns, amount; // how long before the failure it returned
    struct text api, name;
    enum call_category category;
};

// Unknown unless its amount is a size.
struct maybe recent_call_bytes(const struct recent_call *call);

struct failure {
    struct maybe rank;
    unsigned device;
    uint64_t time_ns, wall_ns;
    struct maybe bytes, free_bytes, total_bytes;
    struct text api, module; // `api` has no data if CUDA was not asked
    struct origin site;
    bool raised; // by the framework
    enum failure_cause cause;
    struct maybe step; // one that it cut short is never recorded, but counts here
    enum step_phase phase;
    uint64_t steps_after;  // that began later, and finished
    struct maybe lived_ns; // until the process ended; unknown if its trace has no end
    struct holding holding;
    struct growth growth;           // up to the failure
    LIST(struct recent_call) calls; // oldest first
};

struct failures {
    uint64_t count;      // of those that were neither retried nor reduced
    uint64_t retries;    // made after all, once the framework had emptied its cache
    uint64_t reduced;    // the job at once took less instead
    struct failure last; // if there is a `count`
    struct dictionary strings;
};

// Retries are those of the process's whole life.
void failures_read(struct failures *failures, struct trace *trace,
                   const struct selection *selection);
const char *failure_cause_name(enum failure_cause cause);

// Whether `a` is the one to show: it ended its job, and did so first.
bool failures_outrank(const struct failures *a, const struct failures *b);
void failures_free(struct failures *failures);

#endif
