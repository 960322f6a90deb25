#include "trace/common/scan.h"

const char *scan_past_spaces(const char *text) {
    while (scan_is_space(*text))
        text++;
    return text;
}

bool scan_at_end(const char *text) {
    return *scan_past_spaces(text) == '\0';
}

bool scan_word(const char **text, const char *word) {
    const char *at = *text;
    for (; *word; word++, at++) {
        at = scan_past_spaces(at);
        if (scan_lower(*at) != *word)
            return false;
    }
    *text = at;
    return true;
}

bool scan_equals(const char *text, const char *word) {
    return scan_word(&text, word) && scan_at_end(text);
}
