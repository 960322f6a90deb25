// What the rules of findings are given, and how they answer. It belongs to its trace's thread.
#ifndef GPUSHIM_ANALYSIS_FINDINGS_RULES_H
#define GPUSHIM_ANALYSIS_FINDINGS_RULES_H

#include "trace/analysis/findings/findings.h"
#include "trace/analysis/findings/typical.h"
#include "trace/analysis/memory/profile.h"
#include "trace/analysis/words.h"

enum { STEADY_STEPS_LEAST = 20 };

// The GPU's idle time in a typical step, dealt out so that no two findings claim the same.
struct dealt {
    uint64_t profiler_ns; // may be the cost of tracing
    uint64_t topic_ns[TOPICS];
};

// All that is known of one process.
struct case_file {
    struct findings *findings;
    const struct rule *rule; // the one that is being tried
    const char *lack;        // why it cannot tell, or NULL
    struct evidence *evidence;
    bool framework; // it has tensors
    struct typical typical;
    struct dealt dealt;
    struct memory_profile memory; // only its growth
};

// Less than a tenth of a step is not worth a finding.
static inline bool rule_matters(uint64_t saving_ns, uint64_t step_ns) {
    return saving_ns && saving_ns >= step_ns / 10;
}

// Adds a finding of the current rule, filling in its rule and ranks, and a share of time. It copies
// the texts.
void rule_finds(struct case_file *file, struct finding finding, const struct sentence *evidence);

// NULL if the typical step rests on enough of them to clear a job.
const char *rule_lack_of_traced_steps(const struct case_file *file);

// In rules_step.c: of the typical step.
struct dealt rules_deal(const struct typical *typical, const struct trace *trace);
void rule_launch_bound(struct case_file *file);
void rule_host_work(struct case_file *file);
void rule_data_wait(struct case_file *file);
void rule_sync(struct case_file *file);
void rule_blocking_copies(struct case_file *file);
void rule_timed_allocation(struct case_file *file);
void rule_exposed_communication(struct case_file *file);
void rule_exposed_copies(struct case_file *file);
void rule_tiny_kernels(struct case_file *file);
void rule_no_tensor_cores(struct case_file *file);
void rule_small_grids(struct case_file *file);

// In rules_run.c: of all steady steps.
void rule_allocation(struct case_file *file);
void rule_slow_steps(struct case_file *file);
void rule_drift(struct case_file *file);
void rule_recompilation(struct case_file *file);
void rule_leak(struct case_file *file);

#endif
