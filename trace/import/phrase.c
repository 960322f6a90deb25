#include "trace/import/phrase.h"

#include <string.h>

bool phrase_take(struct text *text, const char *prefix) {
    if (!text->size || *text->data != *prefix)
        return false;
    uint32_t size = (uint32_t)strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (struct text){text->data + size, text->size - size};
    return true;
}

struct text phrase_after(struct text text, const char *mark) {
    const char *at = text.size ? memmem(text.data, text.size, mark, strlen(mark)) : NULL;
    if (!at)
        return (struct text){0};
    at += strlen(mark);
    return (struct text){at, (uint32_t)(text.data + text.size - at)};
}

struct maybe phrase_take_number(struct text *text) {
    struct text digits = {text->data, 0};
    while (digits.size < text->size && text->data[digits.size] >= '0' &&
           text->data[digits.size] <= '9')
        digits.size++;
    if (digits.size)
        *text = (struct text){text->data + digits.size, text->size - digits.size};
    return text_number(digits);
}

struct maybe phrase_number_after(struct text text, const char *mark) {
    struct text rest = phrase_after(text, mark);
    return phrase_take_number(&rest);
}
