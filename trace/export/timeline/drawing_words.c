#include "trace/export/timeline/drawing_words.h"

#include "trace/model/demangle.h"

#include <string.h>

enum { KEPT_LIMIT = 1 << 15, KEPT_LIMIT_BYTES = 16 << 20 };

void drawing_words_init(struct drawing_words *words) {
#define WORD_TEXT(constant, text) text,
    static const char *const ours[] = {DRAWING_WORDS(WORD_TEXT)};
    *words = (struct drawing_words){0};
    for (size_t i = 0; i < WORDS_OURS; i++)
        dictionary_add(&words->kept, text_of(ours[i]));
}

void drawing_words_next_trace(struct drawing_words *words) {
    free(words->of_names.items);
    memset(&words->of_names, 0, sizeof words->of_names);
}

void drawing_words_free(struct drawing_words *words) {
    dictionary_free(&words->kept);
    free(words->passing.items);
    free(words->of_names.items);
}

struct text word_text(const struct drawing_words *words, uint32_t word) {
    if (word == WORD_PASSING)
        return (struct text){words->passing.items, (uint32_t)words->passing.count};
    return words->kept.texts.items[word];
}

uint32_t word_kept(struct drawing_words *words, struct text text) {
    size_t count = words->kept.texts.count, word = dictionary_add(&words->kept, text);
    words->bytes += word == count ? text.size : 0;
    return (uint32_t)word;
}

// Tools know the backward pass and modules by torch.profiler's prefixes. HolisticTraceAnalysis
// takes whatever starts as a step does for one, or stops at it.
static const char *prefix_of(struct text text, enum spelling spelling) {
    static const char step[] = "ProfilerStep";
    if (spelling == AS_RANGE && text.size >= strlen(step) && !memcmp(text.data, step, strlen(step)))
        return "range: ";
    return spelling == AS_NODE     ? "autograd::engine::evaluate_function: "
           : spelling == AS_MODULE ? "nn.Module: "
                                   : "";
}

static struct text spell(struct drawing_words *words, struct text text, enum spelling spelling) {
    const char *prefix = prefix_of(text, spelling);
    words->passing.count = strlen(prefix) + text.size;
    LIST_RESERVE(words->passing, words->passing.count + 1);
    char *end = stpcpy(words->passing.items, prefix);
    if (text.size)
        memcpy(end, text.data, text.size);
    return word_text(words, WORD_PASSING);
}

uint32_t word_of_text(struct drawing_words *words, struct text text, enum spelling spelling) {
    text = spell(words, text, spelling);
    if (words->kept.texts.count < KEPT_LIMIT && words->bytes < KEPT_LIMIT_BYTES)
        return word_kept(words, text);
    size_t word = dictionary_find(&words->kept, text);
    return word == IDMAP_ABSENT ? WORD_PASSING : (uint32_t)word;
}

static uint32_t first_word_of(struct drawing_words *words, struct text name,
                              enum spelling spelling) {
    if (spelling != AS_DEMANGLED)
        return word_kept(words, spelling == AS_RECORDED ? name : spell(words, name, spelling));
    struct text plain = demangle(name);
    uint32_t word = word_kept(words, plain);
    free((char *)plain.data);
    return word;
}

uint32_t word_of_new_name(struct drawing_words *words, struct catalog *catalog, uint32_t name,
                          enum spelling spelling) {
    size_t index = SPELLINGS * catalog_name_index(catalog, name) + spelling;
    uint32_t word = first_word_of(words, catalog_name(catalog, name), spelling);
    LIST_RESERVE(words->of_names, index + 1);
    words->of_names.items[index] = word + 1;
    return word;
}
