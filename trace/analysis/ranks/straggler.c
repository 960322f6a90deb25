#include "trace/analysis/ranks/straggler.h"

#include "trace/analysis/medians.h"
#include "trace/analysis/ranks/peer_group.h"

#include <math.h>

#define LATE_SHARE_LEAST 0.05 // of a step; healthy GPUs differ by a few percent
#define THROTTLED_BELOW 0.9   // of the peers' clock
#define LAUNCHES_APART 1.1    // a gap so wide parts ranks that do different work

enum figure {
    FIGURE_STEP,
    FIGURE_NOT_TALKING, // it is only ever compared
    FIGURE_NOT_SYNCING,
    FIGURE_SYNC,
    FIGURE_BEFORE_BACKWARD,
    FIGURE_NOT_BACKWARD,
    FIGURE_FORWARD,
    FIGURE_BACKWARD,
    FIGURE_OPTIMIZER,
    FIGURE_REST,
    FIGURE_KERNELS,
    FIGURE_UPLOADS,
    FIGURES
};

// A step's figures, as sums of its parts.
static const signed char recipes[FIGURES][STEP_SUMS] = {
    [FIGURE_STEP] = {[SUM_TIME] = 1},
    [FIGURE_NOT_SYNCING] = {[SUM_TIME] = 1, [SUM_SYNC] = -1},
    [FIGURE_SYNC] = {[SUM_SYNC] = 1},
    [FIGURE_BEFORE_BACKWARD] = {[SUM_REST] = 1, [SUM_FORWARD] = 1},
    [FIGURE_NOT_BACKWARD] = {[SUM_REST] = 1, [SUM_FORWARD] = 1, [SUM_OPTIMIZER] = 1},
    [FIGURE_FORWARD] = {[SUM_FORWARD] = 1},
    [FIGURE_BACKWARD] = {[SUM_BACKWARD] = 1},
    [FIGURE_OPTIMIZER] = {[SUM_OPTIMIZER] = 1},
    [FIGURE_REST] = {[SUM_REST] = 1},
    [FIGURE_KERNELS] = {[SUM_KERNELS] = 1},
    [FIGURE_UPLOADS] = {[SUM_UPLOADS] = 1},
};

// Without traced steps a hand is a part of the time, and only the GPU's totals are known.
static double stepless_figure(const struct rank_profile *profile, enum figure figure) {
    uint64_t total_ns = figure == FIGURE_STEP      ? profile->split.total_ns
                        : figure == FIGURE_KERNELS ? profile->split.compute_ns
                                                   : profile->upload_ns;
    bool of_gpu = figure == FIGURE_STEP || figure == FIGURE_KERNELS || figure == FIGURE_UPLOADS;
    return of_gpu && profile->held ? (double)total_ns / HANDS : NAN;
}

static double figure_of(const struct rank_profile *profile, enum step_group steps, size_t hand,
                        unsigned figure) {
    const struct talk *talk = &profile->talks[hand];
    if (figure == FIGURE_NOT_TALKING)
        return talk->steps ? -(double)talk->time_ns / (double)talk->steps : NAN;
    if (steps == STEPS_TRACED && !profile->traced_steps)
        return stepless_figure(profile, figure);
    const uint64_t *sums = profile->sums[steps][hand];
    bool of_phases = figure >= FIGURE_BEFORE_BACKWARD && figure <= FIGURE_REST;
    bool of_gpu = figure >= FIGURE_KERNELS;
    uint64_t count = sums[of_phases ? SUM_PHASED : SUM_STEPS];
    double total = 0;
    for (size_t i = 0; i < STEP_SUMS; i++)
        total += recipes[figure][i] * (double)sums[i];
    return count && (!of_gpu || (steps == STEPS_TRACED && profile->timed)) ? total / (double)count
                                                                           : NAN;
}

// One member of a group, in every figure.
struct member {
    const struct rank_profile *profile;
    struct standing of[FIGURES];
    size_t peers;
    bool throttled;
};

static bool is_late(const struct member *member, enum figure figure) {
    return member->of[figure].excess > member->of[figure].noise &&
           member->of[figure].excess >= LATE_SHARE_LEAST * member->of[FIGURE_STEP].usual;
}

static bool explains(const struct member *member, enum figure figure, double late_ns) {
    return member->of[figure].excess >= late_ns / 2;
}

static void blame(struct lag *lag, enum lag_cause cause, const char *part,
                  const struct standing *standing) {
    lag->cause = cause;
    lag->part = part;
    lag->usual_part_ns = magnitude_of(standing->usual);
    lag->part_ns = magnitude_of(standing->usual + standing->excess);
}

// The rest of a step may hold a wait for the GPU, which shrinks as the data's time grows. So the
// data is blamed where no other phase is.
static void find_cause(struct lag *lag, const struct member *member, double late_ns) {
    static const struct {
        enum figure figure;
        enum lag_cause cause;
        const char *part;
    } suspects[] = {
        {FIGURE_KERNELS, LAG_KERNELS, "kernels"},
        {FIGURE_UPLOADS, LAG_DATA, "copies to the GPU"},
        {FIGURE_SYNC, LAG_KERNELS, "waits for its own GPU"},
        {FIGURE_FORWARD, LAG_HOST, "forward pass"},
        {FIGURE_BACKWARD, LAG_HOST, "backward pass"},
        {FIGURE_OPTIMIZER, LAG_HOST, "optimizer"},
        {FIGURE_REST, LAG_DATA, "time between passes"},
    };
    const struct standing *of = member->of;
    size_t i = 0;
    while (i < COUNT_OF(suspects) && !explains(member, suspects[i].figure, late_ns))
        i++;
    if (i < COUNT_OF(suspects))
        blame(lag, suspects[i].cause, suspects[i].part, &of[suspects[i].figure]);
    else if (of[FIGURE_REST].hands && explains(member, FIGURE_NOT_SYNCING, late_ns) &&
             of[FIGURE_FORWARD].excess + of[FIGURE_BACKWARD].excess + of[FIGURE_OPTIMIZER].excess <
                 late_ns / 2)
        blame(lag, LAG_DATA, "work on the host", &of[FIGURE_NOT_SYNCING]);
    else if (explains(member, FIGURE_NOT_SYNCING, late_ns))
        blame(lag, LAG_HOST, "work on the host", &of[FIGURE_NOT_SYNCING]);
    else if (of[FIGURE_KERNELS].hands &&
             of[FIGURE_KERNELS].excess + of[FIGURE_UPLOADS].excess < late_ns / 4)
        lag->cause = LAG_HOST;
    if (member->throttled && (lag->cause == LAG_KERNELS || lag->cause == LAG_UNKNOWN))
        lag->cause = LAG_THROTTLED;
}

static struct lag lag_of(const struct member *member, enum figure figure, bool in_steps) {
    const struct standing *step = &member->of[FIGURE_STEP];
    double late_ns = member->of[figure].excess;
    struct lag lag = {.straggler = true,
                      .peers = member->peers,
                      .share = step->usual > 0 ? fmin(1, late_ns / step->usual) : 0,
                      .late_ns = known_if(in_steps, magnitude_of(late_ns))};
    find_cause(&lag, member, late_ns);
    lag.part = in_steps ? lag.part : NULL;
    return lag;
}

// All ranks take equally long, so the one that communicates least sets the pace. In a pipeline it
// may have time to spare even so; hence it must also come late to collectives that hold all their
// members.
static struct lag judge_by_collectives(const struct member *member) {
    const struct rank_profile *profile = member->profile;
    double leads_ns[HANDS], late_ns = member->of[FIGURE_NOT_TALKING].excess;
    size_t hands = 0;
    for (const struct talk *talk = profile->talks; talk < profile->talks + HANDS; talk++)
        if (talk->steps && talk->lead_ns != 0)
            leads_ns[hands++] = talk->lead_ns / (double)talk->steps;
    if (!is_late(member, FIGURE_NOT_TALKING) || !hands || -median_of(leads_ns, hands) < late_ns / 8)
        return (struct lag){0};
    return lag_of(member, FIGURE_NOT_TALKING, profile->traced_steps);
}

// With NCCL, ranks wait on the GPU, and their hosts wait for that. A slow host that still has
// plenty of such waiting is hidden behind its queue, unless it is slow while the queue is empty.
static struct lag judge_hosts_with_nccl(const struct member *member) {
    const struct standing *sync = &member->of[FIGURE_SYNC];
    if (!is_late(member, FIGURE_NOT_SYNCING))
        return (struct lag){0};
    struct lag lag = lag_of(member, FIGURE_NOT_SYNCING, true);
    return lag.cause == LAG_DATA || -sync->excess > sync->usual / 2 ? lag : (struct lag){0};
}

// Otherwise they wait on the host, and nearly always once the backward pass has begun. Any other
// part may be work or waiting, and only a majority can tell which.
static struct lag judge_hosts_without_nccl(const struct member *member) {
    static const enum figure signs[] = {FIGURE_BEFORE_BACKWARD, FIGURE_NOT_BACKWARD, FIGURE_REST,
                                        FIGURE_FORWARD, FIGURE_SYNC};
    for (size_t i = 0; i < (member->peers > 1 ? COUNT_OF(signs) : 1); i++) {
        double hidden_ns = -member->of[FIGURE_SYNC].excess;
        bool own_gpu = explains(member, FIGURE_SYNC, member->of[signs[i]].excess);
        if (is_late(member, signs[i]) && hidden_ns < member->of[signs[i]].excess / 2 &&
            (member->peers > 1 || !own_gpu))
            return lag_of(member, signs[i], true);
    }
    return (struct lag){0};
}

// If its steps are longer than the others' by as much, they are not waiting for it.
static struct lag judge_by_steps(const struct member *member) {
    struct lag lag =
        (member->profile->uses_nccl ? judge_hosts_with_nccl : judge_hosts_without_nccl)(member);
    return explains(member, FIGURE_STEP, (double)lag.late_ns.value) ? (struct lag){0} : lag;
}

static bool can_judge(const struct member *member, enum lag_evidence evidence) {
    if (evidence == LAG_BY_COLLECTIVES)
        return member->of[FIGURE_NOT_TALKING].hands && member->of[FIGURE_STEP].hands;
    if (member->profile->uses_nccl)
        return member->of[FIGURE_SYNC].usual > LATE_SHARE_LEAST * member->of[FIGURE_STEP].usual;
    return member->of[FIGURE_REST].hands || (member->of[FIGURE_SYNC].hands && member->peers > 1);
}

static double least_share(const struct member *member, enum lag_evidence evidence) {
    enum figure figure = evidence == LAG_BY_COLLECTIVES  ? FIGURE_NOT_TALKING
                         : member->profile->uses_nccl    ? FIGURE_NOT_SYNCING
                         : member->of[FIGURE_REST].hands ? FIGURE_BEFORE_BACKWARD
                                                         : FIGURE_SYNC;
    return fmax(LATE_SHARE_LEAST,
                member->of[figure].noise / fmax(1, member->of[FIGURE_STEP].usual));
}

static void judge_group(const struct peer_group *group, enum lag_evidence evidence,
                        struct lag *lags) {
    struct standing *standings[FIGURES];
    for (unsigned figure = 0; figure < FIGURES; figure++)
        standings[figure] = peer_group_compare(group, figure_of, figure);
    for (size_t i = 0; i < group->count; i++) {
        struct lag *lag = &lags[group->members[i]];
        struct member member = {.profile = &group->profiles[group->members[i]],
                                .peers = group->count - 1,
                                .throttled = lag->throttled};
        for (unsigned figure = 0; figure < FIGURES; figure++)
            member.of[figure] = standings[figure][i];
        if (lag->straggler || !can_judge(&member, evidence) ||
            (evidence == LAG_BY_STEPS && group->steps == STEPS_TRACED && lag->evidence))
            continue;
        struct lag found =
            (evidence == LAG_BY_COLLECTIVES ? judge_by_collectives : judge_by_steps)(&member);
        if (!found.straggler && lag->evidence)
            continue;
        found.evidence = evidence;
        found.least_share = least_share(&member, evidence);
        found.throttled = lag->throttled;
        found.usual_clock_mhz = lag->usual_clock_mhz;
        *lag = found;
    }
    for (unsigned figure = 0; figure < FIGURES; figure++)
        free(standings[figure]);
}

// A rank that records more than the others is slowed more.
static int order_of_kinds(const struct rank_profile *a, const struct rank_profile *b,
                          enum step_group steps) {
    return order_of(a->stage, b->stage) ?: order_of(a->costs[steps], b->costs[steps]);
}

static int by_work(const void *left, const void *right, void *context) {
    const struct peer_group *all = context;
    const struct rank_profile *a = &all->profiles[*(const size_t *)left];
    const struct rank_profile *b = &all->profiles[*(const size_t *)right];
    return order_of_kinds(a, b, all->steps) ?: order_of(a->launches.value, b->launches.value);
}

static bool takes_part(const struct rank_profile *profile, enum lag_evidence evidence,
                       enum step_group steps) {
    if (evidence == LAG_BY_COLLECTIVES)
        return profile->held > 0;
    unsigned hands = 0;
    for (size_t hand = 0; hand < HANDS; hand++)
        hands += profile->sums[steps][hand][SUM_STEPS] > 0;
    return hands >= HANDS_LEAST;
}

// Where collectives show that no stages are unknown, a rank that launches more is no other stage.
static void judge_all(const struct rank_profile *profiles, size_t count, enum lag_evidence evidence,
                      enum step_group steps, struct lag *lags) {
    size_t *members = heap_zeroed(count, sizeof *members), total = 0;
    bool by_launches = evidence == LAG_BY_STEPS;
    for (size_t i = 0; i < count; i++) {
        by_launches |= profiles[i].unplaced_sends;
        if (takes_part(&profiles[i], evidence, steps))
            members[total++] = i;
    }
    qsort_r(members, total, sizeof *members, by_work,
            &(struct peer_group){profiles, .steps = steps});
    for (size_t first = 0, end = 1; first < total; end++) {
        const struct rank_profile *last = &profiles[members[end - 1]];
        const struct rank_profile *next = end < total ? &profiles[members[end]] : NULL;
        if (next && order_of_kinds(next, last, steps) == 0 &&
            (!by_launches ||
             (double)next->launches.value <= LAUNCHES_APART * (double)last->launches.value))
            continue;
        judge_group(&(struct peer_group){profiles, members + first, end - first, steps}, evidence,
                    lags);
        first = end;
    }
    free(members);
}

static void find_throttled(const struct rank_profile *profiles, size_t count, struct lag *lags) {
    double *clocks_mhz = heap_zeroed(count, sizeof *clocks_mhz);
    size_t sensed = 0;
    for (size_t i = 0; i < count; i++)
        if (profiles[i].condition.clock_mhz.known)
            clocks_mhz[sensed++] = (double)profiles[i].condition.clock_mhz.value;
    median_sort(clocks_mhz, sensed);
    for (size_t i = 0; i < count && sensed > 1; i++) {
        const struct condition *condition = &profiles[i].condition;
        double own_mhz = (double)condition->clock_mhz.value;
        double usual_mhz = median_of_others(clocks_mhz, sensed, own_mhz);
        lags[i].usual_clock_mhz = known(magnitude_of(usual_mhz));
        lags[i].throttled = condition->clock_mhz.known && own_mhz < THROTTLED_BELOW * usual_mhz &&
                            condition->throttles.value;
    }
    free(clocks_mhz);
}

// Tracing slows a rank, so traced steps are only ever compared with traced ones.
struct lag *straggler_judge(const struct rank_profile *profiles, size_t count) {
    struct lag *lags = heap_zeroed(count, sizeof *lags);
    bool found = false;
    find_throttled(profiles, count, lags);
    judge_all(profiles, count, LAG_BY_COLLECTIVES, STEPS_TRACED, lags);
    judge_all(profiles, count, LAG_BY_STEPS, STEPS_UNTRACED, lags);
    for (size_t i = 0; i < count; i++)
        found |= lags[i].straggler;
    if (!found)
        judge_all(profiles, count, LAG_BY_STEPS, STEPS_TRACED, lags);
    return lags;
}

struct meaning straggler_cause(enum lag_cause cause) {
    static const struct meaning causes[LAG_CAUSES] = {
        [LAG_UNKNOWN] = {NULL, "no one cause stands out"},
        [LAG_KERNELS] = {"slower_kernels", "slower kernels"},
        [LAG_THROTTLED] = {"throttled_clocks", "throttled clocks"},
        [LAG_HOST] = {"later_host", "a later host"},
        [LAG_DATA] = {"slower_data", "slower data"},
    };
    return causes[cause];
}
