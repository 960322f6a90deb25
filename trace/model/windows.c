#include "trace/model/windows.h"

#include "trace/common/settings.h"

static int by_number_and_start(const void *left, const void *right) {
    const struct piece *a = left, *b = right;
    return a->number != b->number ? order_of(a->number, b->number)
                                  : order_of(a->start_ns, b->start_ns);
}

static void merge(struct piece *into, const struct piece *from) {
    into->end_ns = greater(into->end_ns, from->end_ns);
    into->steps_wanted = greater(into->steps_wanted, from->steps_wanted);
    into->steps_got = greater(into->steps_got, from->steps_got);
    into->label = into->label ? into->label : from->label;
    into->stage = into->stage ? into->stage : from->stage;
    into->flags |= from->flags;
    into->record |= from->record;
    into->closed |= from->closed;
    into->requested |= from->requested;
    into->request = into->request ? into->request : from->request;
}

static void drop_repeats(struct windows *windows) {
    LIST_SORT(windows->pieces, by_number_and_start);
    struct piece *pieces = windows->pieces.items;
    size_t kept = 0;
    for (size_t i = 0; i < windows->pieces.count; i++) {
        if (kept && by_number_and_start(&pieces[kept - 1], &pieces[i]) == 0)
            merge(&pieces[kept - 1], &pieces[i]);
        else
            pieces[kept++] = pieces[i];
    }
    windows->pieces.count = windows->distinct_pieces = kept;
}

void windows_add(struct windows *windows, const struct record_window *record) {
    if (windows->pieces.count > 2 * windows->distinct_pieces + 4096)
        drop_repeats(windows);
    size_t label = record->label.size ? dictionary_add(&windows->labels, record->label) + 1 : 0;
    *LIST_ADD(windows->pieces) = (struct piece){
        .start_ns = record->start_ns,
        .end_ns = greater(record->end_ns, record->start_ns),
        .steps_wanted = record->steps_wanted < INT64_MAX ? record->steps_wanted : 0,
        .steps_got = record->steps_got,
        .number = record->number,
        .label = (uint32_t)label,
        .cause = record->cause,
        .flags = record->flags,
        .stage = record->stage,
        .record = record->record,
        .closed = record->end_ns != 0,
        .requested = record->request != 0,
        .request = record->request,
    };
}

void windows_add_gap(struct windows *windows, const struct record_gap *record) {
    *LIST_ADD(windows->gaps) = (struct pair){record->start_ns, record->end_ns};
}

static void finish_gaps(pair_list *gaps) {
    pairs_sort_once(gaps);
    size_t kept = 0;
    for (size_t i = 0; i < gaps->count; i++) {
        struct pair gap = gaps->items[i];
        if (kept && gaps->items[kept - 1].key == gap.key)
            gap.value = greater(gap.value, gaps->items[--kept].value);
        gaps->items[kept++] = gap;
    }
    gaps->count = kept;
    for (size_t i = 0; i < kept; i++)
        if (!gaps->items[i].value)
            gaps->items[i].value = i + 1 < kept ? gaps->items[i + 1].key : FOREVER;
    times_tidy(gaps);
}

void windows_finish(struct windows *windows, unsigned record) {
    drop_repeats(windows);
    for (size_t i = 0; i < windows->pieces.count; i++) {
        struct piece *piece = &windows->pieces.items[i];
        bool followed = i + 1 < windows->pieces.count && piece[1].number == piece->number;
        piece->end_ns =
            lesser(piece->closed ? piece->end_ns : FOREVER, followed ? piece[1].start_ns : FOREVER);
        piece->record = piece->record ? piece->record : (uint8_t)record;
        piece->flags |= piece->record & RECORDS_GPU ? 0 : WINDOW_NO_GPU;
        struct pair times_ns = {piece->start_ns, piece->end_ns};
        *LIST_ADD(windows->times) = times_ns;
        if (!(piece->flags & WINDOW_NO_GPU))
            *LIST_ADD(windows->gpu_times) = times_ns;
    }
    times_tidy(&windows->times);
    times_tidy(&windows->gpu_times);
    finish_gaps(&windows->gaps);
}

void windows_free(struct windows *windows) {
    dictionary_free(&windows->labels);
    free(windows->pieces.items);
    free(windows->times.items);
    free(windows->gpu_times.items);
    free(windows->gaps.items);
}

bool windows_next(const struct windows *windows, struct window *window) {
    const struct piece *pieces = windows->pieces.items;
    size_t at = window->pieces ? (size_t)(window->pieces - pieces) + window->count : 0;
    if (at == windows->pieces.count)
        return false;
    *window = (struct window){.whole = pieces[at], .pieces = &pieces[at]};
    for (; at < windows->pieces.count && pieces[at].number == window->whole.number; at++) {
        merge(&window->whole, &pieces[at]);
        window->whole.closed = pieces[at].closed;
        window->count++;
    }
    return true;
}

struct text windows_label(const struct windows *windows, const struct piece *piece) {
    return piece->label ? windows->labels.texts.items[piece->label - 1] : text_of(NULL);
}

void times_tidy(pair_list *times) {
    pairs_sort_once(times);
    struct pair *items = times->items;
    size_t kept = 0;
    for (size_t i = 0; i < times->count; i++) {
        if (kept && items[i].key < items[kept - 1].value)
            items[kept - 1].value = greater(items[kept - 1].value, items[i].value);
        else if (items[i].key < items[i].value)
            items[kept++] = items[i];
    }
    times->count = kept;
}

size_t times_after(const pair_list *times, uint64_t time_ns) {
    size_t at = pairs_search(times, time_ns);
    return at && times->items[at - 1].value > time_ns ? at - 1 : at;
}

bool times_meet(const pair_list *times, uint64_t from_ns, uint64_t to_ns) {
    size_t at = times_after(times, from_ns);
    return at < times->count && times->items[at].key < to_ns;
}

bool times_cover(const pair_list *times, uint64_t from_ns, uint64_t to_ns) {
    size_t at = times_after(times, from_ns);
    return at < times->count && times->items[at].key <= from_ns && to_ns <= times->items[at].value;
}
