#include "trace/common/phases_marks.h"

#include <string.h>

enum { LEAST_MOVED = 4096 };

static enum gauge gauge_of(const struct mark *mark) {
    switch (mark->kind) {
    case EVENT_TENSORS:
        return GAUGE_ALLOCATED;
    case MARK_RESERVED:
        return GAUGE_RESERVED;
    case EVENT_HOST_TENSORS:
        return GAUGE_HOST;
    case EVENT_MEMORY:
        return GAUGE_LIVE;
    default:
        return GAUGE_CALLS;
    }
}

void levels_apply(struct levels *levels, const struct mark *mark) {
    if (mark->kind == MARK_LOSS) {
        levels->stale |= mark->traits;
        levels->lost_until_ns = mark->amount;
        return;
    }
    enum gauge gauge = gauge_of(mark);
    levels->bytes[gauge] = mark->amount;
    levels->seen |= 1U << gauge;
    if (mark->time_ns > levels->lost_until_ns)
        levels->stale &= ~(1U << gauge);
}

size_t marks_after(const struct marks *marks, uint64_t time_ns) {
    size_t low = marks->first, high = marks->end;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (marks->items[middle].time_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

enum gauge marks_drop_first(struct marks *marks) {
    const struct mark *mark = &marks->items[marks->first++];
    levels_apply(&marks->earlier, mark);
    marks->dropped_ns = mark->time_ns;
    return gauge_of(mark);
}

void marks_drop_to(struct marks *marks, size_t place) {
    while (marks->first < place)
        marks_drop_first(marks);
}

static void move_to_front(struct marks *marks) {
    marks->end -= marks->first;
    memmove(marks->items, marks->items + marks->first, marks->end * sizeof *marks->items);
    marks->first = 0;
}

// What a pass of a model is made of. No edge of a phase lies amid such marks.
static bool is_plain(const struct mark *mark, uint32_t thread) {
    if (mark->kind == EVENT_TENSORS || mark->kind == EVENT_HOST_TENSORS)
        return true;
    return (mark_is_launch(mark) || mark->kind == EVENT_COPY || mark->kind == EVENT_MEMSET) &&
           mark->thread == thread && !(mark->traits & TRAIT_UPDATE);
}

// The last launch but one of the plain run that starts with the launch at `from`.
static size_t end_of_inside(const struct mark *items, size_t from, size_t limit) {
    size_t last = from, before_last = from;
    for (size_t at = from + 1; at < limit && is_plain(&items[at], items[from].thread); at++) {
        if (mark_is_launch(&items[at])) {
            before_last = last;
            last = at;
        }
    }
    return before_last;
}

// Of the marks in [from, to), moves the highest level and the last ones to `kept` and on.
static size_t keep_levels(struct mark *items, size_t from, size_t to, size_t kept) {
    size_t highest = to, last = to, last_host = to;
    for (size_t at = from; at < to; at++) {
        if (items[at].kind == EVENT_HOST_TENSORS)
            last_host = at;
        if (items[at].kind != EVENT_TENSORS)
            continue;
        if (highest == to || items[at].amount > items[highest].amount)
            highest = at;
        last = at;
    }
    for (size_t at = from; at <= to; at++) {
        items[at].thinned = true;
        if (at < to && (at == highest || at == last || at == last_host))
            items[kept++] = items[at];
    }
    return kept;
}

// So a step can be split that has far more events than there is room for.
static void thin_out(struct marks *marks, size_t limit) {
    struct mark *items = marks->items;
    size_t kept = marks->first;
    for (size_t at = marks->first; at < limit;) {
        bool starts_run = mark_is_launch(&items[at]) && items[at].traits & TRAIT_MODEL;
        size_t end = starts_run ? end_of_inside(items, at, limit) : at;
        items[kept++] = items[at++];
        if (end > at) {
            kept = keep_levels(items, at, end, kept);
            at = end;
        }
    }
    memmove(items + kept, items + limit, (marks->end - limit) * sizeof *items);
    marks->end -= limit - kept;
}

static void make_room(struct marks *marks) {
    enum { MOST_KEPT = MARKS_LIMIT / 4 * 3 };
    if (marks->end - marks->first > MOST_KEPT)
        thin_out(marks, MARKS_LIMIT / 2);
    if (marks->end - marks->first > MOST_KEPT)
        marks_drop_to(marks, marks->end - MOST_KEPT);
    move_to_front(marks);
}

// Moving back early keeps a job of short steps to a few pages, which stay in the cache.
void marks_add(struct marks *marks, struct mark mark) {
    if (marks->end == MARKS_LIMIT)
        make_room(marks);
    else if (marks->first >= LEAST_MOVED && marks->first >= marks->end / 2)
        move_to_front(marks);
    marks->items[marks->end++] = mark;
}
