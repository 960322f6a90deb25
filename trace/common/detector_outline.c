#include "trace/common/detector_outline.h"

enum {
    LOOK_AHEAD = 3,
    REPORT_LAUNCHES = 8,
    REPORT_ENTRIES = 64,
    OPENING_SLACK = 16,
    LEAD_IN_ENTRIES = 32,
};

// Other threads' copies come at no fixed place in a step.
static bool is_ordered(const struct outline *outline, const struct entry *entry) {
    return entry_is_launch(entry) ||
           (entry->kind <= EVENT_SYNC && entry->thread == outline->thread);
}

static uint32_t count_symbol(const struct history *history, struct stretch stretch,
                             uint32_t symbol) {
    uint32_t count = 0;
    for (uint64_t at = stretch.from; at < stretch.to; at++)
        count += history_at(history, at)->symbol == symbol;
    return count;
}

// A first step fills and casts more than others, and libraries change their kernels with the shape.
static void learn_opening(struct outline *outline, const struct history *history,
                          struct stretch head) {
    outline->opening_size = outline->landmark_count = 0;
    uint64_t least = UINT64_MAX;
    for (uint64_t at = head.from; at < head.to && outline->opening_size < OUTLINE_OPENING; at++) {
        const struct entry *entry = history_at(history, at);
        if (!is_ordered(outline, entry))
            continue;
        outline->opening[outline->opening_size++] = entry->symbol;
        if (!entry_is_launch(entry))
            continue;
        uint32_t count = count_symbol(history, head, entry->symbol);
        uint64_t doubt = (uint64_t)count * (entry->traits & TRAIT_FILLING ? 64
                                            : entry->traits & TRAIT_MODEL ? 4
                                                                          : 1);
        if (doubt < least) {
            least = doubt;
            outline->landmark = outline->opening_size - 1;
            outline->landmark_count = count;
        }
        if (entry->traits & (TRAIT_BACKWARD | TRAIT_REPLAY))
            break;
    }
}

void outline_learn(struct outline *outline, const struct history *history, struct stretch tail,
                   struct stretch head) {
    outline->thread = history_at(history, head.to - 1)->thread;
    outline->launches = history_launches(history, tail) + history_launches(history, head);
    outline->traits = history_traits(history, tail) | history_traits(history, head);
    outline->head_entries = head.to - head.from;
    outline->tail_size = 0;
    for (uint64_t at = tail.from; at < tail.to && outline->tail_size < OUTLINE_TAIL; at++)
        if (is_ordered(outline, history_at(history, at)))
            outline->tail[outline->tail_size++] = history_at(history, at)->symbol;
    learn_opening(outline, history, head);
}

// The place after the symbol, if it is among the next few; else 0.
static uint64_t find_ahead(const struct outline *outline, const struct history *history,
                           struct stretch rest, uint32_t symbol) {
    unsigned passed = 0;
    for (uint64_t at = rest.from; at < rest.to && at < rest.from + REPORT_ENTRIES; at++) {
        const struct entry *entry = history_at(history, at);
        if (!is_ordered(outline, entry))
            continue;
        if (entry->symbol == symbol)
            return at + 1;
        if (++passed > LOOK_AHEAD || entry->kind == EVENT_COPY_TO_DEVICE)
            break;
    }
    return 0;
}

// Waits that follow at once are the step's. So is a report, unless that is how steps open.
static uint64_t pass_waits(const struct outline *outline, const struct history *history,
                           struct stretch rest, bool reports) {
    uint64_t end = rest.from;
    uint32_t launches = 0, seen = 0;
    bool opens = true, restarts = false;
    for (uint64_t at = rest.from; at < rest.to && at < rest.from + REPORT_ENTRIES; at++) {
        const struct entry *entry = history_at(history, at);
        if (is_ordered(outline, entry))
            opens =
                opens && seen < outline->opening_size && outline->opening[seen++] == entry->symbol;
        launches += entry_is_launch(entry);
        restarts |= outline->landmark_count && entry->symbol == outline->opening[outline->landmark];
        if (entry->traits & (TRAIT_MODEL | TRAIT_SETUP) ||
            launches > (reports ? REPORT_LAUNCHES : 0) ||
            (entry->kind == EVENT_COPY_TO_DEVICE && entry->thread == outline->thread))
            break;
        if (!(entry->traits & TRAIT_WAIT))
            continue;
        if (launches && (opens || restarts))
            break;
        // An idle job may poll.
        if (end > rest.from && entry->kind == EVENT_SYNC &&
            history_at(history, at - 1)->kind == EVENT_SYNC)
            break;
        end = at + 1;
    }
    return end;
}

struct ending outline_find_end(const struct outline *outline, const struct history *history,
                               struct stretch rest, bool reports) {
    bool whole = true;
    for (uint32_t i = 0; i < outline->tail_size; i++) {
        uint64_t after = find_ahead(outline, history, rest, outline->tail[i]);
        whole = after != 0;
        if (after)
            rest.from = after;
    }
    return (struct ending){pass_waits(outline, history, rest, reports), whole};
}

uint64_t outline_find_start(const struct outline *outline, const struct history *history,
                            struct stretch region) {
    uint64_t start = region.to;
    uint32_t left = outline->landmark_count;
    while (left && start > region.from)
        left -= history_at(history, --start)->symbol == outline->opening[outline->landmark];
    if (left)
        return region.to;
    for (uint32_t i = outline->landmark; i-- > 0;)
        for (uint64_t at = start; at > region.from && at + OPENING_SLACK > start; at--)
            if (history_at(history, at - 1)->symbol == outline->opening[i]) {
                start = at - 1;
                break;
            }
    return start;
}

static uint64_t first_with(const struct history *history, struct stretch region, unsigned traits) {
    while (region.from < region.to &&
           !entry_has_substance(history_at(history, region.from), traits))
        region.from++;
    return region.from;
}

// From the first work of substance, back over what prepares it, as far as the upload of its input.
static uint64_t guess_start(const struct history *history, struct stretch region,
                            unsigned substance) {
    uint64_t after_setup = region.to;
    while (after_setup > region.from &&
           !(history_at(history, after_setup - 1)->traits & TRAIT_SETUP))
        after_setup--;
    unsigned wanted = substance ? TRAIT_MODEL : 0;
    uint64_t work = first_with(history, (struct stretch){after_setup, region.to}, wanted);
    if (work < region.to)
        region.from = after_setup;
    else if ((work = first_with(history, region, wanted)) == region.to)
        work = first_with(history, region, 0);
    uint64_t start = work < region.to ? work : region.to - 1;
    for (uint64_t at = start; substance && at > region.from && at + LEAD_IN_ENTRIES > work; at--) {
        const struct entry *entry = history_at(history, at - 1);
        if (entry->kind == EVENT_COPY_TO_DEVICE)
            return at - 1;
        if (entry_has_substance(entry, 0))
            start = at - 1;
    }
    return start;
}

uint64_t outline_find_first_start(const struct outline *outline, const struct history *history,
                                  struct stretch region, unsigned substance) {
    bool comparable =
        !(outline->traits & TRAIT_REPLAY) || history_traits(history, region) & TRAIT_REPLAY;
    uint64_t start = comparable ? outline_find_start(outline, history, region) : region.to;
    return start < region.to ? start : guess_start(history, region, substance);
}
