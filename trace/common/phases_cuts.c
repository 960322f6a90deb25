// Backward passes are found first. What lies between two holds an update, a forward pass or both,
// in that order. Whatever fits no such picture leaves the whole step unknown.
#include "trace/common/phases_cuts.h"

// A host that makes no call for this long is not just going from one operator to the next.
#define PAUSE_NS UINT64_C(1000000)

struct cutter {
    struct cuts *cuts;
    const struct mark *marks;
    size_t count;
    struct phase_stretch step;
    uint32_t trainer; // the thread that runs the loop
    uint32_t unnamed; // one that runs the backward pass without being known to, or 0
    unsigned told;    // a bit for each phase that the framework told of
    bool has_pass, failed;
};

// The marks from `from` up to, but not with, `to`.
struct part {
    size_t from, to;
};

typedef bool mark_test(const struct cutter *cutter, const struct mark *mark);

static bool is_backward(const struct cutter *cutter, const struct mark *mark) {
    return mark->by_autograd || mark_is_told(mark, STEP_PHASE_BACKWARD) ||
           (cutter->unnamed && mark->thread == cutter->unnamed);
}

// Autograd's threads also free tensors when there is no pass.
static bool shows_backward(const struct cutter *cutter, const struct mark *mark) {
    return (mark_is_work(mark) || mark->kind == EVENT_PHASE) && is_backward(cutter, mark);
}

static bool is_own(const struct cutter *cutter, const struct mark *mark) {
    return mark->thread == cutter->trainer && !is_backward(cutter, mark);
}

static bool is_launch(const struct cutter *cutter, const struct mark *mark) {
    return mark_is_launch(mark) && is_own(cutter, mark);
}

static bool is_call(const struct cutter *cutter, const struct mark *mark) {
    return mark_is_call(mark) && is_own(cutter, mark);
}

static bool is_update(const struct cutter *cutter, const struct mark *mark) {
    return is_launch(cutter, mark) && mark->traits & TRAIT_UPDATE;
}

static bool is_model(const struct cutter *cutter, const struct mark *mark) {
    return is_launch(cutter, mark) && mark->traits & TRAIT_MODEL;
}

static bool names_backward(const struct cutter *cutter, const struct mark *mark) {
    return is_launch(cutter, mark) && mark->traits & TRAIT_BACKWARD;
}

static bool is_upload(const struct cutter *cutter, const struct mark *mark) {
    return mark->kind == EVENT_COPY_TO_DEVICE && is_own(cutter, mark);
}

static bool is_wait(const struct cutter *cutter, const struct mark *mark) {
    return is_upload(cutter, mark) ||
           ((mark->kind == EVENT_SYNC || mark->kind == EVENT_COPY_TO_HOST) && is_own(cutter, mark));
}

static bool is_in_module(const struct cutter *cutter, const struct mark *mark) {
    return is_launch(cutter, mark) && mark_is_told(mark, STEP_PHASE_FORWARD);
}

static bool shows_forward(const struct cutter *cutter, const struct mark *mark) {
    return is_in_module(cutter, mark) || (is_launch(cutter, mark) && !(mark->traits & TRAIT_LIGHT));
}

static bool ends_backward(const struct cutter *cutter, const struct mark *mark) {
    return (mark_is_launch(mark) || mark->kind == EVENT_PHASE) && is_own(cutter, mark);
}

static bool is_module_edge(const struct cutter *cutter, const struct mark *mark) {
    return mark->kind == EVENT_PHASE && mark->traits == STEP_PHASE_FORWARD && is_own(cutter, mark);
}

// These two give `to` if no mark passes.
static inline size_t first_of(const struct cutter *cutter, size_t from, size_t to,
                              mark_test *test) {
    while (from < to && !test(cutter, &cutter->marks[from]))
        from++;
    return from;
}

static inline size_t last_of(const struct cutter *cutter, size_t from, size_t to, mark_test *test) {
    for (size_t at = to; at > from; at--)
        if (test(cutter, &cutter->marks[at - 1]))
            return at - 1;
    return to;
}

static uint64_t start_ns_of(const struct mark *mark) {
    uint64_t span_ns = mark_is_call(mark) ? mark->amount : 0;
    return mark->time_ns > span_ns ? mark->time_ns - span_ns : 0;
}

static bool pauses(const struct mark *before, const struct mark *after) {
    return start_ns_of(after) >= before->time_ns + PAUSE_NS;
}

static void cut(struct cutter *cutter, size_t place, uint64_t time_ns, enum step_phase phase) {
    struct cuts *cuts = cutter->cuts;
    if (cuts->count == CUTS_LIMIT || (place < cutter->count && cutter->marks[place].thinned)) {
        cutter->failed = true;
        return;
    }
    if (cuts->count && time_ns <= cuts->stretches[cuts->count - 1].start_ns) {
        time_ns = cuts->stretches[cuts->count - 1].start_ns;
        cuts->count -= cuts->places[cuts->count - 1] == place;
    }
    if (cuts->count && cuts->stretches[cuts->count - 1].phase == phase)
        return;
    cuts->places[cuts->count] = (uint32_t)place;
    cuts->stretches[cuts->count++] = (struct phase_stretch){time_ns, cutter->step.end_ns, phase};
}

// As soon as the mark before `place` is over.
static void cut_after(struct cutter *cutter, size_t place, enum step_phase phase) {
    uint64_t time_ns = place ? cutter->marks[place - 1].time_ns + 1 : cutter->step.start_ns;
    cut(cutter, place, time_ns < cutter->step.end_ns ? time_ns : cutter->step.end_ns, phase);
}

// An operator allocates before it launches, and frees afterwards. These two take in those marks.
static size_t lead_of(const struct cutter *cutter, size_t from, size_t place) {
    const struct mark *marks = cutter->marks;
    size_t lead = place;
    for (size_t at = place; at-- > from && !pauses(&marks[at], &marks[lead]);) {
        if (marks[at].thread != marks[place].thread || marks[at].kind == EVENT_HOST_TENSORS)
            continue;
        if (!marks[at].rises)
            break;
        lead = at;
    }
    return lead;
}

static size_t trail_of(const struct cutter *cutter, size_t place, size_t to) {
    const struct mark *marks = cutter->marks;
    while (++place < to && marks[place].kind == EVENT_TENSORS && !marks[place].rises &&
           !pauses(&marks[place - 1], &marks[place]))
        continue;
    return place;
}

// When the first of some marks began. A call may have begun before marks that precede it.
static uint64_t opening_ns(const struct cutter *cutter, size_t first, size_t last) {
    uint64_t first_ns = start_ns_of(&cutter->marks[first]);
    uint64_t last_ns = start_ns_of(&cutter->marks[last]);
    return first_ns < last_ns ? first_ns : last_ns;
}

static void cut_before(struct cutter *cutter, size_t from, size_t place, enum step_phase phase) {
    size_t lead = lead_of(cutter, from, place);
    cut(cutter, lead, opening_ns(cutter, lead, place), phase);
}

// A step of the optimizer that is still open when a backward pass begins is running its closure.
static size_t cut_told_update(struct cutter *cutter, struct part part) {
    const struct mark *marks = cutter->marks;
    size_t done = part.from;
    for (size_t at = part.from; at < part.to; at++) {
        size_t first = at;
        while (at < part.to && mark_is_told(&marks[at], STEP_PHASE_OPTIMIZER))
            at++;
        if (at == first)
            continue;
        bool ends = marks[at - 1].kind == EVENT_PHASE && !marks[at - 1].amount &&
                    marks[at - 1].traits == STEP_PHASE_OPTIMIZER;
        if (!ends && at < cutter->count)
            continue;
        if (marks[first].kind == EVENT_PHASE && marks[first].amount)
            cut(cutter, first, marks[first].time_ns, STEP_PHASE_OPTIMIZER);
        else
            cut_after(cutter, first, STEP_PHASE_OPTIMIZER);
        if (ends)
            cut_after(cutter, at, STEP_PHASE_REST);
        done = at;
    }
    return done;
}

// Clipping and the making of state go with the update, but a wait for the GPU does not. A model's
// kernels before it may be the optimizer's own, or an evaluation.
static size_t cut_update(struct cutter *cutter, struct part part) {
    if (cutter->told & 1U << STEP_PHASE_OPTIMIZER && part.from < part.to) {
        size_t done = cut_told_update(cutter, part);
        if (done > part.from)
            return done;
    }
    size_t first = first_of(cutter, part.from, part.to, is_update);
    if (first == part.to || mark_is_told(&cutter->marks[first], STEP_PHASE_FORWARD))
        return part.from;
    cutter->failed |= first_of(cutter, part.from, first, is_model) < first;
    size_t wait = last_of(cutter, part.from, first, is_wait);
    size_t from = wait < first ? wait + 1 : part.from;
    if (part.from)
        cut_after(cutter, from, STEP_PHASE_OPTIMIZER);
    else
        cut_before(cutter, from, first_of(cutter, from, first, is_launch), STEP_PHASE_OPTIMIZER);
    size_t end = trail_of(cutter, last_of(cutter, first, part.to, is_update), part.to);
    cut_after(cutter, end, STEP_PHASE_REST);
    return end;
}

// Small kernels from before the batch came, such as the zeroing of gradients, are left out.
static size_t first_forward_launch(const struct cutter *cutter, size_t from, size_t sure) {
    size_t first = first_of(cutter, from, sure, is_launch);
    if (first_of(cutter, from, first, is_upload) < first)
        return first;
    for (size_t before = first, at; before < sure; before = at) {
        at = first_of(cutter, before + 1, sure, is_call);
        if (is_upload(cutter, &cutter->marks[at]) ||
            pauses(&cutter->marks[before], &cutter->marks[at]))
            return first_of(cutter, at, sure, is_launch);
    }
    return first;
}

// Returns the first launch. Modules that launch nothing, as a data set's transforms, don't count.
static size_t open_forward(struct cutter *cutter, struct part part) {
    size_t sure = first_of(cutter, part.from, part.to, shows_forward);
    if (sure == part.to)
        sure = first_of(cutter, part.from, part.to, is_launch);
    size_t edge = last_of(cutter, part.from, sure, is_module_edge);
    if (edge < sure && cutter->marks[edge].amount) {
        cut(cutter, edge, cutter->marks[edge].time_ns, STEP_PHASE_FORWARD);
        return sure;
    }
    size_t first = first_forward_launch(cutter, part.from, sure);
    cut_before(cutter, part.from, first, STEP_PHASE_FORWARD);
    return first;
}

// Several batches may be run before one backward pass.
static void cut_waits_for_data(struct cutter *cutter, size_t first, size_t last) {
    for (size_t before = first, at; before < last; before = at) {
        at = first_of(cutter, before + 1, last, is_call);
        const struct mark *mark = &cutter->marks[at];
        if (!is_upload(cutter, mark) || !pauses(&cutter->marks[before], mark) ||
            mark_is_told(mark, STEP_PHASE_FORWARD))
            continue;
        cut_after(cutter, before + 1, STEP_PHASE_REST);
        size_t next = first_of(cutter, at, last, is_launch);
        cut_before(cutter, at, next, STEP_PHASE_FORWARD);
        at = next;
    }
}

// It goes on to the backward pass, so that the loss is in it, unless the host waits first.
static void cut_forward(struct cutter *cutter, struct part part) {
    size_t last = last_of(cutter, part.from, part.to, is_launch);
    if (last == part.to)
        return;
    cut_waits_for_data(cutter, open_forward(cutter, part), last);
    if (first_of(cutter, last, part.to, is_wait) < part.to)
        cut_after(cutter, trail_of(cutter, last, part.to), STEP_PHASE_REST);
}

// With no backward pass to follow, only the framework can say that launches are a forward pass.
// Unless it does, they might as well be an optimizer that is not known by name.
static void cut_tail(struct cutter *cutter, struct part part, bool updated) {
    size_t last = last_of(cutter, part.from, part.to, is_in_module);
    if (last < part.to) {
        cut_waits_for_data(cutter, open_forward(cutter, part), last);
        size_t edge = first_of(cutter, last, part.to, is_module_edge);
        if (edge < part.to)
            cut_after(cutter, edge + 1, STEP_PHASE_REST);
        cutter->has_pass = true;
    } else if (!(cutter->told & 1U << STEP_PHASE_OPTIMIZER)) {
        cutter->failed |=
            first_of(cutter, part.from, part.to, updated ? is_model : is_launch) < part.to;
    }
}

// The caller of a backward pass fills in its first gradient; that is returned, or else `first`.
static size_t seed_of(const struct cutter *cutter, size_t from, size_t first) {
    size_t last = last_of(cutter, from, first, is_call);
    bool seeds = last < first && cutter->marks[last].traits & TRAIT_FILLING &&
                 cutter->marks[first].kind != EVENT_PHASE;
    return seeds ? last : first;
}

static size_t end_of_backward(const struct cutter *cutter, size_t first) {
    size_t limit = first_of(cutter, first, cutter->count, ends_backward);
    size_t last = last_of(cutter, first, limit, shows_backward);
    return last_of(cutter, last, first_of(cutter, last, limit, is_own), is_backward) + 1;
}

// Threads that share out the work in another way than PyTorch's can look much like them.
static bool doubts_unnamed(const struct cutter *cutter) {
    size_t backward = first_of(cutter, 0, cutter->count, shows_backward);
    return first_of(cutter, 0, backward, is_model) == backward ||
           first_of(cutter, 0, cutter->count, names_backward) < cutter->count;
}

static void cut_all(struct cutter *cutter) {
    size_t from = 0, count = cutter->count;
    cut_after(cutter, 0, STEP_PHASE_REST);
    for (size_t first; (first = first_of(cutter, from, count, shows_backward)) < count;) {
        size_t seed = seed_of(cutter, from, first), lead = lead_of(cutter, from, seed);
        cut_forward(cutter, (struct part){cut_update(cutter, (struct part){from, lead}), lead});
        cut(cutter, lead, opening_ns(cutter, lead, seed), STEP_PHASE_BACKWARD);
        from = end_of_backward(cutter, first);
        cut_after(cutter, from, STEP_PHASE_REST);
        cutter->has_pass = true;
    }
    size_t done = cut_update(cutter, (struct part){from, count});
    cut_tail(cutter, (struct part){done, count}, done > from);
}

// How surely a mark's thread is the one that runs the loop.
static unsigned claim_of(const struct mark *mark) {
    if (mark->by_autograd)
        return 0;
    if (mark->kind == EVENT_PHASE && mark->traits == STEP_PHASE_OPTIMIZER)
        return 4;
    if (!mark_is_launch(mark) || mark_is_told(mark, STEP_PHASE_BACKWARD))
        return 0;
    return mark->traits & TRAIT_UPDATE ? 3 : mark->traits & TRAIT_MODEL ? 2 : 1;
}

// Where threads have no names, backward kernels off the optimizer's thread give autograd's away.
static void find_threads(struct cutter *cutter) {
    const struct mark *end = cutter->marks + cutter->count;
    unsigned best = 1;
    bool named = false;
    for (const struct mark *mark = cutter->marks; mark < end; mark++) {
        unsigned claim = claim_of(mark);
        if (claim >= best) {
            best = claim;
            cutter->trainer = mark->thread;
        }
        named |= mark->by_autograd;
        cutter->told |= mark->told;
    }
    for (const struct mark *mark = cutter->marks; !named && best >= 3 && mark < end; mark++)
        if (mark_is_launch(mark) && mark->traits & TRAIT_BACKWARD &&
            mark->thread != cutter->trainer)
            cutter->unnamed = mark->thread;
}

// A capture hides launches, and phases that overlap cannot be laid end to end.
static bool spoils(const struct cutter *cutter, const struct mark *mark) {
    if (!mark_is_launch(mark))
        return mark->kind == EVENT_CAPTURE;
    if (is_backward(cutter, mark))
        return mark->traits & TRAIT_UPDATE && mark->thread != cutter->trainer;
    return mark->thread != cutter->trainer && mark->traits & (TRAIT_MODEL | TRAIT_BACKWARD) &&
           !mark_is_told(mark, STEP_PHASE_FORWARD);
}

enum phase_source cuts_find(struct cuts *cuts, const struct mark *marks, size_t count,
                            struct phase_stretch step) {
    struct cutter cutter = {.cuts = cuts, .marks = marks, .count = count, .step = step};
    cuts->count = 0;
    find_threads(&cutter);
    if (first_of(&cutter, 0, count, spoils) == count &&
        !(cutter.unnamed && doubts_unnamed(&cutter)))
        cut_all(&cutter);
    if (cutter.failed || !cutter.has_pass) {
        cuts->count = 0;
        return PHASES_UNKNOWN;
    }
    cuts->count -= cuts->count > 1 && cuts->places[cuts->count - 1] == count &&
                   cuts->stretches[cuts->count - 1].start_ns == step.end_ns;
    for (size_t i = 1; i < cuts->count; i++)
        cuts->stretches[i - 1].end_ns = cuts->stretches[i].start_ns;
    return cutter.told ? PHASES_TOLD : PHASES_INFERRED;
}
