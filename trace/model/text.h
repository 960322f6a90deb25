// Users' text, which may hold any bytes: reading it as UTF-8 and making it printable. Any thread.
#ifndef GPUSHIM_MODEL_TEXT_H
#define GPUSHIM_MODEL_TEXT_H

#include "trace/format/schema.h"
#include "trace/model/heap.h"
#include "trace/model/number.h"

// NULL gives a text with no data, which stands for "unknown".
struct text text_of(const char *string);
bool text_equal(struct text a, struct text b);
bool text_is(struct text text, const char *string);
bool text_holds(struct text text, const char *part);
bool text_ends_with(struct text text, const char *suffix);
int text_compare(struct text a, struct text b);

// Unknown unless the text is just a decimal number.
struct maybe text_number(struct text text);

// The bytes in the character at `data`, or 0 if it is not well-formed UTF-8.
size_t text_character(const char *data, size_t size_bytes, uint32_t *code);

// Controls, and characters that hide or reorder their neighbours.
bool text_character_acts(uint32_t code);

// A new string in which such characters and ill-formed bytes are spelled \xNN.
char *text_printable(struct text text);

// A new string in which secrets are masked. `text` is as for secrets_mask.
struct text text_masked(struct text text);

// The greatest length up to `limit_bytes` at which a printable string can be cut.
size_t text_cut(const char *printable, size_t limit_bytes);

#endif
