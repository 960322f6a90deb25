#include "trace/import/input/json_habits.h"

#include <string.h>

static unsigned number_of(struct habits *habits, struct text bytes, unsigned meaning) {
    for (unsigned i = 1; i <= habits->count; i++)
        if (text_equal(bytes, (struct text){habits->list[i].bytes, habits->list[i].size_bytes}))
            return i;
    struct habit *habit = &habits->list[++habits->count];
    memcpy(habit->bytes, bytes.data, bytes.size);
    habit->size_bytes = (uint8_t)bytes.size;
    habit->places = (UINT64_C(1) << bytes.size) - 1;
    habit->meaning = (uint8_t)meaning;
    return (unsigned)habits->count;
}

// Escapes change the bytes, and how a raw quote is read depends on what comes later.
static bool is_plain(struct text key, const char *after_colon) {
    return key.data + key.size + 2 == after_colon && !memchr(key.data, '"', key.size);
}

bool habits_learn(struct habits *habits, unsigned *last, struct scan *scan, key_reader *read,
                  unsigned *meaning) {
    const char *from = scan->at;
    struct text key;
    if (!scan_member(scan, &key))
        return false;
    *meaning = read(key);
    struct habit *before = &habits->list[*last];
    *last = 0;
    if (habits->count + 1 == HABITS_LIMIT || !is_plain(key, scan->at))
        return true;
    scan->at += *scan->at == ' ';
    if (scan->at - from > HABIT_BYTES)
        return true;
    *last = number_of(habits, (struct text){from, (uint32_t)(scan->at - from)}, *meaning);
    if (!memchr(before->followers, (int)*last, HABIT_FOLLOWERS))
        before->followers[before->misses++ % HABIT_FOLLOWERS] = (uint8_t)*last;
    return true;
}
