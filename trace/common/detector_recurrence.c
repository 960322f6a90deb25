#include "trace/common/detector_recurrence.h"

enum {
    FIRST_SEARCH_ENTRIES = 16,
    FULL_ENTRIES = HISTORY_ENTRIES * 3 / 4,
    RARE_SEARCH_ENTRIES = HISTORY_ENTRIES * 4,
    FREE_SURVEYED = HISTORY_ENTRIES * 8, // past that, searches get a share of the stream
    LOST_LAPS = 16, // after so many laps' worth of entries with no anchor, the search resumes
    FEW = 4,
    ANCHOR_REACH = 256,
    STALE_ENTRIES = 1024,
};
#define WHOLE_QUIET_NS MILLISECONDS(100)
#define BROKEN_QUIET_NS MILLISECONDS(5000)
#define IDLE_SERVER_NS MILLISECONDS(5000)

static void plan_search(struct recurrence *recurrence, const struct steps *steps) {
    uint64_t end = steps->history.end, size = end - steps->done;
    uint64_t next = size + size / 2 + FIRST_SEARCH_ENTRIES;
    if (size >= FULL_ENTRIES)
        next = size + (size < RARE_SEARCH_ENTRIES ? size : RARE_SEARCH_ENTRIES);
    else if (next > FULL_ENTRIES)
        next = FULL_ENTRIES;
    recurrence->search_place = steps->done + next;
    recurrence->search_ns = 0;
    recurrence->searched = end;
}

bool recurrence_is_due(const struct recurrence *recurrence, const struct steps *steps,
                       enum urgency urgency, uint64_t now_ns) {
    uint64_t end = steps->history.end, size = end - steps->done;
    if (urgency != URGENCY_END && recurrence->surveyed > FREE_SURVEYED + end / 4)
        return false;
    if (urgency == URGENCY_NONE)
        return end >= recurrence->search_place ||
               (recurrence->search_ns && now_ns >= recurrence->search_ns &&
                end - recurrence->searched > size / 16);
    if (recurrence->token && size < LOST_LAPS * recurrence->outline.launches)
        return false;
    size = size < HISTORY_ENTRIES ? size : HISTORY_ENTRIES;
    return urgency == URGENCY_END || end - recurrence->idled > size / 2;
}

// The most telling kind of work that the job does decides what a step must hold, so that evaluation
// passes and the small loops between steps are no steps.
static unsigned choose_substance(const struct history *history, struct stretch stretch) {
    uint64_t programs = 0, backwards = 0, models = 0, late_models = 0;
    uint64_t middle = stretch.from + (stretch.to - stretch.from) / 2;
    for (uint64_t at = stretch.from; at < stretch.to; at++) {
        unsigned traits = history_at(history, at)->traits;
        programs += traits & TRAIT_PROGRAM && traits & TRAIT_UPDATE;
        backwards += (traits & TRAIT_BACKWARD) != 0;
        models += (traits & (TRAIT_MODEL | TRAIT_REPLAY)) == TRAIT_MODEL;
        late_models += traits & TRAIT_MODEL && at >= middle;
    }
    if (programs >= FEW)
        return TRAIT_UPDATE;
    if (backwards >= FEW)
        return TRAIT_BACKWARD | TRAIT_REPLAY;
    return models >= FEW && (late_models || models * 50 >= stretch.to - stretch.from) ? TRAIT_MODEL
                                                                                      : 0;
}

static uint32_t count_token(const struct history *history, struct stretch lap, uint32_t value) {
    uint32_t count = 0;
    for (uint64_t at = lap.from; at < lap.to; at++)
        count += entry_is_token(history_at(history, at), value);
    return count;
}

struct anchor {
    uint32_t token;
    uint64_t place, merit;
};

// The nearer the anchor is to a step's end, the less a step that differs can mislead. It has to be
// in as many steps as the cycle's own token, and in no more: a warm-up pass samples nothing.
static struct anchor choose_anchor(struct survey *survey, const struct history *history,
                                   const struct cycle *cycle, struct stretch step, uint64_t own) {
    survey_take(survey, history, (struct stretch){survey->stretch.from, step.to},
                survey->substance);
    const struct token *leader = survey_token(survey, cycle->token, false);
    struct anchor best = {cycle->token, own, 0};
    uint64_t work = step.from;
    while (work < step.to && !entry_has_substance(history_at(history, work), survey->substance))
        work++;
    uint32_t steps = leader ? leader->fired + (own < work) : 0;
    for (uint64_t at = step.to; at-- > work && step.to - at <= ANCHOR_REACH;) {
        const struct entry *entry = history_at(history, at);
        for (int is_pair = 0; entry->pair && is_pair < 2; is_pair++) {
            const struct token *token =
                survey_token(survey, is_pair ? entry->pair : entry->symbol, false);
            if (!token || token->fired > steps || token->fired + 2 < steps ||
                count_token(history, step, token->value) != 1)
                continue;
            bool samples = !is_pair && entry->traits & TRAIT_SAMPLING;
            uint64_t merit = (uint64_t)samples << 40 | (uint64_t)token->fired << 1 | !is_pair;
            if (merit > best.merit && (samples || token->fired == steps))
                best = (struct anchor){token->value, at, merit};
        }
    }
    return best;
}

// Generation ends a step by reading whether to stop, with kernels that also open a request. `own`
// is the place of the cycle's token in the step.
static void move_to_reads(const struct history *history, const struct cycle *cycle, uint64_t oldest,
                          struct stretch *step, uint64_t *own) {
    const struct stretch *laps = cycle->laps;
    uint64_t from = outline_wait_after(history, step->from);
    uint64_t to = outline_wait_after(history, step->to), size = laps[0].to - laps[0].from;
    if (!from || from > step->to)
        return;
    bool passes_token = from >= laps[0].to;
    if (to && passes_token == (to >= laps[1].to)) {
        *step = (struct stretch){from, to};
        *own = laps[passes_token].to - 1;
    } else if (!to && step->from > oldest + size &&
               outline_wait_after(history, step->from - size) == from - size) {
        // The last read is yet to come, so the step before serves.
        *step = (struct stretch){from - size, from};
        *own = laps[passes_token].to - 1 - size;
    }
}

// A step is the end of one lap and the start of the next.
static void adopt(struct recurrence *recurrence, struct steps *steps, struct survey *survey,
                  const struct cycle *cycle) {
    const struct history *history = &steps->history;
    struct stretch all = survey->stretch, lap = cycle->laps[0];
    struct stretch first = {all.from, all.from == steps->done ? cycle->first + 1 : all.from};
    struct stretch step = {outline_find_cut(survey, history, first, lap, false),
                           outline_find_cut(survey, history, first, cycle->laps[1], false)};
    uint64_t own = lap.to - 1;
    if (history_traits(history, lap) & TRAIT_SAMPLING)
        move_to_reads(history, cycle, all.from, &step, &own);
    struct anchor anchor = choose_anchor(survey, history, cycle, step, own);
    outline_learn(&recurrence->outline, history, (struct stretch){anchor.place + 1, step.to},
                  (struct stretch){step.from, anchor.place + 1});
    recurrence->token = anchor.token;
    recurrence->substance = survey->substance;
    // An anchor may come before the substance of its step.
    recurrence->worked = !anchor.merit;
    recurrence->followed = anchor.merit ? all.from : cycle->first;
    recurrence->first = true;
}

static void end_step(struct recurrence *recurrence, struct steps *steps, uint64_t end) {
    const struct history *history = &steps->history;
    const struct outline *outline = &recurrence->outline;
    struct stretch region = steps_pending(steps, recurrence->anchor);
    uint64_t start = region.from;
    if (recurrence->first) {
        steps_start_at(steps,
                       outline_find_first_start(outline, history, region, recurrence->substance));
    } else if (recurrence->substance & (TRAIT_UPDATE | TRAIT_BACKWARD)) {
        start = outline_find_start(outline, history, region);
        unsigned before = history_traits(history, (struct stretch){region.from, start});
        if (start < region.to && before & TRAIT_MODEL &&
            !(before & (TRAIT_UPDATE | TRAIT_BACKWARD)))
            steps_start_at(steps, start);
    } else {
        // A server's wait for a request is in no step, unlike a loop's wait for its data.
        while (start + 1 < region.to && !entry_is_work(history_at(history, start)))
            start++;
        uint64_t wait_ns = history_at(history, start)->time_ns - steps->open.step.start_ns;
        bool serves = steps->stages.staged || steps->stages.marked || steps->told;
        if (wait_ns >= (serves ? WHOLE_QUIET_NS : IDLE_SERVER_NS))
            steps_start_at(steps, start);
    }
    steps_end_at(steps, end, outline->traits & TRAIT_REPLAY ? SOURCE_GRAPH : SOURCE_RECURRENCE);
    recurrence->anchor = 0;
    recurrence->first = false;
    recurrence->search_place = end + LOST_LAPS * (outline->launches + FIRST_SEARCH_ENTRIES);
    recurrence->search_ns = 0;
}

static struct ending find_end(const struct recurrence *recurrence, const struct steps *steps,
                              uint64_t limit) {
    bool reports = !(recurrence->outline.traits & TRAIT_WAIT);
    return outline_find_end(&recurrence->outline, &steps->history,
                            (struct stretch){recurrence->anchor, limit}, reports);
}

void recurrence_follow(struct recurrence *recurrence, struct steps *steps, uint64_t quiet_ns) {
    const struct history *history = &steps->history;
    for (uint64_t at = recurrence->followed; at < history->end; at++) {
        const struct entry *entry = history_at(history, at);
        recurrence->worked |= entry_has_substance(entry, recurrence->substance);
        if (entry->traits & TRAIT_SETUP && recurrence->first && !recurrence->anchor)
            recurrence->worked = false;
        if (!recurrence->worked || !entry_is_token(entry, recurrence->token))
            continue;
        if (recurrence->anchor)
            end_step(recurrence, steps, find_end(recurrence, steps, at).to);
        recurrence->anchor = at + 1;
        recurrence->worked = false;
    }
    recurrence->followed = history->end;
    if (!recurrence->anchor)
        return;
    bool stale =
        history->end - recurrence->anchor >= STALE_ENTRIES + 2 * recurrence->outline.tail_size;
    if (!stale && quiet_ns < WHOLE_QUIET_NS)
        return;
    struct ending ending = find_end(recurrence, steps, history->end);
    if (stale || ending.whole || quiet_ns >= BROKEN_QUIET_NS)
        end_step(recurrence, steps, ending.to);
}

bool recurrence_search(struct recurrence *recurrence, struct steps *steps, struct survey *survey,
                       enum urgency urgency, bool graphs_only) {
    const struct history *history = &steps->history;
    if (recurrence->anchor)
        end_step(recurrence, steps, find_end(recurrence, steps, history->end).to);
    struct stretch stretch = steps_pending(steps, history->end);
    if (urgency == URGENCY_IDLE)
        recurrence->idled = history->end;
    if (urgency < URGENCY_FULL && stretch.to - stretch.from >= FULL_ENTRIES)
        urgency = URGENCY_FULL;
    // What follows a cycle has to be of no lesser kind: else it is evaluation, or tidying up.
    unsigned substance = graphs_only             ? TRAIT_REPLAY
                         : recurrence->substance ? recurrence->substance
                                                 : choose_substance(history, stretch);
    survey_take(survey, history, stretch, substance);
    recurrence->surveyed += stretch.to - stretch.from;
    struct cycle cycle;
    uint64_t ripe_ns = 0;
    bool found = cycle_find(survey, history, urgency, &cycle, &ripe_ns);
    plan_search(recurrence, steps);
    if (ripe_ns && history->end)
        recurrence->search_ns = history_at(history, history->end - 1)->time_ns + ripe_ns;
    if (found)
        adopt(recurrence, steps, survey, &cycle);
    return found;
}

void recurrence_drop(struct recurrence *recurrence, const struct history *history) {
    recurrence->token = 0;
    recurrence->anchor = 0;
    recurrence->search_place = history->end + FIRST_SEARCH_ENTRIES;
    recurrence->search_ns = 0;
}
