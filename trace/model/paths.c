#include "trace/model/paths.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { WORDS_LIMIT = 1 << 20, WORD_BYTES_LIMIT = 64 << 20, KIND_BITS = 4, WORD_BITS = 24 };

enum { SPELLED_WORD_BYTES = 1024 };

static const char other[] = "(other)";

// A number after one of these only says which turn it is. One after "layer" says where, and stays.
static const char *const counters[] = {"timestep", "microbatch", "minibatch", "step",
                                       "iter",     "iteration",  "epoch",     "batch",
                                       "request",  "seq",        "op_id"};

void paths_init(struct paths *paths) {
    *paths = (struct paths){0};
    dictionary_add(&paths->words, text_of(other));
    idmap_add(&paths->keys, 0);
    *LIST_ADD(paths->list) = (struct path){0};
}

void paths_free(struct paths *paths) {
    free(paths->list.items);
    idmap_free(&paths->keys);
    dictionary_free(&paths->words);
}

uint32_t paths_word(struct paths *paths, struct text text) {
    size_t count = paths->words.texts.count;
    if (!text.data)
        return NO_WORD;
    if (count < WORDS_LIMIT && paths->word_bytes < WORD_BYTES_LIMIT) {
        size_t index = dictionary_add(&paths->words, text);
        paths->word_bytes += index == count ? text.size : 0;
        return (uint32_t)index + 1;
    }
    size_t index = dictionary_find(&paths->words, text);
    paths->full |= index == IDMAP_ABSENT;
    return index == IDMAP_ABSENT ? 1 : (uint32_t)index + 1;
}

struct text paths_text(const struct paths *paths, uint32_t word) {
    return word ? paths->words.texts.items[word - 1] : text_of(NULL);
}

// It must be a word, or a capitalised part of one: "ProfilerStep" counts, and "writer" does not.
static bool ends_in_counter(const char *text, size_t size) {
    while (size && text[size - 1] && strchr(" _-#:=/.[(", text[size - 1]))
        size--;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        size_t length = strlen(counters[i]);
        if (size >= length && strncasecmp(text + size - length, counters[i], length) == 0)
            return length == size || !isalpha((unsigned char)text[size - length - 1]) ||
                   !islower((unsigned char)text[size - length]);
    }
    return false;
}

uint32_t paths_label(struct paths *paths, struct text text) {
    char *general = heap_zeroed((size_t)text.size + 1, 1);
    uint32_t size = 0;
    for (size_t at = 0; at < text.size;) {
        size_t digits = 0;
        while (at + digits < text.size && isdigit((unsigned char)text.data[at + digits]))
            digits++;
        size_t length = greater(digits, 1);
        if (digits && ends_in_counter(text.data, at)) {
            general[size++] = 'N';
        } else {
            memcpy(general + size, text.data + at, length);
            size += (uint32_t)length;
        }
        at += length;
    }
    uint32_t word = paths_word(paths, (struct text){general, size});
    free(general);
    return word;
}

static void add_path(struct paths *paths, uint32_t parent, enum path_kind kind, uint32_t word) {
    struct path path = paths->list.items[parent];
    path.parent = parent;
    path.kind = kind;
    path.word = word;
    path.detail = NO_WORD;
    path.children = 0;
    path.own = false;
    paths->list.items[parent].children++;
    if (kind == PATH_NVTX || kind == PATH_LABEL)
        path.label = word;
    else if (kind == PATH_MODULE)
        path.module = word;
    else if (kind == PATH_OPERATOR || kind == PATH_AUTOGRAD)
        path.op = word;
    *LIST_ADD(paths->list) = path;
}

uint32_t paths_child(struct paths *paths, uint32_t parent, enum path_kind kind, uint32_t word,
                     uint32_t detail) {
    uint64_t key = ((uint64_t)parent << WORD_BITS | word) << KIND_BITS | kind;
    bool has_room = paths->list.count < PATHS_LIMIT;
    size_t index = has_room ? idmap_add(&paths->keys, key) : idmap_find(&paths->keys, key);
    if (index == IDMAP_ABSENT) {
        paths->full = true;
        return parent;
    }
    if (index == paths->list.count)
        add_path(paths, parent, kind, word);
    if (detail)
        paths->list.items[index].detail = detail;
    return (uint32_t)index;
}

bool paths_frame_tells(const struct paths *paths, uint32_t path) {
    const struct path *frame = &paths->list.items[path];
    return frame->own || paths->list.items[frame->parent].children > 1;
}

struct text paths_spell(const struct paths *paths, uint32_t path) {
    static const char between[3] = {' ', '>', ' '};
    const struct path *list = paths->list.items;
    size_t size = 0;
    for (uint32_t at = path; at != PATH_ROOT; at = list[at].parent)
        size += lesser(paths_text(paths, list[at].word).size, SPELLED_WORD_BYTES) +
                (at != path) * sizeof between;
    char *text = path == PATH_ROOT ? NULL : heap_zeroed(size + 1, 1);
    for (size_t at = path, end = size; at != PATH_ROOT; at = list[at].parent) {
        struct text word = paths_text(paths, list[at].word);
        size_t length = lesser(word.size, SPELLED_WORD_BYTES);
        if (at != path)
            memcpy(text + (end -= sizeof between), between, sizeof between);
        memcpy(text + (end -= length), word.data, length);
    }
    return (struct text){text, (uint32_t)size};
}
