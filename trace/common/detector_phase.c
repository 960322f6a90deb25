// A cycle has no beginning of its own. What tells where a step starts is that the first one started
// there: what precedes an anchor in its step also came before the first anchor, and the rest did
// not. Where that leaves a choice, steps end after waits and start with uploads.
#include "trace/common/detector_outline.h"

enum { SNAP_LAUNCHES = 12 };

// The tokens are used as counters: `count` in the lap, and `fired` before the first anchor. It
// returns how many kernels ran a model there, after the set-up.
static uint64_t count_symbols(struct survey *scratch, const struct history *history,
                              struct stretch first, struct stretch lap) {
    survey_clear(scratch);
    struct token *token;
    for (uint64_t at = lap.from; at < lap.to; at++)
        if ((token = survey_token(scratch, history_at(history, at)->symbol, true)))
            token->count++;
    uint64_t models = 0;
    bool replays = history_traits(history, lap) & TRAIT_REPLAY;
    for (uint64_t at = first.from; at < first.to; at++) {
        const struct entry *entry = history_at(history, at);
        if ((token = survey_token(scratch, entry->symbol, false)))
            token->fired++;
        bool unnamed = !token && entry_is_launch(entry) && !(entry->traits & TRAIT_LIGHT);
        models = entry->traits & TRAIT_SETUP
                     ? 0
                     : models + (entry->traits & TRAIT_MODEL || (unnamed && replays));
    }
    return models;
}

// Above 0 if the entry is evidence that the step has started, and below if that it has not. A
// kernel that set-up uses too says nothing. A first step may run its model by other kernels, or no
// graph.
static int vote(struct survey *scratch, const struct entry *entry, uint64_t *models) {
    struct token *token = survey_token(scratch, entry->symbol, false);
    if (!token || !entry_is_launch(entry))
        return 0;
    if (entry->traits & TRAIT_MODEL && *models) {
        --*models;
        return entry->traits & TRAIT_REPLAY ? 4 : 1;
    }
    if (token->solid++ >= token->fired)
        return entry->traits & TRAIT_LIGHT ? -1 : -2;
    return token->fired <= token->count;
}

// The earliest and the latest of the cuts, up to `limit`, that have the most votes after them.
static struct stretch best_cuts(struct survey *scratch, const struct history *history,
                                struct stretch first, struct stretch lap, uint64_t limit) {
    if (first.from == first.to)
        return (struct stretch){lap.from, limit};
    uint64_t models = count_symbols(scratch, history, first, lap);
    struct stretch cuts = {lap.from, lap.from};
    int64_t votes = 0, most = INT64_MIN;
    for (uint64_t at = lap.to; at-- > lap.from;) {
        votes += vote(scratch, history_at(history, at), &models);
        if (at > limit || votes < most)
            continue;
        if (votes > most)
            cuts.to = at;
        cuts.from = at;
        most = votes;
    }
    return cuts;
}

static bool starts_step(const struct entry *entry, uint8_t thread) {
    return entry->traits & TRAIT_MODEL ||
           (entry->kind == EVENT_COPY_TO_DEVICE && entry->thread == thread);
}

static bool is_after_wait(const struct history *history, uint64_t cut) {
    return history_at(history, cut - 1)->traits & TRAIT_WAIT &&
           (cut == history->end || !(history_at(history, cut)->traits & TRAIT_WAIT));
}

// The nearest cut after a wait that only a few small kernels part from this one, or 0.
static uint64_t wait_before(const struct history *history, struct stretch lap, uint64_t cut) {
    for (unsigned launches = 0; cut > lap.from && launches <= SNAP_LAUNCHES; cut--) {
        const struct entry *entry = history_at(history, cut - 1);
        if (entry->traits & TRAIT_WAIT)
            return cut;
        if (entry_is_launch(entry) && !(entry->traits & TRAIT_LIGHT))
            return 0;
        launches += entry_is_launch(entry);
    }
    return 0;
}

uint64_t outline_wait_after(const struct history *history, uint64_t cut) {
    if (is_after_wait(history, cut))
        return 0;
    unsigned most = SNAP_LAUNCHES;
    for (unsigned launches = 0; cut < history->end && launches <= most;) {
        const struct entry *entry = history_at(history, cut++);
        if (entry->kind == EVENT_COPY_TO_DEVICE ||
            (entry_is_launch(entry) && !(entry->traits & TRAIT_LIGHT)))
            return 0;
        if (is_after_wait(history, cut))
            return cut;
        launches += entry_is_launch(entry);
        if (entry->traits & TRAIT_SAMPLING)
            most = 2 * SNAP_LAUNCHES;
    }
    return 0;
}

uint64_t outline_find_cut(struct survey *scratch, const struct history *history,
                          struct stretch first, struct stretch lap, bool ends_in_update) {
    const struct entry *anchor = history_at(history, lap.to - 1);
    uint64_t limit = lap.to - 1;
    if (ends_in_update || anchor->traits & TRAIT_SAMPLING)
        for (limit = lap.from; limit < lap.to - 1; limit++)
            if (starts_step(history_at(history, limit), anchor->thread))
                break;
    struct stretch cuts = best_cuts(scratch, history, first, lap, limit);
    for (uint64_t cut = cuts.from; cut <= cuts.to; cut++)
        if (is_after_wait(history, cut))
            return cut;
    // Where the anchor opens a step of generation, the wait before the lap is the one at its end.
    bool wraps = cuts.from == lap.from && entry_is_launch(anchor) &&
                 history_traits(history, lap) & TRAIT_SAMPLING;
    uint64_t cut = ends_in_update ? 0 : wait_before(history, lap, wraps ? lap.to : cuts.from);
    if (cut)
        return cut;
    for (cut = cuts.from; cut <= cuts.to; cut++)
        if (starts_step(history_at(history, cut), anchor->thread) &&
            history_at(history, cut)->kind == EVENT_COPY_TO_DEVICE)
            return cut;
    return cuts.from;
}
