#include "trace/export/page/trim.h"

#include "trace/model/heap.h"

#include <stdbool.h>
#include <string.h>

enum { KEY_BYTES = 96 };

// An open object or list. Commas are dropped as they come, and made anew.
struct level {
    bool is_list, in_item, follows;
    size_t start_bytes, left_out;
    char key[KEY_BYTES]; // of the current member, with its quotes
    size_t key_bytes;
};

struct trimmer {
    FILE *out;
    struct trim trim;
    LIST(struct level) levels;
    size_t written_bytes;
    size_t muted_depth; // of the level whose item is being dropped, or 0
    bool in_text, after_backslash, clipped;
    size_t text_bytes, digits_due;
};

static struct level *innermost(struct trimmer *trimmer) {
    return &trimmer->levels.items[trimmer->levels.count - 1];
}

static void put(struct trimmer *trimmer, const char *data, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes && !trimmer->muted_depth; i++) {
        if (data[i] == '<')
            fputs_unlocked("\\u003c", trimmer->out);
        else
            putc_unlocked(data[i], trimmer->out);
        trimmer->written_bytes += data[i] == '<' ? 6 : 1;
    }
}

static void put_or_keep(struct trimmer *trimmer, char byte) {
    struct level *level = innermost(trimmer);
    if (level->in_item)
        put(trimmer, &byte, 1);
    else if (level->key_bytes < KEY_BYTES - 1)
        level->key[level->key_bytes++] = byte;
}

static void take_text(struct trimmer *trimmer, char byte) {
    bool escaped = trimmer->after_backslash || trimmer->digits_due;
    if (trimmer->after_backslash)
        trimmer->digits_due = byte == 'u' ? 4 : 0;
    else if (trimmer->digits_due)
        trimmer->digits_due--;
    trimmer->after_backslash = !escaped && byte == '\\';
    trimmer->in_text = escaped || byte != '"';
    bool starts_character = trimmer->in_text && !escaped && (byte & 0xc0) != 0x80;
    if (starts_character && !trimmer->clipped && trimmer->text_bytes >= PAGE_TEXT_BYTES) {
        trimmer->clipped = true;
        for (const char *at = "\\u2026"; *at; at++)
            put_or_keep(trimmer, *at);
    }
    trimmer->text_bytes += byte == '<' ? 6 : 1;
    if (!trimmer->clipped || !trimmer->in_text)
        put_or_keep(trimmer, byte);
}

static bool is_wanted(const struct trimmer *trimmer, const struct level *level) {
    const struct trim *trim = &trimmer->trim;
    if (!level->is_list)
        return level->key_bytes < KEY_BYTES - 1 &&
               !(trim->unwanted && strstr(trim->unwanted, level->key));
    size_t most_bytes = trimmer->levels.count == 2 ? trim->list_bytes : trim->inner_list_bytes;
    return !most_bytes || trimmer->written_bytes - level->start_bytes < most_bytes;
}

static void start_item(struct trimmer *trimmer) {
    struct level *level = innermost(trimmer);
    level->in_item = true;
    level->key[level->key_bytes] = '\0';
    if (trimmer->muted_depth)
        return;
    if (!is_wanted(trimmer, level)) {
        level->left_out += level->is_list;
        trimmer->muted_depth = trimmer->levels.count;
        return;
    }
    put(trimmer, ",", level->follows);
    put(trimmer, level->key, level->key_bytes);
    level->follows = true;
}

static void end_item(struct trimmer *trimmer) {
    innermost(trimmer)->in_item = false;
    innermost(trimmer)->key_bytes = 0;
    if (trimmer->muted_depth == trimmer->levels.count)
        trimmer->muted_depth = 0;
}

static void close_level(struct trimmer *trimmer, char bracket) {
    size_t left_out = innermost(trimmer)->left_out;
    end_item(trimmer);
    put(trimmer, &bracket, 1);
    if (!--trimmer->levels.count || !left_out || innermost(trimmer)->is_list)
        return;
    const struct level *outer = innermost(trimmer);
    char *member =
        heap_printf(",%.*s_left_out\":%zu", (int)outer->key_bytes - 1, outer->key, left_out);
    put(trimmer, member, strlen(member));
    free(member);
}

static void take_value(struct trimmer *trimmer, char byte) {
    if (trimmer->levels.count) {
        const struct level *level = innermost(trimmer);
        if (!level->in_item && (level->is_list || byte == ':'))
            start_item(trimmer);
        put_or_keep(trimmer, byte);
    } else {
        put(trimmer, &byte, 1);
    }
    if (byte == '{' || byte == '[')
        *LIST_ADD(trimmer->levels) =
            (struct level){.is_list = byte == '[', .start_bytes = trimmer->written_bytes};
    trimmer->in_text = byte == '"';
    trimmer->text_bytes = 0;
    trimmer->clipped = false;
}

static ssize_t take(void *cookie, const char *data, size_t size_bytes) {
    struct trimmer *trimmer = cookie;
    ARRAY_EACH (const char, at, data, size_bytes) {
        if (trimmer->in_text)
            take_text(trimmer, *at);
        else if (*at == ',')
            end_item(trimmer);
        else if (*at == '}' || *at == ']')
            close_level(trimmer, *at);
        else if (*at != ' ' && *at != '\n')
            take_value(trimmer, *at);
    }
    return (ssize_t)size_bytes;
}

static int stop(void *cookie) {
    struct trimmer *trimmer = cookie;
    free(trimmer->levels.items);
    free(trimmer);
    return 0;
}

FILE *trim_open(FILE *out, struct trim trim) {
    struct trimmer *trimmer = heap_zeroed(1, sizeof *trimmer);
    *trimmer = (struct trimmer){.out = out, .trim = trim};
    FILE *in = fopencookie(trimmer, "w", (cookie_io_functions_t){.write = take, .close = stop});
    if (!in)
        fail_without_memory();
    return in;
}
