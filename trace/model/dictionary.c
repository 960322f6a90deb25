#include "trace/model/dictionary.h"

// The key under which the text is, or would go: texts with equal hashes take successive keys.
static uint64_t key_of(const struct dictionary *dictionary, struct text text) {
    uint64_t key = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < text.size; i++)
        key = (key ^ (unsigned char)text.data[i]) * UINT64_C(0x100000001b3);
    for (;; key++) {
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

void dictionary_free(struct dictionary *dictionary) {
    for (size_t i = 0; i < dictionary->texts.count; i++)
        free((char *)dictionary->texts.items[i].data);
    free(dictionary->texts.items);
    idmap_free(&dictionary->hashes);
    *dictionary = (struct dictionary){0};
}
