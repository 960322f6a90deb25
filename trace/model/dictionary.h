// Keeps one copy of each distinct text, under a dense index in order of first sight. Copies are
// terminated, and stay in place. Zeroed, it is empty. Each dictionary belongs to one thread.
#ifndef GPUSHIM_MODEL_DICTIONARY_H
#define GPUSHIM_MODEL_DICTIONARY_H

#include "trace/model/idmap.h"
#include "trace/model/text.h"

struct dictionary {
    LIST(struct text) texts;
    struct idmap hashes;
};

uint64_t dictionary_hash(struct text text);

// IDMAP_ABSENT if it isn't there.
size_t dictionary_find(const struct dictionary *dictionary, struct text text);
size_t dictionary_add(struct dictionary *dictionary, struct text text);

// Adds the text, and returns the dictionary's copy.
struct text dictionary_keep(struct dictionary *dictionary, struct text text);
// The same, but a text with no data stays unknown.
struct text dictionary_keep_known(struct dictionary *dictionary, struct text text);
void dictionary_free(struct dictionary *dictionary);

#endif
