#include "trace/common/glob.h"

// Takes one byte of the pattern, with the backslash that may quote it.
static unsigned char take_literal(const char **pattern) {
    if ((*pattern)[0] == '\\' && (*pattern)[1])
        ++*pattern;
    return (unsigned char)*(*pattern)++;
}

// `pattern` is past the `[`. Returns what follows the `]`, or NULL if there is none.
static const char *match_set(const char *pattern, unsigned char byte, bool *matched) {
    bool negated = *pattern == '!' || *pattern == '^', found = false;
    pattern += negated;
    do { // a `]` in the first place is a member
        if (!*pattern)
            return NULL;
        unsigned char low = take_literal(&pattern), high = low;
        if (pattern[0] == '-' && pattern[1] && pattern[1] != ']') {
            pattern++;
            high = take_literal(&pattern);
        }
        found |= low <= byte && byte <= high;
    } while (*pattern != ']');
    *matched = found != negated;
    return pattern + 1;
}

// Returns the rest of the pattern if its first element, which is not `*`, matches; else NULL.
static const char *match_byte(const char *pattern, unsigned char byte) {
    if (!*pattern)
        return NULL;
    if (*pattern == '?')
        return pattern + 1;
    if (*pattern == '[') {
        bool matched;
        const char *rest = match_set(pattern + 1, byte, &matched);
        if (rest)
            return matched ? rest : NULL;
    }
    return take_literal(&pattern) == byte ? pattern : NULL;
}

// Only the latest `*` ever needs to take more, which bounds the work by pattern × text.
bool glob_match(const char *pattern, const char *text, size_t text_size) {
    const char *after_star = NULL;
    size_t at = 0, star_at = 0;
    while (at < text_size) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_at = at;
            if (!*pattern)
                return true;
            continue;
        }
        pattern = match_byte(pattern, (unsigned char)text[at++]);
        if (pattern)
            continue;
        if (!after_star)
            return false;
        pattern = after_star;
        at = ++star_at;
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}
