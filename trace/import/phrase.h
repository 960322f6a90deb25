// Picks words and numbers out of the names that other tools give things. Any thread.
#ifndef GPUSHIM_IMPORT_PHRASE_H
#define GPUSHIM_IMPORT_PHRASE_H

#include "trace/model/text.h"

// If the text starts with `prefix`, takes that off.
bool phrase_take(struct text *text, const char *prefix);

// What follows the first `mark`; it has no data if there is none.
struct text phrase_after(struct text text, const char *mark);

// Takes the digits that the text starts with.
struct maybe phrase_take_number(struct text *text);
struct maybe phrase_number_after(struct text text, const char *mark);

#endif
