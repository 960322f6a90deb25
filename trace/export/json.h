// Writes JSON as it goes. Texts may hold any bytes: those that are not UTF-8 are spelled \xNN, and
// nothing written can act on a terminal or end a <script>. One thread a writer.
#ifndef GPUSHIM_EXPORT_JSON_H
#define GPUSHIM_EXPORT_JSON_H

#include "trace/model/text.h"

#include <stdio.h>

struct json {
    FILE *out;
    unsigned depth;
    bool follows; // a comma is due
};

// `key` is one of our own words, or NULL inside a list, at the top and after json_key.
void json_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_list(struct json *json, const char *key);
void json_end_list(struct json *json);

// An object in a list, on a line of its own.
void json_row(struct json *json);

// A key that is the user's text.
void json_key(struct json *json, struct text key);

void json_number(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, bool negative, uint64_t size);
void json_maybe(struct json *json, const char *key, struct maybe number);
void json_flag(struct json *json, const char *key, bool value);

// Thousandths, with all three decimals and no rounding.
void json_signed_thousandths(struct json *json, const char *key, bool negative, uint64_t size);

// A text with no data, or a NULL string, is null.
void json_text(struct json *json, const char *key, struct text text);
void json_string(struct json *json, const char *key, const char *string);

// For a text that is written many times: a new string, quotes included, for json_quoted.
char *json_quote(struct text text);
void json_quoted(struct json *json, const char *key, const char *quoted);

#endif
