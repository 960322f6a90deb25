#include "trace/export/json.h"

static void put(struct json *json, const char *string) {
    for (; *string; string++)
        putc_unlocked(*string, json->out);
}

// HolisticTraceAnalysis finds a trace's rank only if a space follows the colon.
static void start_value(struct json *json, const char *key) {
    if (json->follows)
        put(json, ", ");
    json->follows = true;
    if (!key)
        return;
    put(json, "\"");
    put(json, key);
    put(json, "\": ");
}

static void open_with(struct json *json, const char *key, const char *bracket) {
    start_value(json, key);
    put(json, bracket);
    json->follows = false;
    json->depth++;
}

static void close_with(struct json *json, const char *bracket) {
    put(json, bracket);
    json->follows = true;
    if (--json->depth == 0)
        put(json, "\n");
}

void json_object(struct json *json, const char *key) {
    open_with(json, key, "{");
}

void json_end_object(struct json *json) {
    close_with(json, "}");
}

void json_list(struct json *json, const char *key) {
    open_with(json, key, "[");
}

void json_end_list(struct json *json) {
    close_with(json, "]");
}

void json_row(struct json *json) {
    put(json, json->follows ? ",\n" : "\n");
    json->follows = false;
    json_object(json, NULL);
}

static void put_digits(struct json *json, uint64_t value, int least_digits) {
    char digits[24], *at = &digits[sizeof digits - 1];
    *at = '\0';
    for (; value || least_digits > 0; value /= 10, least_digits--)
        *--at = (char)('0' + value % 10);
    put(json, at);
}

void json_signed(struct json *json, const char *key, bool negative, uint64_t size) {
    start_value(json, key);
    if (negative && size)
        put(json, "-");
    put_digits(json, size, 1);
}

void json_number(struct json *json, const char *key, uint64_t value) {
    json_signed(json, key, false, value);
}

void json_signed_thousandths(struct json *json, const char *key, bool negative, uint64_t size) {
    start_value(json, key);
    if (negative && size)
        put(json, "-");
    put_digits(json, size / 1000, 1);
    put(json, ".");
    put_digits(json, size % 1000, 3);
}

void json_quoted(struct json *json, const char *key, const char *quoted) {
    start_value(json, key);
    fputs_unlocked(quoted, json->out);
}

void json_maybe(struct json *json, const char *key, struct maybe number) {
    if (number.known)
        json_number(json, key, number.value);
    else
        json_quoted(json, key, "null");
}

void json_flag(struct json *json, const char *key, bool value) {
    json_quoted(json, key, value ? "true" : "false");
}

static void put_text(FILE *out, struct text text) {
    putc_unlocked('"', out);
    for (size_t at = 0, length; at < text.size; at += length ? length : 1) {
        uint32_t code;
        length = text_character(text.data + at, text.size - at, &code);
        if (!length) {
            fprintf(out, "\\\\x%02x", (unsigned char)text.data[at]);
        } else if (text_character_acts(code)) {
            fprintf(out, "\\u%04x", code);
        } else {
            if (code == '"' || code == '\\' || (code == '/' && at && text.data[at - 1] == '<'))
                putc_unlocked('\\', out);
            for (size_t i = 0; i < length; i++)
                putc_unlocked(text.data[at + i], out);
        }
    }
    putc_unlocked('"', out);
}

void json_text(struct json *json, const char *key, struct text text) {
    start_value(json, key);
    if (text.data)
        put_text(json->out, text);
    else
        put(json, "null");
}

void json_string(struct json *json, const char *key, const char *string) {
    json_text(json, key, text_of(string));
}

void json_key(struct json *json, struct text key) {
    start_value(json, NULL);
    put_text(json->out, key);
    put(json, ": ");
    json->follows = false;
}

char *json_quote(struct text text) {
    char *quoted = NULL;
    size_t size_bytes;
    FILE *out = open_memstream(&quoted, &size_bytes);
    if (!out)
        fail_without_memory();
    put_text(out, text);
    if (fclose(out) != 0)
        fail_without_memory();
    return quoted;
}
