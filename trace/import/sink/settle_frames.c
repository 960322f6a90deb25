#include "trace/import/sink/settle_frames.h"

#include <string.h>

static struct text between(const char *from, const char *to) {
    return (struct text){from, (uint32_t)(to - from)};
}

// Words that are not "FILE(LINE): FUNCTION" are all the function's.
static void describe(struct sink *sink, uint32_t name, struct record_frame *frame) {
    struct text words = sink_text(sink, name);
    const char *close = memmem(words.data, words.size, "): ", 3);
    const char *open = close ? memrchr(words.data, '(', (size_t)(close - words.data)) : NULL;
    struct maybe line = open ? text_number(between(open + 1, close)) : (struct maybe){0};
    frame->function = name;
    if (!line.known)
        return;
    frame->line = (uint32_t)line.value;
    frame->file = sink_name(sink, between(words.data, open));
    frame->function = sink_name(sink, between(close + 3, words.data + words.size));
}

uint32_t settle_frame(struct settled_frames *frames, uint32_t caller, uint32_t name) {
    size_t known_count = frames->ids.keys.count;
    uint32_t id = (uint32_t)idmap_add(&frames->ids, (uint64_t)caller << 32 | name) + 1;
    if (id > known_count) {
        struct record_frame frame = {
            .id = id, .parent = caller, .language = name ? FRAME_PYTHON : FRAME_BACKWARD};
        describe(frames->sink, name, &frame);
        chunks_add(frames->chunks, RECORD_FRAME, &frame);
    }
    return id;
}

static uint32_t parse_stack(struct settled_frames *frames, uint32_t name) {
    struct text rest = sink_text(frames->sink, name);
    uint32_t stack = 0;
    while (rest.size) {
        const char *mark = memrchr(rest.data, ';', rest.size);
        struct text words = between(mark ? mark + 1 : rest.data, rest.data + rest.size);
        if (text_holds(words, "): "))
            stack = settle_frame(frames, stack, sink_name(frames->sink, words));
        rest.size -= words.size + (mark != NULL);
    }
    return stack;
}

uint32_t settle_stack(struct settled_frames *frames, uint32_t name) {
    LIST_RESERVE(frames->stacks, (size_t)name + 1);
    if (!frames->stacks.items[name])
        frames->stacks.items[name] = parse_stack(frames, name) + 1;
    return frames->stacks.items[name] - 1;
}

void settle_frames_free(struct settled_frames *frames) {
    idmap_free(&frames->ids);
    free(frames->stacks.items);
}
