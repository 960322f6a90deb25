#include "trace/export/shorten.h"

#include "trace/model/dictionary.h"

#include <ctype.h>
#include <string.h>

enum { HEAD_LEAST = 14, TAG_MOST = 16, WORDS_MOST = 6 };

// Words that most of a library's kernels share, and that say nothing of what one computes.
static const char *const plumbing[] = {
    "Array",
    "array",
    "char",
    "const",
    "false",
    "true",
    "lambda",
    "operator",
    "unsigned",
    "void",
    "anonymous",
    "namespace",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "BinaryFunctor",
    "ReduceOp",
    "func_wrapper_t",
    "gpu_kernel_impl",
    "gpu_kernel_impl_nocast",
    "OffsetCalculator",
    "TrivialOffsetCalculator",
    "LoadWithCast",
    "LoadWithoutCast",
    "StoreWithCast",
    "StoreWithoutCast",
    "TensorIterator",
    "TensorIteratorBase",
    "TensorListMetadata",
    "TensorListScalarListMetadata",
    "Scalar",
};

// These tell less than any other word, so they go last.
static const char *const plain_types[] = {"float", "double", "int",    "long",     "short",
                                          "bool",  "Half",   "__half", "BFloat16", "__nv_bfloat16"};

// A name taken apart. The texts point into `whole`.
struct parts {
    char *whole;
    struct text head;
    struct text words[WORDS_MOST];
    size_t word_count;
};

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '\\' || byte & 0x80;
}

static bool is_among(struct text word, const char *const *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (text_is(word, list[i]))
            return true;
    return false;
}

static struct text word_at(const char *at) {
    uint32_t size = 0;
    while (is_word_byte(at[size]))
        size++;
    return (struct text){at, size};
}

// Just past the bracket that closes the one at `at`, or the end.
static const char *past_brackets(const char *at, char open, char close) {
    size_t depth = 0;
    for (; *at; at++) {
        depth += *at == open;
        if (*at == close && --depth == 0)
            return at + 1;
    }
    return at;
}

static void add_word(struct parts *parts, struct text word) {
    for (size_t i = 0; i < parts->word_count; i++)
        if (text_equal(parts->words[i], word))
            return;
    if (parts->word_count < WORDS_MOST)
        parts->words[parts->word_count++] = word;
}

static void collect_words(struct parts *parts, const char *at, const char *end, bool types) {
    while (at < end) {
        struct text word = word_at(at);
        at += word.size ? word.size : 1;
        if (!word.size || isdigit((unsigned char)word.data[0]) || strncmp(at, "::", 2) == 0 ||
            is_among(word, plumbing, COUNT_OF(plumbing)))
            continue;
        if (is_among(word, plain_types, COUNT_OF(plain_types)) == types)
            add_word(parts, word);
    }
}

// Past a return type and namespaces, to the function's own name.
static const char *function_of(const char *at) {
    static const char anonymous[] = "(anonymous namespace)::";
    for (;;) {
        const char *after = at + word_at(at).size;
        const char *past = *after == '<' ? past_brackets(after, '<', '>') : after;
        if (strncmp(at, anonymous, strlen(anonymous)) == 0)
            at += strlen(anonymous);
        else if (after > at && strncmp(past, "::", 2) == 0)
            at = past + 2;
        else if (after > at && *past == ' ')
            at = past + 1;
        else
            return at;
    }
}

// What does not look like a C++ function is left in one piece.
static struct parts take_apart(struct text name) {
    struct parts parts = {.whole = text_printable(name)};
    struct text head = word_at(function_of(parts.whole));
    const char *arguments = head.data + head.size;
    const char *end = *arguments == '<' ? past_brackets(arguments, '<', '>') : arguments;
    bool is_function = head.size && *end == '(' && !*past_brackets(end, '(', ')');
    parts.head = is_function ? head : text_of(parts.whole);
    if (is_function) {
        collect_words(&parts, arguments, end, false);
        collect_words(&parts, arguments, end, true);
    }
    return parts;
}

// Generated names differ at either end, so the middle goes.
static char *fit(struct text text, size_t width) {
    if (text.size <= width)
        return heap_copy(text.data, text.size);
    size_t front = text_cut(text.data, (width - 2) * 3 / 5);
    const char *end = text.data + text.size, *back = end - (width - 2 - front);
    while (back < end && (*back & 0xc0) == 0x80)
        back++;
    return heap_printf("%.*s..%.*s", (int)front, text.data, (int)(end - back), back);
}

static char *join_words(const struct parts *parts, size_t width) {
    char *joined = fit(parts->words[0], width);
    for (size_t i = 1; i < parts->word_count; i++) {
        struct text word = parts->words[i];
        if (strlen(joined) + 1 + word.size > width)
            break;
        char *longer = heap_printf("%s,%.*s", joined, (int)word.size, word.data);
        free(joined);
        joined = longer;
    }
    return joined;
}

// The first word matters more than the whole of a long head: in
// vectorized_elementwise_kernel<4, CUDAFunctor_add<float>> it says what is computed.
static char *put_together(const struct parts *parts, size_t width) {
    if (!parts->word_count || width < HEAD_LEAST + 8)
        return fit(parts->head, width);
    struct text first = parts->words[0];
    size_t wanted = is_among(first, plain_types, COUNT_OF(plain_types)) ? 0 : first.size + 2;
    char *head = fit(parts->head, greater(HEAD_LEAST, floored_difference(width, wanted)));
    size_t room = floored_difference(width, strlen(head) + 2);
    if (!wanted && room < first.size)
        return head;
    char *words = join_words(parts, room), *result = heap_printf("%s<%s>", head, words);
    free(head);
    free(words);
    return result;
}

static size_t shared_length(const char *a, const char *b) {
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

// The word, or the part of one between underscores, at which a name first differs from another.
static struct text difference_at(const char *whole, size_t at) {
    while (whole[at] && (!is_word_byte(whole[at]) || whole[at] == '_'))
        at++;
    size_t start = at, end = at;
    while (start && at - start < TAG_MOST / 2 && is_word_byte(whole[start - 1]) &&
           whole[start - 1] != '_')
        start--;
    while (start < at && (whole[start] & 0xc0) == 0x80)
        start++;
    while (is_word_byte(whole[end]) && whole[end] != '_')
        end++;
    return (struct text){whole + start,
                         (uint32_t)text_cut(whole + start, lesser(end - start, TAG_MOST))};
}

static char *with_tag(const struct parts *parts, size_t width, const char *tag) {
    char *rest = put_together(parts, width - strlen(tag) - 1);
    char *result = heap_printf("%s %s", rest, tag);
    free(rest);
    return result;
}

static int by_whole(const void *left, const void *right) {
    const struct parts *const *a = left, *const *b = right;
    return strcmp((*a)->whole, (*b)->whole);
}

// In sorted order, a name's closest relative is beside it.
static void tag_group(const struct parts **group, size_t count, const struct parts *all,
                      char **shorts, size_t width) {
    qsort(group, count, sizeof(const struct parts *), by_whole);
    for (size_t i = 0; i < count; i++) {
        const char *whole = group[i]->whole;
        size_t shared = greater(i ? shared_length(whole, group[i - 1]->whole) : 0,
                                i + 1 < count ? shared_length(whole, group[i + 1]->whole) : 0);
        struct text word = difference_at(whole, shared);
        if (!word.size)
            continue;
        char *tag = heap_printf("[%.*s]", (int)word.size, word.data);
        free(shorts[group[i] - all]);
        shorts[group[i] - all] = with_tag(group[i], width, tag);
        free(tag);
    }
}

static void tag_lookalikes(const struct parts *parts, char **shorts, size_t count, size_t width) {
    struct dictionary seen = {0};
    LIST(const struct parts *) *groups = heap_zeroed(count, sizeof *groups);
    for (size_t i = 0; i < count; i++) {
        size_t group = dictionary_add(&seen, text_of(shorts[i]));
        *LIST_ADD(groups[group]) = &parts[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (groups[i].count > 1)
            tag_group(groups[i].items, groups[i].count, parts, shorts, width);
        free(groups[i].items);
    }
    free(groups);
    dictionary_free(&seen);
}

// The last resort is a name's place in the list.
static void number_lookalikes(const struct parts *parts, char **shorts, size_t count,
                              size_t width) {
    struct dictionary seen = {0};
    for (size_t i = 0; i < count; i++) {
        for (size_t number = i + 1; dictionary_add(&seen, text_of(shorts[i])) != i;
             number += count) {
            char *tag = heap_printf("#%zu", number);
            free(shorts[i]);
            shorts[i] = with_tag(&parts[i], width, tag);
            free(tag);
        }
    }
    dictionary_free(&seen);
}

char **shorten_names(const struct text *names, size_t count, size_t width) {
    struct parts *parts = heap_zeroed(count, sizeof *parts);
    char **shorts = heap_zeroed(count, sizeof *shorts);
    for (size_t i = 0; i < count; i++) {
        parts[i] = take_apart(names[i]);
        shorts[i] = put_together(&parts[i], width);
    }
    tag_lookalikes(parts, shorts, count, width);
    number_lookalikes(parts, shorts, count, width);
    for (size_t i = 0; i < count; i++)
        free(parts[i].whole);
    free(parts);
    return shorts;
}
