#include "trace/model/dictionary.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

// Kernels' names are long, so it takes eight bytes at a time.
uint64_t dictionary_hash(struct text text) {
    uint64_t hash = mix(0, text.size), word;
    size_t at = 0;
    for (; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; at < text.size; at++)
        word = word << 8 | (unsigned char)text.data[at];
    return mix(hash, word);
}

// The key under which the text is, or would go: texts with equal hashes take successive keys.
static uint64_t key_of(const struct dictionary *dictionary, struct text text) {
    for (uint64_t key = dictionary_hash(text);; key++) {
        size_t index = idmap_find(&dictionary->hashes, key);
        if (index == IDMAP_ABSENT || text_equal(dictionary->texts.items[index], text))
            return key;
    }
}

size_t dictionary_find(const struct dictionary *dictionary, struct text text) {
    return idmap_find(&dictionary->hashes, key_of(dictionary, text));
}

size_t dictionary_add(struct dictionary *dictionary, struct text text) {
    size_t index = idmap_add(&dictionary->hashes, key_of(dictionary, text));
    if (index == dictionary->texts.count)
        *LIST_ADD(dictionary->texts) = (struct text){heap_copy(text.data, text.size), text.size};
    return index;
}

struct text dictionary_keep(struct dictionary *dictionary, struct text text) {
    size_t index = dictionary_add(dictionary, text);
    return dictionary->texts.items[index];
}

struct text dictionary_keep_known(struct dictionary *dictionary, struct text text) {
    return text.data ? dictionary_keep(dictionary, text) : text;
}

void dictionary_free(struct dictionary *dictionary) {
    for (size_t i = 0; i < dictionary->texts.count; i++)
        free((char *)dictionary->texts.items[i].data);
    free(dictionary->texts.items);
    idmap_free(&dictionary->hashes);
    *dictionary = (struct dictionary){0};
}
