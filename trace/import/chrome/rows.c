#include "trace/import/chrome/rows.h"

#include "trace/import/phrase.h"

#include <string.h>

enum { FIRST_INVENTED_THREAD = 2000000000 };

// Keys of ids that are no plain numbers, and of parts that are numbered, start here.
#define OTHER_KEYS (UINT64_C(1) << 63)

static struct part *part_of(struct rows *rows, uint64_t key) {
    size_t index = idmap_add(&rows->part_keys, key);
    if (index == rows->parts.count) {
        struct part *part = heap_zeroed(1, sizeof *part);
        part->sink = import_sink(rows->import, key);
        // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
        *LIST_ADD(rows->parts) = part;
    }
    return rows->parts.items[index];
}

struct part *rows_numbered_part(struct rows *rows, uint32_t number) {
    return part_of(rows, OTHER_KEYS + number);
}

// Tools that merge ranks put a label before each pid: "[TP00-DP01] 7", or "rank3_7".
static struct part *labelled_part(struct rows *rows, struct text pid) {
    struct text rest = pid;
    struct maybe rank = {0};
    if (phrase_take(&rest, "[TP") || phrase_take(&rest, "[rank") || phrase_take(&rest, "rank") ||
        phrase_take(&rest, "Rank")) {
        (void)(phrase_take(&rest, " ") || phrase_take(&rest, "_") || phrase_take(&rest, "-"));
        rank = phrase_take_number(&rest);
    }
    if (!rank.known)
        return part_of(rows, 0);
    if (*pid.data == '[' && !phrase_take(&rest, "]")) {
        rest = phrase_after(rest, "]");
        rank.known = false;
    }
    struct text label = {pid.data, pid.size - rest.size};
    struct part *part = part_of(rows, dictionary_add(&rows->labels, label) + 1);
    part->rank = rank;
    if (!rank.known)
        sink_meta(part->sink, "command", label);
    return part;
}

static uint64_t key_of(struct rows *rows, struct text id) {
    struct decimal number = decimal_of(id, 0);
    if (!id.size || (number.known && !number.negative && number.magnitude < OTHER_KEYS))
        return number.magnitude;
    return OTHER_KEYS + dictionary_add(&rows->texts, id);
}

static struct text spelling_of(const struct rows *rows, uint64_t key) {
    return key < OTHER_KEYS ? text_of("") : rows->texts.texts.items[key - OTHER_KEYS];
}

struct pid *rows_pid(struct rows *rows, const struct chrome_event *event) {
    uint64_t key = key_of(rows, event_text(event, KEY_PID));
    size_t index = idmap_add(&rows->pid_keys, key);
    if (index == rows->pids.count)
        *LIST_ADD(rows->pids) =
            (struct pid){.number = known_if(key < OTHER_KEYS, key), .name = spelling_of(rows, key)};
    return &rows->pids.items[index];
}

struct row *rows_find(struct rows *rows, const struct chrome_event *event) {
    struct pid *pid = rows_pid(rows, event);
    uint64_t pid_index = (uint64_t)(pid - rows->pids.items);
    uint64_t key = key_of(rows, event_text(event, KEY_TID));
    size_t index = idmap_add(&rows->row_keys, pid_index << 32 | idmap_add(&rows->tid_keys, key));
    if (index < rows->rows.count)
        return &rows->rows.items[index];
    if (!pid->part)
        pid->part = labelled_part(rows, spelling_of(rows, rows->pid_keys.keys.items[pid_index]));
    *LIST_ADD(rows->rows) = (struct row){.pid = (uint32_t)pid_index,
                                         .number = known_if(key < OTHER_KEYS, key),
                                         .name = spelling_of(rows, key),
                                         .part = pid->part};
    return &rows->rows.items[index];
}

uint32_t rows_thread(struct row *row) {
    struct part *part = row->part;
    if (row->thread.known)
        return (uint32_t)row->thread.value;
    uint64_t thread = row->number.value;
    bool usable = row->number.known && thread <= UINT32_MAX;
    while (!usable || idmap_find(&part->threads, thread) != IDMAP_ABSENT) {
        thread = FIRST_INVENTED_THREAD + part->invented_threads++;
        usable = true;
    }
    idmap_add(&part->threads, thread);
    row->thread = known(thread);
    return (uint32_t)thread;
}

// torch.profiler's "thread 12 (python)" is the thread "python".
static struct text thread_name(const struct rows *rows, const struct row *row) {
    struct text rest = row->name;
    if (!phrase_take(&rest, "thread ") || !phrase_take_number(&rest).known)
        return row->name.size || row->number.value ? row->name : rows->pids.items[row->pid].name;
    if (phrase_take(&rest, " (") && rest.size && rest.data[rest.size - 1] == ')')
        rest.size--;
    return rest;
}

void rows_finish(struct rows *rows) {
    for (size_t i = 0; i < rows->rows.count; i++) {
        const struct row *row = &rows->rows.items[i];
        struct record_thread thread = {(uint32_t)row->thread.value, thread_name(rows, row)};
        if (row->thread.known && thread.name.size)
            sink_add(row->part->sink, RECORD_THREAD, &thread);
    }
}

void rows_free(struct rows *rows) {
    for (size_t i = 0; i < rows->parts.count; i++) {
        idmap_free(&rows->parts.items[i]->threads);
        free(rows->parts.items[i]->calls.items);
        idmap_free(&rows->parts.items[i]->groups);
        free(rows->parts.items[i]->communicators.items);
        free(rows->parts.items[i]);
    }
    dictionary_free(&rows->texts);
    dictionary_free(&rows->labels);
    idmap_free(&rows->pid_keys);
    idmap_free(&rows->tid_keys);
    idmap_free(&rows->row_keys);
    idmap_free(&rows->part_keys);
    free(rows->pids.items);
    free(rows->rows.items);
    free(rows->parts.items);
}
