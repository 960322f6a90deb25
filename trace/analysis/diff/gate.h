// Whether B is worse than A by more than a limit. Pure; any thread.
#ifndef GPUSHIM_ANALYSIS_DIFF_GATE_H
#define GPUSHIM_ANALYSIS_DIFF_GATE_H

#include "trace/analysis/diff/diff.h"
#include "trace/analysis/words.h"

// Each outweighs those before it. The second is for runs that compare well, but with too much
// noise.
enum gate_outcome { GATE_PASSED, GATE_INCONCLUSIVE, GATE_UNDECIDED, GATE_FAILED };

struct gate {
    double limit; // as a share of A
    enum gate_outcome outcome;
    struct sentence reason;
};

// Of a finished diff.
struct gate gate_judge(const struct diff *diff, double limit);

// As in +5.2%; "-" if A is nothing.
struct words words_change(double amount, double a);

#endif
