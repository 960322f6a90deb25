#include "trace/import/input/json_scan.h"

#include <emmintrin.h>
#include <string.h>

// The buffer never moves, and only the part in use is ever touched. A quote stands at `end`, which
// stops every loop, and whole vectors may be read up to it.
enum {
    HELD_BYTES = SCAN_HELD_LIMIT_MIB << 20,
    READ_BYTES = 1 << 16,
    SPARE_BYTES = sizeof(__m128i),
    SEARCH_BYTES = 1 << 15
};

enum { SPACE = 1, FOLLOWS_VALUE = 2, STARTS_VALUE = 4 };
static const uint8_t classes[256] = {
    [' '] = SPACE,         ['\t'] = SPACE,        ['\r'] = SPACE,        ['\n'] = SPACE,
    [','] = FOLLOWS_VALUE, [':'] = FOLLOWS_VALUE, [']'] = FOLLOWS_VALUE, ['}'] = FOLLOWS_VALUE,
    [0] = FOLLOWS_VALUE,   ['"'] = STARTS_VALUE,  ['['] = STARTS_VALUE,  ['{'] = STARTS_VALUE};

static unsigned class_of(char byte) {
    return classes[(unsigned char)byte];
}

static void mark_end(struct scan *scan) {
    memset(scan->end, '"', SPARE_BYTES);
}

void scan_open(struct scan *scan, struct input *input) {
    char *buffer = malloc(HELD_BYTES + READ_BYTES + SPARE_BYTES);
    if (!buffer)
        fail_without_memory();
    *scan = (struct scan){.at = buffer, .end = buffer, .buffer = buffer};
    scan->text = unicode_open(input);
    mark_end(scan);
}

void scan_close(struct scan *scan) {
    free(scan->buffer);
}

// A string may look like a list, so the loops must be able to stop here too.
struct scan scan_inside(struct text value, scan_copy *copy) {
    LIST_RESERVE(*copy, (size_t)value.size + SPARE_BYTES);
    struct scan scan = {.at = copy->items, .end = copy->items + value.size};
    if (value.size)
        memcpy(scan.at, value.data, value.size);
    mark_end(&scan);
    return scan;
}

static bool stop(struct scan *scan, enum scan_state state) {
    if (scan->state == SCAN_GOOD) {
        scan->state = state;
        scan->stop_offset =
            scan->buffer ? scan->passed_bytes + (size_t)(scan->at - scan->buffer) : 0;
    }
    scan->at = scan->end;
    return false;
}

static bool fill(struct scan *scan) {
    size_t got = unicode_read(&scan->text, scan->end, READ_BYTES);
    scan->end += got;
    mark_end(scan);
    return got > 0;
}

static bool read_more(struct scan *scan) {
    if (scan->state != SCAN_GOOD || !scan->buffer)
        return stop(scan, SCAN_ENDED);
    if (scan->end - scan->buffer > HELD_BYTES)
        return stop(scan, SCAN_TOO_LONG);
    return fill(scan) || stop(scan, SCAN_ENDED);
}

void scan_release(struct scan *scan) {
    size_t passed = (size_t)(scan->at - scan->buffer), left = (size_t)(scan->end - scan->at);
    if (passed < READ_BYTES || left > passed / 16)
        return;
    memmove(scan->buffer, scan->at, left);
    scan->passed_bytes += passed;
    scan->at = scan->buffer;
    scan->end = scan->buffer + left;
    mark_end(scan);
}

// A file that was being written when its machine stopped may end in zeros.
static bool only_zeros_follow(struct scan *scan) {
    while (scan->at < scan->end ? !*scan->at++ : read_more(scan))
        if (scan->at == scan->end)
            scan_release(scan);
    return scan->state == SCAN_ENDED;
}

static bool expect(struct scan *scan, const char *what) {
    if (scan->state != SCAN_GOOD || (scan->buffer && !*scan->at && only_zeros_follow(scan)))
        return false;
    scan->expected = what;
    return stop(scan, SCAN_MALFORMED);
}

static inline char peek(struct scan *scan) {
    do {
        char *at = scan->at;
        while (class_of(*at) == SPACE)
            at++;
        scan->at = at;
        if (__builtin_expect(at < scan->end, 1))
            return *at;
    } while (read_more(scan));
    return 0;
}

char scan_peek(struct scan *scan) {
    return peek(scan);
}

bool scan_enter(struct scan *scan, char bracket) {
    bool found = peek(scan) == bracket;
    scan->at += found;
    return found;
}

// The first quote or backslash.
static inline char *find_special(char *at) {
    for (;; at += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const void *)at);
        unsigned places = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) |
                                                      _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        if (places)
            return at + __builtin_ctz(places);
    }
}

static int32_t escaped_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[5] = {at[2], at[3], at[4], at[5]};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

// Returns the new end. A backslash that starts no escape stands for itself.
static char *unescape(char *out, const char *end) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (const char *at = out; at < end;) {
        const char *letter = *at == '\\' && at[1] ? strchr(letters, at[1]) : NULL;
        int32_t unit = escaped_unit(at, end), next = unit < 0 ? -1 : escaped_unit(at + 6, end);
        if (unicode_is_high((uint32_t)unit) && unicode_is_low((uint32_t)next)) {
            out = unicode_put(out, unicode_join((uint32_t)unit, (uint32_t)next));
            at += 12;
        } else if (unit >= 0) {
            out = unicode_put(out, (uint32_t)unit);
            at += 6;
        } else {
            *out++ = *(letter ? &meanings[letter - letters] : at);
            at += letter ? 2 : 1;
        }
    }
    return out;
}

// Where to go on after a quote that cannot be the string's end. The mark counts only before the
// next event's "ph"; once it has failed, the file is of another kind and it is not tried again.
static char *pass_raw_quote(struct scan *scan, char *at) {
    if (!scan->after_name || scan->state != SCAN_GOOD)
        return at + 1;
    if (scan->end - at < SEARCH_BYTES && scan->end - scan->buffer <= HELD_BYTES)
        fill(scan);
    size_t size = lesser(SEARCH_BYTES, (size_t)(scan->end - at - 1));
    char *mark = memmem(at + 1, size, scan->after_name, strlen(scan->after_name));
    if (mark && !memmem(at, (size_t)(mark - at), "\"ph\"", 4))
        return mark;
    scan->after_name = NULL;
    return at + 1;
}

// A quote ends the string only if what follows could follow a string.
static struct text take_odd_string(struct scan *scan, char *start, char *at, bool decode) {
    bool escaped = false;
    for (;; at = find_special(at)) {
        if (at + 1 >= scan->end) {
            if (!read_more(scan))
                return (struct text){0};
        } else if (*at == '\\') {
            escaped = true;
            at += 2;
        } else {
            scan->at = at + 1;
            if (class_of(peek(scan)) == FOLLOWS_VALUE)
                break;
            at = pass_raw_quote(scan, at);
        }
    }
    return (struct text){start, (uint32_t)((escaped && decode ? unescape(start, at) : at) - start)};
}

static inline struct text take_string(struct scan *scan, bool decode) {
    char *start = scan->at + 1, *at = find_special(start);
    if (__builtin_expect(*at != '"' || class_of(at[1]) != FOLLOWS_VALUE, 0))
        return take_odd_string(scan, start, at, decode);
    scan->at = at + 1;
    return (struct text){start, (uint32_t)(at - start)};
}

// Of the digits and points among the next few bytes; none of them ends a word.
static inline int numeric_length(const char *at) {
    __m128i bytes = _mm_loadu_si128((const void *)at);
    return __builtin_ctz(~(unsigned)_mm_movemask_epi8(_mm_cmpgt_epi8(bytes, _mm_set1_epi8(',')) &
                                                      _mm_cmplt_epi8(bytes, _mm_set1_epi8(':'))));
}

static inline struct text take_word(struct scan *scan) {
    char *start = scan->at, *at = start;
    at += numeric_length(at);
    do {
        while (!class_of(*at))
            at++;
        scan->at = at;
    } while (at == scan->end && read_more(scan));
    bool none = at == start || (at - start == 4 && memcmp(start, "null", 4) == 0);
    return none ? (struct text){0} : (struct text){start, (uint32_t)(at - start)};
}

// Only strings and brackets are checked here.
static void pass_nested(struct scan *scan, bool release) {
    char closers[SCAN_DEPTH_LIMIT];
    size_t depth = 0;
    do {
        char next = peek(scan);
        if (next == '"') {
            take_string(scan, false);
        } else if (!class_of(next)) {
            take_word(scan);
        } else if (class_of(next) == STARTS_VALUE && depth == SCAN_DEPTH_LIMIT) {
            stop(scan, SCAN_TOO_DEEP);
        } else if (class_of(next) == STARTS_VALUE) {
            closers[depth++] = next == '[' ? ']' : '}';
            scan->at++;
        } else if (next == ',' || next == ':') {
            scan->at++;
        } else if (depth && next == closers[depth - 1]) {
            depth--;
            scan->at++;
        } else {
            expect(scan, "a matching bracket");
        }
        if (release)
            scan_release(scan);
    } while (depth && scan->state == SCAN_GOOD);
}

struct text scan_value(struct scan *scan) {
    char next = peek(scan), *start = scan->at;
    if (next == '"')
        return take_string(scan, true);
    if (class_of(next) != STARTS_VALUE)
        return next ? take_word(scan) : (struct text){0};
    pass_nested(scan, false);
    return (struct text){start, scan->state == SCAN_GOOD ? (uint32_t)(scan->at - start) : 0};
}

void scan_discard(struct scan *scan) {
    char next = peek(scan);
    if (next == '[' || next == '{')
        pass_nested(scan, true);
    else
        scan_value(scan);
    scan_release(scan);
}

// Commas are not counted.
static inline char pass_commas(struct scan *scan) {
    char next;
    while ((next = peek(scan)) == ',')
        scan->at++;
    return next;
}

bool scan_item(struct scan *scan) {
    char next = pass_commas(scan);
    if (class_of(next) != FOLLOWS_VALUE)
        return true;
    scan->at += next == ']';
    return next != ']' && expect(scan, "a value or ']'");
}

bool scan_member(struct scan *scan, struct text *key) {
    char next = pass_commas(scan);
    if (next != '"') {
        scan->at += next == '}';
        return next != '}' && expect(scan, "a key or '}'");
    }
    *key = take_string(scan, true);
    if (peek(scan) != ':')
        return expect(scan, "':'");
    scan->at++;
    return true;
}

void scan_finish(struct scan *scan) {
    peek(scan);
    expect(scan, "the end of the file");
}
