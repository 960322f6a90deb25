#include "trace/analysis/breakdown/device.h"

// An idle stretch before a piece of work, whose causes follow each other.
struct gap {
    uint64_t from_ns, blocked_until_ns, late_until_ns;
    enum idle_cause rest;
    bool inferred;
};

static const struct period *period_at(const struct device_account *account, uint32_t index) {
    return &account->setting->periods.items[index];
}

static void open_period(struct device_account *account, uint32_t index, bool edge_seen) {
    const struct period *period = period_at(account, index);
    account->period = index;
    account->open = true;
    account->step = (struct step_spent){.number = period->number,
                                        .start_ns = account->sweep.now_ns,
                                        .device = account->sums.device,
                                        .stage = period->stage,
                                        .whole = period->whole && edge_seen};
    if (account->step_times && account->step.whole)
        *LIST_ADD(*account->step_times) = (struct pair){account->step.start_ns, FOREVER};
}

static void add_step(struct device_account *account, enum breakdown_over over) {
    spent_merge(&account->sums.spent[over], &account->step.spent);
    for (size_t i = 0; i < account->blamed.count; i++) {
        struct pair blame = account->blamed.items[i];
        uint64_t *idle_ns = &account->setting->breakdown->blockers.items[blame.key].idle_ns[over];
        capped_add(idle_ns, blame.value);
    }
}

static void close_period(struct device_account *account, bool edge_seen) {
    struct step_spent *step = &account->step;
    pair_list *times = account->step_times;
    if (times && step->whole && edge_seen)
        times->items[times->count - 1].value = account->sweep.now_ns;
    else if (times && step->whole)
        times->count--;
    step->whole &= edge_seen;
    add_step(account, IN_ALL);
    if (step->whole)
        add_step(account, IN_STEPS);
    account->sums.steps += step->whole;
    account->blamed.count = 0;
    account->open = false;
    const struct spent_visitor *visitor = account->setting->visitor;
    if (visitor && period_at(account, account->period)->is_step)
        visitor->take(visitor->context, step);
}

// With no later work to go by, a step is whole only if its work outlasted the host's part.
static void close_last_period(struct device_account *account) {
    if (account->open)
        close_period(account,
                     account->last_period <= account->period &&
                         account->sweep.now_ns == account->sweep.busy_until_ns &&
                         account->sweep.now_ns >= period_at(account, account->period)->end_ns);
}

static void blame(struct device_account *account, uint64_t idle_ns) {
    pair_list *blamed = &account->blamed;
    if (!blamed->count || blamed->items[blamed->count - 1].key != account->holdup.blocker)
        *LIST_ADD(*blamed) = (struct pair){account->holdup.blocker, 0};
    blamed->items[blamed->count - 1].value += idle_ns;
}

static void count_to(struct device_account *account, const struct gap *gap, uint64_t to_ns) {
    struct time_spent *spent = &account->step.spent;
    uint64_t from_ns = greater(account->sweep.now_ns, gap->from_ns);
    sweep_to(&account->sweep, to_ns, &spent->occupation);
    if (from_ns >= to_ns)
        return;
    uint64_t blocked_ns = floored_difference(lesser(gap->blocked_until_ns, to_ns), from_ns);
    uint64_t late_ns = floored_difference(lesser(gap->late_until_ns, to_ns), from_ns);
    uint64_t rest_ns = to_ns - from_ns - late_ns;
    spent->idle_ns[IDLE_BLOCKING_CALL] += blocked_ns;
    spent->idle_ns[IDLE_HOST_LATE] += late_ns - blocked_ns;
    spent->idle_ns[gap->rest] += rest_ns;
    spent->inferred_ns += gap->inferred ? rest_ns : 0;
    if (blocked_ns)
        blame(account, blocked_ns);
}

// A call that returned to an empty queue cost the host its lead: as much as it was blocked for.
// That excuses lateness until the end of the next step.
static void take_holdup(struct device_account *account, const struct holdup *holdup) {
    if (holdup->blocked_ns > account->holdup.blocked_ns &&
        capped_sum(holdup->end_ns, LAUNCH_LATENCY_NS) >= account->sweep.busy_until_ns)
        account->holdup = *holdup;
}

static struct gap gap_before(struct device_account *account, const struct gpu_work *work,
                             struct await await) {
    uint64_t free_ns = lesser(account->sweep.busy_until_ns, work->stint.start_ns);
    struct gap gap = {free_ns, free_ns, free_ns, IDLE_UNKNOWN, false};
    if (work->doubtful || !work->stint.call_ns)
        return gap;
    uint64_t late_ns = stint_late_ns(&work->stint, free_ns);
    uint64_t blocked_ns = lesser(late_ns, account->holdup.blocked_ns);
    account->holdup.blocked_ns -= blocked_ns;
    gap.blocked_until_ns += blocked_ns;
    gap.late_until_ns += late_ns;
    bool crosses = await.what == AWAITED_RECORDED || await.what == AWAITED_INFERRED;
    if (crosses && await.since_ns >= free_ns && work->stint.start_ns - await.since_ns <= HANDOFF_NS)
        gap.rest = IDLE_OTHER_STREAM;
    else if (work->stint.start_ns - gap.late_until_ns <= HANDOFF_NS)
        gap.rest = IDLE_LAUNCH_GAP;
    gap.inferred = gap.rest == IDLE_OTHER_STREAM && await.what == AWAITED_INFERRED;
    return gap;
}

// A step's turn comes once no work of an earlier one has yet to start.
static uint32_t period_due(const struct device_account *account, uint32_t period) {
    uint32_t due = account->period;
    while (due < period && !account->unstarted.items[due])
        due++;
    return due;
}

// Where the GPU is idle between two steps, they part when they do on the host.
static void go_on(struct device_account *account, const struct launched_work *launched,
                  struct await await) {
    uint64_t start_ns = launched->work.stint.start_ns;
    struct gap gap = gap_before(account, &launched->work, await);
    for (uint32_t due = period_due(account, launched->period); account->period < due;) {
        uint64_t host_ns = period_at(account, account->period + 1)->start_ns;
        count_to(account, &gap, lesser(greater(host_ns, gap.from_ns), start_ns));
        close_period(account, true);
        open_period(account, account->period + 1, true);
    }
    count_to(account, &gap, start_ns);
}

static void resume(struct device_account *account, const struct launched_work *launched) {
    const struct stint *stint = &launched->work.stint;
    struct occupation *occupation = &account->step.spent.occupation;
    uint32_t due = period_due(account, launched->period);
    sweep_to(&account->sweep, lesser(account->sweep.busy_until_ns, stint->start_ns), occupation);
    if (due > account->period || !account->open) {
        close_last_period(account);
    } else if (account->step.whole) {
        account->step.whole = false;
        if (account->step_times)
            account->step_times->count--;
    }
    sweep_resume(&account->sweep, account->setting->selection, stint, occupation);
    account->holdup.blocked_ns = 0;
    if (!account->open)
        open_period(account, due, false);
}

void device_announce(struct device_account *account, const struct launched_work *launched) {
    LIST_RESERVE(account->unstarted, (size_t)launched->period + 1);
    account->unstarted.items[launched->period]++;
}

void device_take(struct device_account *account, const struct launched_work *launched,
                 struct await await) {
    account->unstarted.items[launched->period]--;
    if (period_at(account, launched->period)->steps > account->holdup.steps + 1)
        account->holdup.blocked_ns = 0;
    take_holdup(account, &launched->holdup);
    if (sweep_breaks_at(&account->sweep, &launched->work.stint))
        resume(account, launched);
    else
        go_on(account, launched, await);
    take_holdup(account, &launched->own_holdup);
    sweep_add(&account->sweep, launched->work.activity, launched->work.stint.end_ns);
    account->last_period = (uint32_t)greater(account->last_period, launched->period);
}

void device_finish(struct device_account *account) {
    struct breakdown *breakdown = account->setting->breakdown;
    sweep_to(&account->sweep, account->sweep.busy_until_ns, &account->step.spent.occupation);
    bool had_work = account->open;
    close_last_period(account);
    if (had_work)
        *LIST_ADD(breakdown->devices) = account->sums;
    breakdown->steps += account->sums.steps;
    breakdown->critical.steps += account->step_times ? account->sums.steps : 0;
    for (size_t over = 0; over < BREAKDOWN_OVERS; over++)
        spent_merge(&breakdown->spent[over], &account->sums.spent[over]);
    free(account->unstarted.items);
    free(account->blamed.items);
    free(account->starts.items);
}
