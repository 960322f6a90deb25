#include "trace/common/secrets.h"

#include "trace/common/scan.h"

#include <string.h>

enum { RANDOM_RUN = 16 };

#define SPACES " \t\n\v\f\r"

// There is no secret if it is empty.
struct secret {
    const char *start, *end;
};

struct cursor {
    const char *end;
    const char *argument; // the one being read
    bool is_script;       // it may hold many words: a title, or what follows `sh -c`
};

static bool is_alphanumeric(char c) {
    return scan_is_letter(c) || scan_is_digit(c);
}

static bool is_in_name(char c) {
    return is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
}

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

static bool ends_with(const char *name, size_t length, const char *word) {
    if (length < strlen(word))
        return false;
    for (name += length - strlen(word); *word; name++, word++)
        if (scan_lower(*name) != *word)
            return false;
    return true;
}

static bool is_word(const char *name, size_t length, const char *word) {
    return length == strlen(word) && ends_with(name, length, word);
}

bool secrets_is_name(const char *name, size_t length) {
    static const char *const endings[] = {
        "token", "secret",     "password",    "passwd", "passphrase",    "key",       "key_id",
        "auth",  "credential", "credentials", "cookie", "authorization", "signature", NULL};
    static const char *const last_words[] = {"pass", "pwd", "pw", "pat", "sig", NULL};
    while (length && (scan_is_digit(name[length - 1]) || name[length - 1] == '_'))
        length--;
    for (const char *const *ending = endings; *ending; ending++)
        if (ends_with(name, length, *ending))
            return true;
    size_t start = length;
    while (start && is_alphanumeric(name[start - 1]))
        start--;
    for (const char *const *word = last_words; *word; word++)
        if (is_word(name + start, length - start, *word))
            return true;
    return false;
}

// At the closing quote, or the argument's end.
static const char *end_of_quoted(const char *at, char quote) {
    for (; *at && *at != quote; at++)
        at += at[0] == '\\' && at[1];
    return at;
}

// A quote that ends the word closes one that was opened before it.
static const char *end_of_word(const char *start) {
    const char *at = start;
    for (; *at && !scan_is_space(*at); at++) {
        if (is_quote(*at) && at > start && (!at[1] || scan_is_space(at[1])))
            break;
        if (is_quote(*at) && !*(at = end_of_quoted(at + 1, *at)))
            break;
        at += at[0] == '\\' && at[1];
    }
    return at;
}

static const char *past_scheme(const char *value) {
    size_t length = strcspn(value, " ");
    bool has_scheme = is_word(value, length, "bearer") || is_word(value, length, "basic") ||
                      is_word(value, length, "token");
    return has_scheme && value[length] ? value + length + 1 : value;
}

// As in `NAME=VALUE`, `NAME: VALUE`, `"NAME": "VALUE"` and `?NAME=VALUE&`.
static struct secret assigned(const struct cursor *cursor, const char *name, const char *after) {
    const char *sign = after + strspn(after, "\\\"'");
    bool name_is_closed = sign > after;
    sign += strspn(sign, " ");
    if (*sign != '=' && *sign != ':')
        return (struct secret){0};
    const char *value = past_scheme(sign + 1 + strspn(sign + 1, " "));
    const char *before = name > cursor->argument ? name - 1 : "";
    if (!*before && !cursor->is_script)
        return (struct secret){value, value + strlen(value)};
    if (*before == '?' || *before == '&')
        return (struct secret){value, value + strcspn(value, "&\"'" SPACES)};
    if (is_quote(*before) && !name_is_closed)
        return (struct secret){value, end_of_quoted(value, *before)};
    if (name_is_closed && is_quote(*value))
        return (struct secret){value + 1, end_of_quoted(value + 1, *value)};
    return (struct secret){value, end_of_word(value)};
}

// The next word or argument, unless that is a long flag.
static struct secret following(const struct cursor *cursor, const char *after) {
    after += is_quote(*after);
    struct secret next = {0};
    if (scan_is_space(*after)) {
        next.start = after + strspn(after, "\\" SPACES);
        next.end = end_of_word(next.start);
    } else if (!*after && after < cursor->end) {
        next = (struct secret){after + 1, after + 1 + strlen(after + 1)};
    }
    return next.start && strncmp(next.start, "--", 2) != 0 ? next : (struct secret){0};
}

// As in `curl -u USER:PASSWORD`.
static struct secret after_colon(struct secret word) {
    const char *colon =
        word.start ? memchr(word.start, ':', (size_t)(word.end - word.start)) : NULL;
    return colon ? (struct secret){colon + 1, word.end} : (struct secret){0};
}

// The user's name goes too, since it may be a token. A password may hold a slash, and a port not.
static struct secret in_url(const char *authority) {
    size_t length = strcspn(authority, "/" SPACES);
    const char *sign = memrchr(authority, '@', length), *colon = memchr(authority, ':', length);
    if (!sign && colon && colon + 1 + strspn(colon + 1, "0123456789") < authority + length)
        sign = memrchr(authority, '@', strcspn(authority, SPACES));
    return sign ? (struct secret){authority, sign} : (struct secret){0};
}

static bool looks_like_token(const char *word, size_t length) {
    static const char *const starts[] = {"hf_",         "sk-",    "ghp_", "gho_", "ghs_",
                                         "github_pat_", "glpat-", "xox",  "AKIA", "ASIA",
                                         "eyJ",         "nvapi-", NULL};
    const char *const *start = starts;
    while (*start && strncmp(word, *start, strlen(*start)) != 0)
        start++;
    size_t run = 0;
    for (size_t i = 0; *start && i < length && run < RANDOM_RUN; i++)
        run = is_alphanumeric(word[i]) ? run + 1 : 0;
    return run == RANDOM_RUN;
}

// The secret that this word is, or announces.
static struct secret find(const struct cursor *cursor, const char *word, const char *after) {
    size_t length = (size_t)(after - word);
    if (looks_like_token(word, length))
        return (struct secret){word, after};
    if (strncmp(after, "://", 3) == 0)
        return in_url(after + 3);
    if (is_word(word, length, "-u") || is_word(word, length, "--user"))
        return after_colon(*after == '=' ? (struct secret){after, end_of_word(after)}
                                         : following(cursor, after));
    if (is_word(word, length, "bearer"))
        return following(cursor, after);
    if (!secrets_is_name(word, length))
        return (struct secret){0};
    struct secret secret = assigned(cursor, word, after);
    return secret.start || *word != '-' ? secret : following(cursor, after);
}

static void enter_argument(struct cursor *cursor, const char *argument) {
    const char *last = cursor->argument;
    cursor->is_script = last[0] == '-' && last[1] != '-' && ends_with(last, strlen(last), "c");
    cursor->argument = argument;
}

static size_t append(char *out, size_t used, size_t capacity, const char *from, size_t size_bytes) {
    size_t room = capacity - 1 - used, taken = size_bytes < room ? size_bytes : room;
    memcpy(out + used, from, taken);
    out[used + taken] = '\0';
    return used + taken;
}

size_t secrets_mask(const char *text, size_t size_bytes, char *out, size_t capacity) {
    struct cursor cursor = {text + size_bytes, text, true};
    const char *copied = text;
    size_t used = 0;
    for (const char *at = text; at < cursor.end;) {
        const char *word = at;
        while (is_in_name(*at))
            at++;
        if (at == word) {
            if (!*at++)
                enter_argument(&cursor, at);
            continue;
        }
        struct secret secret = find(&cursor, word, at);
        if (secret.start == secret.end)
            continue;
        used = append(out, used, capacity, copied, (size_t)(secret.start - copied));
        used = append(out, used, capacity, SECRETS_MASK, strlen(SECRETS_MASK));
        copied = at = secret.end;
    }
    return append(out, used, capacity, copied, (size_t)(cursor.end - copied));
}
