#include "trace/common/detector_optimizer.h"

#include <string.h>

enum {

    SETTLE_ENTRIES = 96,
    STALE_ENTRIES = HISTORY_ENTRIES / 16,
};
#define WHOLE_QUIET_NS MILLISECONDS(100)
#define BROKEN_QUIET_NS MILLISECONDS(5000)
#define UNLEARNT_QUIET_NS MILLISECONDS(30000)

// Some optimizers multiply matrices between their kernels, so where names show a backward pass,
// only that parts two bursts. PyTorch runs it on a thread of its own.
static bool parts_bursts(const struct optimizer *optimizer, const struct entry *launch) {
    if (launch->traits & (TRAIT_BACKWARD | TRAIT_REPLAY))
        return true;
    return !optimizer->names_backward &&
           (!(launch->traits & TRAIT_LIGHT) || launch->thread != optimizer->thread);
}

bool optimizer_feed(struct optimizer *optimizer, const struct history *history) {
    uint64_t place = history->end - 1;
    const struct entry *launch = history_at(history, place);
    if (!(launch->traits & TRAIT_UPDATE)) {
        if (launch->traits & TRAIT_BACKWARD) {
            optimizer->names_backward = true;
            optimizer->backward_ns = launch->time_ns;
        }
        optimizer->worked |= parts_bursts(optimizer, launch);
        return false;
    }
    bool begins = optimizer->worked;
    if (begins) {
        optimizer->count += optimizer->count < OPTIMIZER_BURSTS;
        optimizer->kernels_before = optimizer->kernels;
        optimizer->kernels = 0;
        optimizer->bursts[optimizer->count - 1].blocks = 0;
    }
    if (optimizer->count) {
        struct burst *burst = &optimizer->bursts[optimizer->count - 1];
        burst->anchor = place;
        burst->blocks = launch->amount > burst->blocks ? launch->amount : burst->blocks;
    }
    optimizer->worked = false;
    optimizer->kernels++;
    optimizer->thread = launch->thread;
    optimizer->last_place = place;
    optimizer->last_ns = launch->time_ns;
    return begins;
}

// How many optimizers take turns; 0 if the bursts so far don't show it.
static uint32_t count_turns(const struct optimizer *optimizer, uint32_t over) {
    for (uint32_t turns = 1; turns <= OPTIMIZERS && 2 * turns < over; turns++) {
        uint32_t i = turns;
        while (i < over && optimizer->bursts[i].blocks == optimizer->bursts[i - turns].blocks)
            i++;
        if (i == over)
            return turns;
    }
    return over > 2 * OPTIMIZERS;
}

static void learn_turns(struct optimizer *optimizer, uint32_t turns) {
    for (uint32_t i = 0; i + 1 < turns; i++)
        if (optimizer->bursts[i].blocks != optimizer->bursts[turns - 1].blocks)
            optimizer->inner_blocks[optimizer->inner_count++] = optimizer->bursts[i].blocks;
}

// Forgets the bursts that end no step, of the first `over`, and returns how many of those are left.
static uint32_t drop_inner(struct optimizer *optimizer, uint32_t over) {
    uint32_t kept = 0, count = optimizer->count;
    for (uint32_t i = 0; i < count; i++) {
        bool inner = false;
        for (uint32_t k = 0; i < over && k < optimizer->inner_count; k++)
            inner |= optimizer->bursts[i].blocks == optimizer->inner_blocks[k];
        if (!inner)
            optimizer->bursts[kept++] = optimizer->bursts[i];
    }
    optimizer->count = kept;
    return over - (count - kept);
}

// From the shortest of the first laps, which is least likely to hold anything else.
static void learn(struct optimizer *optimizer, struct steps *steps, struct survey *scratch,
                  uint32_t bursts) {
    const struct history *history = &steps->history;
    const struct burst *burst = optimizer->bursts;
    struct stretch lap = {0, UINT64_MAX};
    for (uint32_t i = 1; i < bursts; i++)
        if (burst[i].anchor - burst[i - 1].anchor <= lap.to - lap.from)
            lap = (struct stretch){burst[i - 1].anchor + 1, burst[i].anchor + 1};
    optimizer->learnt = true;
    if (bursts < 2 || history_kept(history, burst[0].anchor) != burst[0].anchor)
        return;
    struct stretch first = {history_kept(history, 0), burst[0].anchor + 1};
    uint64_t cut = outline_find_cut(scratch, history, first, lap, true);
    outline_learn(&optimizer->outline, history, (struct stretch){lap.from, cut},
                  (struct stretch){cut, lap.to});
}

// Leaves out the set-up, or an evaluation pass: a model's work with no backward pass.
static void find_start(const struct optimizer *optimizer, struct steps *steps, uint64_t anchor) {
    const struct history *history = &steps->history;
    const struct outline *outline = &optimizer->outline;
    struct stretch region = steps_pending(steps, anchor + 1);
    if (region.from == region.to || (region.from != steps->done && !outline->launches))
        return;
    if (steps->source == SOURCE_NONE) {
        steps_start_at(steps, outline_find_first_start(outline, history, region, TRAIT_MODEL));
        return;
    }
    if (region.to - region.from <= outline->head_entries ||
        (!(outline->traits & (TRAIT_BACKWARD | TRAIT_REPLAY)) && optimizer->names_backward))
        return;
    uint64_t start = outline_find_start(outline, history, region);
    unsigned before = history_traits(history, (struct stretch){region.from, start});
    if (start < region.to && before & TRAIT_MODEL && !(before & TRAIT_BACKWARD))
        steps_start_at(steps, start);
}

static struct ending find_end(const struct optimizer *optimizer, const struct history *history,
                              uint64_t anchor, uint64_t limit) {
    if (history_kept(history, anchor) != anchor)
        return (struct ending){history_kept(history, anchor) + 1, false};
    return outline_find_end(&optimizer->outline, history, (struct stretch){anchor + 1, limit},
                            true);
}

static bool is_last_over(const struct optimizer *optimizer, const struct history *history,
                         uint64_t quiet_ns) {
    uint64_t anchor = optimizer->bursts[optimizer->count - 1].anchor, since = history->end - anchor;
    if (quiet_ns >= BROKEN_QUIET_NS || since >= STALE_ENTRIES)
        return true;
    bool complete = optimizer->learnt && optimizer->kernels >= optimizer->kernels_before;
    if (since >= optimizer->outline.tail_size + SETTLE_ENTRIES)
        return optimizer->worked || complete;
    return complete && quiet_ns >= WHOLE_QUIET_NS &&
           find_end(optimizer, history, anchor, history->end).whole;
}

// One burst with no backward pass before it may be any arithmetic on lists of tensors.
static bool is_ready(const struct optimizer *optimizer, const struct steps *steps, uint32_t over,
                     uint64_t quiet_ns) {
    bool pressed = steps->history.end - optimizer->bursts[0].anchor >= HISTORY_ENTRIES / 2;
    if (steps->source == SOURCE_NVTX)
        return over > optimizer->patience;
    if (optimizer->learnt || count_turns(optimizer, over))
        return true;
    return (pressed || quiet_ns >= UNLEARNT_QUIET_NS) && (over > 1 || optimizer->names_backward);
}

void optimizer_settle(struct optimizer *optimizer, struct steps *steps, struct survey *scratch,
                      uint64_t quiet_ns) {
    const struct history *history = &steps->history;
    if (!optimizer->count)
        return;
    uint32_t over = optimizer->count - !is_last_over(optimizer, history, quiet_ns);
    if (!over || !is_ready(optimizer, steps, over, quiet_ns))
        return;
    if (!optimizer->learnt)
        learn_turns(optimizer, count_turns(optimizer, over));
    over = drop_inner(optimizer, over);
    if (!optimizer->learnt)
        learn(optimizer, steps, scratch, over);
    for (uint32_t i = 0; i < over; i++) {
        uint64_t anchor = optimizer->bursts[i].anchor;
        uint64_t limit = i + 1 < optimizer->count ? optimizer->bursts[i + 1].anchor : history->end;
        uint64_t end = find_end(optimizer, history, anchor, limit).to;
        if (end <= steps->counted || anchor < steps->done)
            continue;
        find_start(optimizer, steps, anchor);
        steps_end_at(steps, end, SOURCE_OPTIMIZER);
    }
    optimizer->count -= over;
    memmove(optimizer->bursts, optimizer->bursts + over, optimizer->count * sizeof(struct burst));
}

void optimizer_yield(struct optimizer *optimizer) {
    optimizer->patience = 2 * optimizer->count + 1;
    optimizer->count = 0;
}
