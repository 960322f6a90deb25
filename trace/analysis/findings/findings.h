// What to fix in a job, ranked by what it could save. Processes are judged one by one, and their
// like findings merged. docs/findings.md has the rules. Zeroed, a set is empty. One thread a set.
#ifndef GPUSHIM_ANALYSIS_FINDINGS_FINDINGS_H
#define GPUSHIM_ANALYSIS_FINDINGS_FINDINGS_H

#include "trace/analysis/findings/evidence.h"
#include "trace/analysis/findings/places.h"

enum { RULES = 15, FACTS_MOST = 10, LEAK_STEPS = 10000 };

struct case_file;

// NEEDS_PACED_CALLS is for what only steps can tell from a job's start-up.
enum need {
    NEEDS_STEPS,
    NEEDS_TRACED_STEPS,
    NEEDS_KERNELS,
    NEEDS_CALLS,
    NEEDS_PACED_CALLS,
    NEEDS_MEMORY
};

struct rule {
    const char *id, *title;
    const char *hint;   // fits a line
    const char *advice; // goes on from the hint
    const char *record; // what GPUSHIM_RECORD needs to place it, or NULL
    enum need needs;
    bool bound; // the saving is an upper bound, and otherwise an estimate
    void (*judge)(struct case_file *file);
};

extern const struct rule finding_rules[RULES];

// Its texts belong to its set.
struct finding {
    const struct rule *rule;
    enum stage stage;
    unsigned variety;                // tells apart the findings of one rule in one stage
    enum step_group group;           // of the steps that showed it, if it is about time
    struct maybe saving_ns, step_ns; // a step
    bool stepless;                   // those two are of a stretch of the trace instead
    struct maybe saving_bytes;       // in LEAK_STEPS steps
    struct maybe share;              // of the step or the device, in thousandths of a percent
    uint64_t weight;                 // the share of all its stages' time, or what stands in for it
    struct text evidence;
    struct fact {
        const char *key; // NULL after the last
        uint64_t value;
    } facts[FACTS_MOST];
    struct sighting seen;
    struct code_place place;
    const char *record; // the rule's, if that would place it better

    // The figures are those of the process in which it weighs most.
    struct maybe rank;
    uint64_t processes, last_process;
    LIST(uint64_t) ranks;
};

struct findings {
    LIST(struct finding) list;
    uint64_t processes;
    bool judged[RULES];
    const char *lacks[RULES]; // once finished: why no process could be judged, or NULL
    struct dictionary strings;
};

// The evidence is that of the selection.
void findings_judge(struct findings *findings, struct evidence *evidence,
                    const struct selection *selection, bool framework);

// Neither may be finished.
void findings_merge(struct findings *into, const struct findings *from);

// Ranks them. Nothing may be judged afterwards.
void findings_finish(struct findings *findings);
void findings_free(struct findings *findings);

#endif
