#include "trace/export/render/shorten.h"

#include "trace/export/render/name_parts.h"
#include "trace/model/dictionary.h"

#include <stdio.h>
#include <string.h>

enum { HEAD_LEAST = 12, WORD_LEAST = 10, TAG_MOST = 18, TAG_ROUNDS = 3 };

// Pieces between underscores that can go first when a name is too long.
static const char fillers[] = " kernel impl cuda execute xmma tensorop infer train elementwise ";

struct entry {
    struct name_parts parts;
    char tag[TAG_MOST + 1]; // what tells it from names that look the same
    char *shown;
};

static char *without_fillers(struct text text) {
    static const char tile[] = "tilesize";
    char *result = heap_zeroed((size_t)text.size + 1, 1), *out = result;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        const char *stop = memchr(at, '_', (size_t)(end - at));
        struct text piece = {at, (uint32_t)((stop ? stop : end) - at)};
        at = stop ? stop + 1 : end;
        if (piece.data > text.data && name_is_among(piece, fillers))
            continue;
        if (piece.data > text.data)
            *out++ = '_';
        size_t skipped = strncmp(piece.data, tile, strlen(tile)) == 0 ? strlen(tile) : 0;
        out = mempcpy(out, piece.data + skipped, piece.size - skipped);
    }
    return result;
}

// ".." shows that something went, from the middle or from the end.
static char *fit(struct text text, size_t width) {
    if (text.size <= width)
        return heap_copy(text.data, text.size);
    char *lean = without_fillers(text);
    size_t length = text_cut(lean, width - 2);
    const char *boundary = lean[length] ? memrchr(lean, '_', length + 1) : NULL;
    if (boundary && (size_t)(boundary - lean) + 4 >= length)
        length = (size_t)(boundary - lean);
    char *result = heap_printf("%.*s..", (int)length, lean);
    free(lean);
    return result;
}

static char *join_words(const struct name_parts *parts, size_t width) {
    char *joined = fit(parts->words[0], width);
    for (size_t i = 1; i < parts->word_count; i++) {
        struct text word = parts->words[i];
        if (strlen(joined) + 1 + word.size > width)
            continue;
        char *longer = heap_printf("%s,%.*s", joined, (int)word.size, word.data);
        free(joined);
        joined = longer;
    }
    return joined;
}

// A telling word matters more than the whole of a long head: in
// vectorized_elementwise_kernel<4, CUDAFunctor_add<float>> it says what is computed.
static char *put_together(const struct name_parts *parts, size_t width) {
    if (!parts->word_count || width < HEAD_LEAST + WORD_LEAST)
        return fit(parts->head, width);
    size_t wanted = parts->telling ? parts->words[0].size + 2 : 0;
    char *head = fit(parts->head, greater(HEAD_LEAST, floored_difference(width, wanted)));
    size_t room = floored_difference(width, strlen(head) + 2);
    if (!wanted && room < parts->words[0].size)
        return head;
    char *words = join_words(parts, room), *result = heap_printf("%s<%s>", head, words);
    free(head);
    free(words);
    return result;
}

static void show(struct entry *entry, size_t width) {
    free(entry->shown);
    size_t tag_width = *entry->tag ? strlen(entry->tag) + 3 : 0;
    char *rest = put_together(&entry->parts, width - tag_width);
    entry->shown = tag_width ? heap_printf("%s [%s]", rest, entry->tag) : heap_printf("%s", rest);
    free(rest);
}

static size_t shared_length(const struct entry *a, const struct entry *b) {
    size_t length = 0;
    while (a->parts.whole[length] && a->parts.whole[length] == b->parts.whole[length])
        length++;
    return length;
}

static bool is_piece_byte(char byte) {
    return name_is_word_byte(byte) && byte != '_';
}

// Adds the word, or the piece of one, that stands at or after `at` in the whole name.
static void extend_tag(struct entry *entry, size_t at) {
    const char *whole = entry->parts.whole;
    size_t used = strlen(entry->tag), room = floored_difference(TAG_MOST, used + (used > 0));
    while (whole[at] && !is_piece_byte(whole[at]))
        at++;
    size_t start = at, end = at;
    while (is_piece_byte(whole[end]))
        end++;
    while (start && is_piece_byte(whole[start - 1]) && at - start < room * 2 / 3)
        start--;
    while (start < end && (whole[start] & 0xc0) == 0x80)
        start++;
    size_t length = text_cut(whole + start, lesser(end - start, room));
    if (length && start + length > at)
        snprintf(entry->tag + used, sizeof entry->tag - used, "%s%.*s", used ? "," : "",
                 (int)length, whole + start);
}

static int by_shown(const void *left, const void *right) {
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    int order = strcmp(a->shown, b->shown);
    return order ? order : strcmp(a->parts.whole, b->parts.whole);
}

// Each of a group that looks the same is tagged with what it has where the group first differs.
static void tag_lookalikes(struct entry **sorted, size_t count, size_t width) {
    qsort(sorted, count, sizeof(struct entry *), by_shown);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && !strcmp(sorted[end]->shown, sorted[first]->shown);)
            end++;
        size_t shared = shared_length(sorted[first], sorted[end - 1]);
        for (size_t i = first; i < end && end - first > 1; i++) {
            extend_tag(sorted[i], shared);
            show(sorted[i], width);
        }
    }
}

// The last resort is a name's place in the list.
static void number_lookalikes(struct entry *entries, size_t count, size_t width) {
    struct dictionary seen = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t number = i + 1; dictionary_add(&seen, text_of(entries[i].shown)) != i;
             number += count) {
            snprintf(entries[i].tag, sizeof entries[i].tag, "#%u", (unsigned)number);
            show(&entries[i], width);
        }
    }
    dictionary_free(&seen);
}

char **shorten_names(const struct text *names, size_t count, size_t width) {
    struct entry *entries = heap_zeroed(count, sizeof *entries);
    struct entry **sorted = heap_zeroed(count, sizeof(struct entry *));
    char **shorts = heap_zeroed(count, sizeof *shorts);
    for (size_t i = 0; i < count; i++) {
        entries[i].parts = name_take_apart(names[i]);
        show(sorted[i] = &entries[i], width);
    }
    for (int round = 0; round < TAG_ROUNDS; round++)
        tag_lookalikes(sorted, count, width);
    number_lookalikes(entries, count, width);
    for (size_t i = 0; i < count; i++) {
        shorts[i] = entries[i].shown;
        free(entries[i].parts.whole);
    }
    free(sorted);
    free(entries);
    return shorts;
}
