// Turns torch.profiler's "Input Dims" and "Input type" into the words of a range's `detail`.
#include "trace/import/chrome/reader.h"
#include "trace/model/tensor_types.h"

#include <string.h>

enum { LISTED_TENSORS = 4 };

static void say(struct chrome_reader *reader, struct text text) {
    LIST_RESERVE(reader->words, reader->words.count + text.size + 1);
    memcpy(reader->words.items + reader->words.count, text.data, text.size);
    reader->words.count += text.size;
}

#define SAY(reader, literal) say(reader, (struct text){literal, sizeof(literal) - 1})

// After the opening bracket.
static void say_sizes(struct chrome_reader *reader, struct scan *sizes) {
    SAY(reader, "[");
    for (size_t i = 0; scan_item(sizes); i++) {
        struct text size = scan_value(sizes);
        if (i)
            SAY(reader, ", ");
        if (size.size > 2 && memcmp(size.data + size.size - 2, ".0", 2) == 0)
            size.size -= 2;
        say(reader, size.size ? size : text_of("?"));
    }
    SAY(reader, "]");
}

// The types of a list's tensors are not told.
static void say_list(struct chrome_reader *reader, struct scan *list) {
    SAY(reader, "(");
    for (size_t i = 0; scan_item(list); i++) {
        if (i && i <= LISTED_TENSORS)
            SAY(reader, ", ");
        if (i == LISTED_TENSORS)
            SAY(reader, "...");
        if (i < LISTED_TENSORS && scan_enter(list, '['))
            say_sizes(reader, list);
        else
            scan_value(list);
    }
    SAY(reader, ")");
}

// Whether it is a tensor, or several.
static bool say_input(struct chrome_reader *reader, struct scan *dimensions, struct text type) {
    const char *ours = tensor_type_from_torch(type);
    bool listed = scan_enter(dimensions, '[');
    if (listed && scan_peek(dimensions) == '[') {
        say_list(reader, dimensions);
        return true;
    }
    if (listed && (ours || scan_peek(dimensions) != ']')) {
        say(reader, ours ? text_of(ours) : type);
        say_sizes(reader, dimensions);
        return true;
    }
    if (listed)
        scan_item(dimensions);
    else
        scan_value(dimensions);
    SAY(reader, "-");
    return false;
}

uint32_t chrome_shapes(struct chrome_reader *reader) {
    const struct chrome_event *event = &reader->event;
    enum event_key key = event_has(event, ARG_DIMENSIONS) ? ARG_DIMENSIONS : ARG_OLD_DIMENSIONS;
    if (!event_has(event, key))
        return 0;
    struct scan dimensions = scan_inside(event_text(event, key), &reader->copies[0]);
    struct scan types = scan_inside(event_text(event, ARG_TYPES), &reader->copies[1]);
    bool typed = scan_enter(&types, '['), listed = scan_enter(&dimensions, '[');
    size_t kept = 0;
    reader->words.count = 0;
    while (listed && scan_item(&dimensions)) {
        typed = typed && scan_item(&types);
        struct text type = typed ? scan_value(&types) : (struct text){0};
        if (reader->words.count)
            SAY(reader, ", ");
        if (say_input(reader, &dimensions, type.size ? type : text_of("")))
            kept = reader->words.count;
    }
    return sink_name(reader->row->part->sink, (struct text){reader->words.items, (uint32_t)kept});
}
