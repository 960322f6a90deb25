#include "trace/common/detector_optimizer.h"

#include <string.h>

enum {
    BURSTS_TO_LEARN = 3, // the second may still compile or capture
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
    }
    if (optimizer->count)
        optimizer->anchors[optimizer->count - 1] = place;
    optimizer->worked = false;
    optimizer->kernels++;
    optimizer->thread = launch->thread;
    optimizer->last_place = place;
    optimizer->last_ns = launch->time_ns;
    return begins;
}

// From the shortest of the first laps, which is least likely to hold anything else.
static void learn(struct optimizer *optimizer, struct steps *steps, struct survey *scratch,
                  uint32_t bursts) {
    const struct history *history = &steps->history;
    const uint64_t *anchors = optimizer->anchors;
    struct stretch lap = {0, UINT64_MAX};
    for (uint32_t i = 1; i < bursts; i++)
        if (anchors[i] - anchors[i - 1] <= lap.to - lap.from)
            lap = (struct stretch){anchors[i - 1] + 1, anchors[i] + 1};
    optimizer->learnt = true;
    if (bursts < 2 || history_kept(history, anchors[0]) != anchors[0])
        return;
    struct stretch first = {history_kept(history, 0), anchors[0] + 1};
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
    uint64_t anchor = optimizer->anchors[optimizer->count - 1], since = history->end - anchor;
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
    bool pressed = steps->history.end - optimizer->anchors[0] >= HISTORY_ENTRIES / 2;
    if (steps->source == SOURCE_NVTX)
        return over > optimizer->patience;
    if (optimizer->learnt || over >= BURSTS_TO_LEARN)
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
        learn(optimizer, steps, scratch, over);
    for (uint32_t i = 0; i < over; i++) {
        uint64_t anchor = optimizer->anchors[i];
        uint64_t limit = i + 1 < optimizer->count ? optimizer->anchors[i + 1] : history->end;
        uint64_t end = find_end(optimizer, history, anchor, limit).to;
        if (end <= steps->counted || anchor < steps->done)
            continue;
        find_start(optimizer, steps, anchor);
        steps_end_at(steps, end, SOURCE_OPTIMIZER);
    }
    optimizer->count -= over;
    memmove(optimizer->anchors, optimizer->anchors + over, optimizer->count * sizeof(uint64_t));
}

void optimizer_yield(struct optimizer *optimizer) {
    optimizer->patience = 2 * optimizer->count + 1;
    optimizer->count = 0;
}
