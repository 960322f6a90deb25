#include "trace/export/render/name_parts.h"

#include <ctype.h>
#include <string.h>

// Words that most of a library's kernels share, and that say nothing of what one computes.
static const char plumbing[] =
    " Array array char const false true lambda operator unsigned void anonymous namespace "
    "AUnaryFunctor BUnaryFunctor BinaryFunctor ReduceOp func_wrapper_t gpu_kernel_impl "
    "gpu_kernel_impl_nocast OffsetCalculator TrivialOffsetCalculator LoadWithCast LoadWithoutCast "
    "StoreWithCast StoreWithoutCast TensorIterator TensorIteratorBase TensorListMetadata "
    "TensorListScalarListMetadata Scalar OpaqueType cudnnKernelDataType_t Flash_fwd_kernel_traits "
    "Flash_bwd_kernel_traits Flash_kernel_traits ";

// These tell less than any other word, so they go last.
static const char plain_types[] = " float float2 double int long short bool Half __half half_t "
                                  "BFloat16 __nv_bfloat16 bfloat16_t ";

// CUTLASS's entry points, whose first argument is the real name.
static const char wrappers[] = " Kernel Kernel2 device_kernel ";

bool name_is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '\\' || byte & 0x80;
}

bool name_is_among(struct text word, const char *list) {
    for (const char *at = list + 1; *at; at += strcspn(at, " ") + 1)
        if (text_equal(word, (struct text){at, (uint32_t)strcspn(at, " ")}))
            return true;
    return false;
}

static struct text word_at(const char *at) {
    uint32_t size = 0;
    while (name_is_word_byte(at[size]))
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

static void add_word(struct name_parts *parts, struct text word) {
    for (size_t i = 0; i < parts->word_count; i++)
        if (text_equal(parts->words[i], word))
            return;
    if (parts->word_count < NAME_WORDS_MOST)
        parts->words[parts->word_count++] = word;
}

static void collect_words(struct name_parts *parts, const char *at, const char *end, bool types) {
    while (at < end) {
        struct text word = word_at(at);
        at += word.size ? word.size : 1;
        if (!word.size || isdigit((unsigned char)word.data[0]) || strncmp(at, "::", 2) == 0 ||
            name_is_among(word, plumbing))
            continue;
        if (name_is_among(word, plain_types) == types)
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

struct name_parts name_take_apart(struct text name) {
    struct name_parts parts = {.whole = text_printable(name)};
    struct text head = word_at(function_of(parts.whole));
    const char *arguments = head.data + head.size;
    const char *end = *arguments == '<' ? past_brackets(arguments, '<', '>') : arguments;
    if (!head.size || *end != '(' || *past_brackets(end, '(', ')')) {
        parts.head = text_of(parts.whole);
        return parts;
    }
    parts.head = head;
    collect_words(&parts, arguments, end, false);
    if (parts.word_count && name_is_among(head, wrappers)) {
        parts.head = parts.words[0];
        memmove(parts.words, parts.words + 1, --parts.word_count * sizeof *parts.words);
    }
    parts.telling = parts.word_count > 0;
    collect_words(&parts, arguments, end, true);
    return parts;
}
