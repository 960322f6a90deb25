// Reads what users type, where case and spaces do not matter. Each function moves *text past what
// it matched, or returns false and leaves it. No locale or allocation; any thread.
#ifndef GPUSHIM_COMMON_SCAN_H
#define GPUSHIM_COMMON_SCAN_H

#include <stdbool.h>

static inline bool scan_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool scan_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline int scan_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline bool scan_is_letter(char c) {
    return scan_lower(c) >= 'a' && scan_lower(c) <= 'z';
}

const char *scan_past_spaces(const char *text);
bool scan_at_end(const char *text);

// `word` is in lower case. What follows it, spaces too, is left alone.
bool scan_word(const char **text, const char *word);

// Whether the text is that word and no more.
bool scan_equals(const char *text, const char *word);

#endif
