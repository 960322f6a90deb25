// A kernel's name taken apart for the screen: its function, and the words of its template arguments
// that say what it computes. Any thread.
#ifndef GPUSHIM_EXPORT_RENDER_NAME_PARTS_H
#define GPUSHIM_EXPORT_RENDER_NAME_PARTS_H

#include "trace/model/text.h"

enum { NAME_WORDS_MOST = 6 };

// The texts point into `whole`, which is printable, and is the caller's to free.
struct name_parts {
    char *whole;
    struct text head;
    struct text words[NAME_WORDS_MOST];
    size_t word_count;
    bool telling; // the first word is more than a plain type
};

// What does not look like a C++ function is all head.
struct name_parts name_take_apart(struct text name);

bool name_is_word_byte(char byte);
bool name_is_among(struct text word, const char *list); // words, each between spaces

#endif
