#include "trace/analysis/findings/findings.h"

#include "trace/analysis/findings/rules.h"

enum { GROWTH_STEPS_LEAST = 10 };

static size_t index_of(const struct rule *rule) {
    return (size_t)(rule - finding_rules);
}

static struct finding *find_like(struct findings *findings, const struct finding *finding) {
    for (size_t i = 0; i < findings->list.count; i++) {
        struct finding *other = &findings->list.items[i];
        if (other->rule == finding->rule && other->stage == finding->stage &&
            other->variety == finding->variety)
            return other;
    }
    struct finding *fresh = LIST_ADD(findings->list);
    *fresh = (struct finding){0};
    return fresh;
}

// It is placed well enough if it has a line, or if the settings that could give one were on.
static const char *settings_to_place(const struct rule *rule, const struct trace *trace,
                                     const struct code_place *place) {
    bool had_stacks = trace->catalog.settings.record & RECORDS_STACKS;
    return place->parts[PLACE_LINE].data || had_stacks || trace->imported ? NULL : rule->record;
}

// In thousandths of a percent.
static uint64_t stage_share(const struct evidence *evidence, const struct finding *finding) {
    uint64_t all_ns = 0, own_ns = evidence->likes[finding->stage][finding->group].total_ns;
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        capped_add(&all_ns, evidence->likes[stage][finding->group].total_ns);
    return all_ns ? ratio_of(own_ns, all_ns, 100000).value : 100000;
}

static void replace(struct findings *findings, struct finding *kept, struct finding finding) {
    if (kept->evidence.data && kept->weight >= finding.weight)
        return;
    finding.processes = kept->processes;
    finding.last_process = kept->last_process;
    finding.ranks = kept->ranks;
    finding.evidence = dictionary_keep_known(&findings->strings, finding.evidence);
    for (enum place_part part = 0; part < PLACE_PARTS; part++)
        finding.place.parts[part] =
            dictionary_keep_known(&findings->strings, finding.place.parts[part]);
    *kept = finding;
}

void rule_finds(struct case_file *file, struct finding finding, const struct sentence *evidence) {
    struct findings *findings = file->findings;
    const struct trace *trace = file->evidence->trace;
    finding.rule = file->rule;
    if (finding.saving_ns.known) {
        finding.share = ratio_of(finding.saving_ns.value, finding.step_ns.value, 100000);
        finding.weight = finding.share.value * stage_share(file->evidence, &finding) / 100000;
    }
    struct finding *kept = find_like(findings, &finding);
    if (kept->last_process != findings->processes) {
        kept->last_process = findings->processes;
        kept->processes++;
        if (trace->rank.known)
            *LIST_ADD(kept->ranks) = trace->rank.value;
    }
    finding.rank = trace->rank;
    finding.evidence = text_of(evidence->text);
    finding.record = settings_to_place(file->rule, trace, &finding.place);
    replace(findings, kept, finding);
}

void findings_merge(struct findings *into, const struct findings *from) {
    into->processes += from->processes;
    for (size_t i = 0; i < RULES; i++) {
        into->judged[i] |= from->judged[i];
        into->lacks[i] = into->lacks[i] ?: from->lacks[i];
    }
    for (size_t i = 0; i < from->list.count; i++) {
        const struct finding *finding = &from->list.items[i];
        struct finding *kept = find_like(into, finding);
        kept->processes += finding->processes;
        for (size_t at = 0; at < finding->ranks.count; at++)
            *LIST_ADD(kept->ranks) = finding->ranks.items[at];
        replace(into, kept, *finding);
    }
}

static uint64_t most_like_steps(const struct evidence *evidence, enum step_group first) {
    uint64_t most = 0;
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        for (enum step_group group = first; group <= STEPS_TRACED; group++)
            most = greater(most, evidence->likes[stage][group].count);
    return most;
}

static const char *lack_of_typical(const struct case_file *file, enum need need) {
    const struct typical *typical = &file->typical;
    if (typical->stepless && need == NEEDS_PACED_CALLS)
        return "with no steps after warm-up, a pause may be start-up";
    if (typical->stepless && typical->spoiled)
        return "the trace lacks some of its GPU work";
    if (!typical->steps && typical->spoiled)
        return "the traced steps lack some or all of their GPU work";
    if (!typical->steps && most_like_steps(file->evidence, STEPS_TRACED))
        return "the traced steps lack their GPU work, or have over 100,000 launches each";
    if (!typical->steps && file->evidence->trace->imported)
        return "the trace has no step after warm-up";
    if (!typical->steps)
        return "no step after warm-up was traced; GPUSHIM_STEPS=10+10 traces some";
    return need != NEEDS_KERNELS && !typical->has_calls ? "the CUDA calls were not recorded" : NULL;
}

static const char *lack_of_memory(const struct case_file *file) {
    const struct growth *growth = &file->memory.growth;
    for (enum series series = 0; series < SERIES_LIMIT; series++)
        if (growth->trends[series].course != COURSE_UNKNOWN)
            return NULL;
    return "it takes 10 steps whose memory is recorded";
}

const char *rule_lack_of_traced_steps(const struct case_file *file) {
    bool few = file->typical.steps < TRACED_STEPS_LEAST;
    if (file->typical.stepless)
        return "nothing showed, but it takes steps after warm-up to clear a job";
    return few ? "fewer than 3 steps after warm-up were traced" : NULL;
}

static bool is_of_typical(const struct rule *rule) {
    return rule->needs == NEEDS_KERNELS || rule->needs == NEEDS_CALLS ||
           rule->needs == NEEDS_PACED_CALLS;
}

// A rule that has too little to clear a job is still tried, since what it does find stands.
static void try_rule(struct case_file *file) {
    enum need need = file->rule->needs;
    bool of_typical = is_of_typical(file->rule);
    file->lack = of_typical ? lack_of_typical(file, need) : NULL;
    if (file->lack)
        return;
    const uint64_t *of = file->typical.figures;
    if (of_typical && need != NEEDS_KERNELS && of[FIGURE_UNEXPLAINED_NS] > of[FIGURE_STEP_NS] / 4)
        file->lack = "work often waited on an idle GPU, which another process may have been using";
    else if (of_typical)
        file->lack = rule_lack_of_traced_steps(file);
    else if (need == NEEDS_MEMORY)
        file->lack = lack_of_memory(file);
    else if (need == NEEDS_STEPS &&
             most_like_steps(file->evidence, STEPS_UNTRACED) < STEADY_STEPS_LEAST)
        file->lack = "it takes 20 like steps after warm-up";
    else if (need == NEEDS_TRACED_STEPS &&
             most_like_steps(file->evidence, STEPS_TRACED) < STEADY_STEPS_LEAST)
        file->lack = "it takes 20 traced steps after warm-up";
    file->rule->judge(file);
}

static void try_rules(struct case_file *file, bool only_of_typical) {
    struct findings *findings = file->findings;
    for (size_t i = 0; i < RULES; i++) {
        file->rule = &finding_rules[i];
        if (only_of_typical && !is_of_typical(file->rule))
            continue;
        try_rule(file);
        findings->judged[i] |= !file->lack;
        if (!findings->lacks[i] &&
            (file->evidence->steps || (file->typical.stepless && is_of_typical(file->rule))))
            findings->lacks[i] = file->lack;
    }
}

static void judge_stage(struct case_file *file, const struct selection *selection, enum stage stage,
                        bool only_of_typical) {
    if (evidence_needs_tail(file->evidence)) {
        struct selection tail = evidence_tail(file->evidence, selection);
        typical_read_stepless(&file->typical, file->evidence->trace, &tail);
    } else {
        typical_read(&file->typical, file->evidence, stage);
    }
    file->dealt = rules_deal(&file->typical, file->evidence->trace);
    try_rules(file, only_of_typical);
    typical_free(&file->typical);
}

// Beside the stage that took most of the traced time, each that took a fifth as much is looked at.
void findings_judge(struct findings *findings, struct evidence *evidence,
                    const struct selection *selection, bool framework) {
    struct case_file file = {.findings = findings, .evidence = evidence, .framework = framework};
    uint64_t times_ns[STAGE_LIMIT];
    enum stage most = STAGE_NONE;
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++) {
        times_ns[stage] = evidence->likes[stage][STEPS_TRACED].total_ns;
        most = times_ns[stage] > times_ns[most] ? stage : most;
    }
    findings->processes++;
    if (evidence->steps >= GROWTH_STEPS_LEAST)
        memory_profile_read_growth(&file.memory, evidence->trace, selection, framework);
    judge_stage(&file, selection, most, false);
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        if (stage != most && times_ns[stage] > times_ns[most] / 5)
            judge_stage(&file, selection, stage, true);
    memory_profile_free(&file.memory);
}

static int heaviest_first(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    if (a->weight != b->weight)
        return order_of(b->weight, a->weight);
    return order_of(index_of(a->rule), index_of(b->rule))
               ?: order_of(a->stage, b->stage)
               ?: order_of(a->variety, b->variety);
}

void findings_finish(struct findings *findings) {
    LIST_SORT(findings->list, heaviest_first);
    for (size_t i = 0; i < findings->list.count; i++)
        findings->judged[index_of(findings->list.items[i].rule)] = true;
    for (size_t rule = 0; rule < RULES; rule++)
        findings->lacks[rule] = findings->judged[rule] ? NULL : findings->lacks[rule] ?: "there are no steps to judge";
}

void findings_free(struct findings *findings) {
    for (size_t i = 0; i < findings->list.count; i++)
        free(findings->list.items[i].ranks.items);
    free(findings->list.items);
    dictionary_free(&findings->strings);
}
