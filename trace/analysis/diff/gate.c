#include "trace/analysis/diff/gate.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

// A stage with less of either run's time than this need not be judged for the gate to pass.
#define MINOR_SHARE 0.05

static const enum figure gated[] = {FIGURE_MEDIAN, FIGURE_MEAN, FIGURE_COMPUTE, FIGURE_ALLOCATED};
static const char *const names[FIGURE_LIMIT] = {[FIGURE_MEDIAN] = "median step time",
                                                [FIGURE_MEAN] = "mean step time",
                                                [FIGURE_COMPUTE] = "GPU compute",
                                                [FIGURE_ALLOCATED] = "peak allocated memory"};

struct words words_change(double amount, double a) {
    struct words words = {"-"};
    double percent = a > 0 ? 100 * amount / a : 0;
    if (a > 0 && percent >= 999.5)
        snprintf(words.text, sizeof words.text, "%.3gx", 1 + percent / 100);
    else if (a > 0)
        snprintf(words.text, sizeof words.text, "%+.*f%%", fabs(percent) < 99.95,
                 fabs(percent) < 0.05 ? 0 : percent);
    return words;
}

// The reason to add to, or NULL if the gate has as weighty a one already.
static struct sentence *decide(struct gate *gate, enum gate_outcome outcome, enum stage stage) {
    if (outcome <= gate->outcome)
        return NULL;
    gate->outcome = outcome;
    gate->reason = (struct sentence){0};
    if (stage)
        sentence_add(&gate->reason, "in stage %s, ", words_stage(stage));
    return &gate->reason;
}

static bool is_over(const struct gate *gate, const struct change *change) {
    return change_size(change) > gate->limit * change->a.value * (1 + 1e-9);
}

static void try_change(struct gate *gate, const struct change *change, enum figure figure,
                       enum stage stage, struct maybe rank) {
    bool real = change->verdict == VERDICT_MORE ||
                (change->bounded && change->low > gate->limit * change->a.value);
    struct sentence *reason =
        real && is_over(gate, change) ? decide(gate, GATE_FAILED, stage) : NULL;
    if (!reason)
        return;
    sentence_add(reason, "%s rose, %s", names[figure],
                 change->a.value > 0 ? words_change(change_size(change), change->a.value).text
                                     : "from nothing");
    if (rank.known)
        sentence_add(reason, ", on rank %" PRIu64, rank.value);
}

static bool matters(const struct diff *diff, enum stage stage) {
    for (size_t side = 0; side < SIDES; side++) {
        double total_ns = 0;
        for (size_t i = 0; i < STAGE_LIMIT; i++)
            total_ns += diff->stages[i].total_ns[side];
        if (diff->stages[stage].total_ns[side] >= MINOR_SHARE * total_ns)
            return diff_has_stage(diff, stage);
    }
    return false;
}

static void try_unbounded(struct gate *gate, const struct change *time, enum stage stage,
                          struct maybe rank) {
    struct sentence *reason = time->bounded ? NULL : decide(gate, GATE_UNDECIDED, stage);
    if (!reason)
        return;
    sentence_add(reason, "%s",
                 time->verdict == VERDICT_TOO_FEW  ? "fewer than 3 steps can be compared"
                 : time->verdict == VERDICT_UNFAIR ? "the steps were not traced alike"
                 : time->a.known                   ? "B has no step to compare"
                                                   : "A has no step to compare");
    if (rank.known)
        sentence_add(reason, " on rank %" PRIu64, rank.value);
}

// A mean of few steps is surer than their median.
static const struct change *surest_time(const struct diff_stage *stage) {
    const struct change *median = &stage->figures[FIGURE_MEDIAN],
                        *mean = &stage->figures[FIGURE_MEAN];
    bool surer = mean->bounded && mean->high * median->a.value < median->high * mean->a.value;
    return surer ? mean : median;
}

// To fail, the interval must lie above zero; to pass, below the mirror image: twice the limit.
static void try_noise(struct gate *gate, const struct diff_stage *of, enum stage stage) {
    const struct change *median = &of->figures[FIGURE_MEDIAN];
    const struct change *time = is_over(gate, median) ? median : surest_time(of);
    double most = (gate->limit + fmax(gate->limit, TIME_MARGIN)) * time->a.value;
    bool unclear = time->bounded && (is_over(gate, time) || time->high > most);
    struct sentence *reason = unclear ? decide(gate, GATE_INCONCLUSIVE, stage) : NULL;
    if (reason)
        sentence_add(reason,
                     "the change in step time may be anything from %s to %s; run more steps",
                     words_change(time->low, time->a.value).text,
                     words_change(time->high, time->a.value).text);
}

static void try_rank(struct gate *gate, const struct diff *diff, const struct diff_rank *rank) {
    struct maybe number = diff_rank_number(rank);
    for (size_t i = 0; i < RANK_FIGURES; i++)
        try_change(gate, &rank->figures[i], rank_figures[i], rank->stage, number);
    if (matters(diff, rank->stage))
        try_unbounded(gate, &rank->figures[0], rank->stage, number);
}

static void explain_pass(struct gate *gate, const struct diff *diff) {
    const char *separator = "no rise over it in ";
    for (size_t i = 0; i < COUNT_OF(gated); i++) {
        bool judged = false;
        for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
            judged |= diff->stages[stage].figures[gated[i]].bounded;
        if (judged) {
            sentence_add(&gate->reason, "%s%s", separator, names[gated[i]]);
            separator = ", ";
        }
    }
    for (enum stage stage = 0; stage < STAGE_LIMIT; stage++) {
        const struct change *time = surest_time(&diff->stages[stage]);
        const char *name = stage ? words_stage(stage) : "step";
        if (time->bounded && time->high > gate->limit * time->a.value)
            sentence_add(&gate->reason, "; noise could hide up to %s in %s time",
                         words_change(time->high, time->a.value).text, name);
        else if (!time->bounded && diff_has_stage(diff, stage))
            sentence_add(&gate->reason, "; the few steps of %s%s were not judged",
                         stage ? "stage " : "no stage", stage ? name : "");
    }
}

struct gate gate_judge(const struct diff *diff, double limit) {
    struct gate gate = {.limit = limit};
    bool any = false;
    if (diff->unpaired[SIDE_A] || diff->unpaired[SIDE_B])
        sentence_add(decide(&gate, GATE_UNDECIDED, STAGE_NONE),
                     "some ranks are in only one run; --ranks chooses those to judge");
    for (enum stage stage = 0; stage < STAGE_LIMIT; stage++) {
        const struct change *figures = diff->stages[stage].figures;
        for (size_t i = 0; i < COUNT_OF(gated); i++)
            try_change(&gate, &figures[gated[i]], gated[i], stage, (struct maybe){0});
        if (!diff->has_steps || !matters(diff, stage))
            continue;
        any = true;
        try_unbounded(&gate, &figures[FIGURE_MEDIAN], stage, (struct maybe){0});
        try_noise(&gate, &diff->stages[stage], stage);
    }
    if (!any && gate.outcome < GATE_UNDECIDED)
        sentence_add(decide(&gate, GATE_UNDECIDED, STAGE_NONE), "there are no steps to compare");
    for (size_t i = 0; diff->pairs > 1 && i < diff->ranks.count; i++)
        try_rank(&gate, diff, &diff->ranks.items[i]);
    if (gate.outcome == GATE_PASSED)
        explain_pass(&gate, diff);
    return gate;
}
