// One clock for a run. The members of a collective end together, which gives each host's offset and
// drift; none ends before all have begun, which bounds the error. docs/ranks.md has the method.
// Zeroed, a set is empty. One thread a set.
#ifndef GPUSHIM_ANALYSIS_RANKS_CLOCKS_H
#define GPUSHIM_ANALYSIS_RANKS_CLOCKS_H

#include "trace/analysis/words.h"
#include "trace/model/dictionary.h"
#include "trace/model/skew.h"

// One collective as two hosts timed it, each by its own wall clock.
struct sighting_pair {
    uint64_t base_end_ns, base_duration_ns, end_ns, duration_ns;
};

// How far one clock is ahead of another.
struct clock_tie {
    size_t base, other;
    struct skew skew;
    double error_ns, drift_error; // the drift is known if its error is above 0
    double scatter_ns;            // the median distance of matching ends, once aligned
    uint64_t collectives;
};

struct host_clock {
    struct text name; // it has no data if the trace names no host
    struct maybe first_rank;
    uint64_t processes;
    size_t reference; // the host that it is aligned to, which may be itself
    bool aligned;     // false: nothing ties it to another, so it goes by its wall clock
    bool drift_known;
    struct skew skew; // ahead of the reference
    double error_ns, drift_error, scatter_ns;
    uint64_t collectives;
};

struct clocks {
    LIST(struct host_clock) hosts;
    struct dictionary names;
    LIST(size_t) by_name;
    LIST(struct clock_tie) ties;
};

// The index of a process's host. Each that names none gets its own.
size_t clocks_add_process(struct clocks *clocks, struct text host, struct maybe rank);

// The pairs are in order of time.
void clocks_tie(struct clocks *clocks, size_t base, size_t other, const struct sighting_pair *pairs,
                size_t count);
void clocks_finish(struct clocks *clocks);

// How far apart they are, and how well that is known.
struct sentence clocks_describe(const struct clocks *clocks);
void clocks_free(struct clocks *clocks);

#endif
