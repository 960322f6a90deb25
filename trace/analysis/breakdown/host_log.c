#include "trace/analysis/breakdown/host_log.h"

#include "trace/analysis/words.h"

#include <string.h>

enum { SIZE_LIMIT = 1 << 22 };

static size_t index_of(struct host_log *log, uint32_t thread) {
    size_t index = idmap_add(&log->thread_ids, thread);
    if (index == log->threads.count)
        *LIST_ADD(log->threads) = (struct host_thread){0};
    return index;
}

static struct host_thread *thread_of(struct host_log *log, uint32_t thread) {
    size_t index = index_of(log, thread);
    return &log->threads.items[index];
}

// A call's end is written down with its start, so the last entry may lie ahead.
static void write_down(struct host_log *log, pair_list *list, uint64_t time_ns, uint64_t value) {
    size_t last = list->count - 1;
    if (list->count && log->size >= SIZE_LIMIT) {
        list->items[last].value = 0;
    } else if (list->count &&
               (list->items[last].key >= time_ns || list->items[last].value == value)) {
        list->items[last].value = value;
    } else {
        *LIST_ADD(*list) = (struct pair){time_ns, value};
        log->size++;
    }
}

// The operators that an operator calls say little that its own name does not.
static uint32_t word_of(const struct paths *paths, uint32_t path) {
    const struct path *list = paths->list.items;
    while (list[list[path].parent].op)
        path = list[path].parent;
    return list[path].word;
}

void host_log_scope(struct host_log *log, const struct visit *visit) {
    if (visit->kind == VISIT_TURN) {
        struct text phase = text_of(words_phase(visit->moment.phase));
        write_down(log, &log->phases, visit->time_ns, paths_word(log->paths, phase));
        return;
    }
    const struct path *path = &log->paths->list.items[visit->path];
    if (path->kind == PATH_ASYNC)
        return;
    struct host_thread *thread = thread_of(log, visit->thread);
    thread->scope = word_of(log->paths, visit->kind == VISIT_ENTER ? visit->path : path->parent);
    write_down(log, &thread->doings, visit->time_ns, (uint64_t)thread->scope * 2);
}

void host_log_call(struct host_log *log, const struct record_call *call, uint32_t word) {
    struct host_thread *thread = thread_of(log, call->thread);
    pair_list *doings = &thread->doings;
    if (doings->count && doings->items[doings->count - 1].key > call->start_ns)
        return;
    write_down(log, doings, call->start_ns, (uint64_t)word * 2 + 1);
    write_down(log, doings, call->start_ns + call->duration_ns, (uint64_t)thread->scope * 2);
}

void host_log_launch(struct host_log *log, const struct launch *launch) {
    write_down(log, &log->owners, lesser(log->returned_ns, launch->start_ns),
               index_of(log, launch->thread));
    log->returned_ns = capped_sum(launch->start_ns, launch->duration_ns);
}

void host_log_block(struct host_log *log, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    pair_list *blocks = &thread_of(log, thread)->blocks;
    if (log->size >= SIZE_LIMIT || (blocks->count && blocks->items[blocks->count - 1].key > end_ns))
        return;
    *LIST_ADD(*blocks) = (struct pair){end_ns, start_ns};
    log->size++;
}

// How many entries are of this time or earlier.
static size_t count_by(const pair_list *list, uint64_t time_ns) {
    return pairs_search(list, capped_sum(time_ns, 1));
}

// The value that holds at a time, or 0; `until_ns` is brought forward to its end.
static uint64_t value_at(const pair_list *list, uint64_t time_ns, uint64_t *until_ns) {
    size_t count = count_by(list, time_ns);
    if (count < list->count)
        *until_ns = lesser(*until_ns, list->items[count].key);
    return count ? list->items[count - 1].value : 0;
}

struct host_doing host_log_at(const struct host_log *log, uint64_t time_ns) {
    uint64_t until_ns = FOREVER, owner = value_at(&log->owners, time_ns, &until_ns), value = 0;
    if (owner < log->threads.count)
        value = value_at(&log->threads.items[owner].doings, time_ns, &until_ns);
    if (!value)
        value = 2 * value_at(&log->phases, time_ns, &until_ns);
    return (struct host_doing){until_ns, (uint32_t)(value / 2), value % 2};
}

struct pair host_log_last_block(const struct host_log *log, uint64_t from_ns, uint64_t to_ns) {
    for (size_t at = pairs_search(&log->owners, to_ns); at-- > 0 && to_ns > from_ns;) {
        struct pair owner = log->owners.items[at];
        const pair_list *blocks = &log->threads.items[owner.value].blocks;
        size_t count = count_by(blocks, to_ns);
        if (count && blocks->items[count - 1].key > greater(from_ns, owner.key))
            return (struct pair){blocks->items[count - 1].value, blocks->items[count - 1].key};
        to_ns = owner.key;
    }
    return (struct pair){0};
}

static void forget(struct host_log *log, pair_list *list, uint64_t before_ns) {
    size_t gone = floored_difference(count_by(list, before_ns), 1);
    if (!gone)
        return;
    list->count -= gone;
    log->size -= gone;
    memmove(list->items, list->items + gone, list->count * sizeof *list->items);
}

void host_log_forget(struct host_log *log, uint64_t before_ns) {
    forget(log, &log->owners, before_ns);
    forget(log, &log->phases, before_ns);
    for (size_t i = 0; i < log->threads.count; i++) {
        forget(log, &log->threads.items[i].doings, before_ns);
        forget(log, &log->threads.items[i].blocks, before_ns);
    }
}

void host_log_free(struct host_log *log) {
    for (size_t i = 0; i < log->threads.count; i++) {
        free(log->threads.items[i].doings.items);
        free(log->threads.items[i].blocks.items);
    }
    free(log->threads.items);
    free(log->owners.items);
    free(log->phases.items);
    idmap_free(&log->thread_ids);
}
