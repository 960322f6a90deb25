#include "trace/model/frames.h"

#include "trace/model/demangle.h"
#include "trace/model/frame_owner.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

// Both are far above what a job writes.
enum { INLINED_LIMIT = 64, DEPTH_LIMIT = 4096 };

static struct known_frame *find_frame(struct frame_table *table, uint64_t id) {
    size_t index = idmap_find(&table->frame_ids, id);
    return index == IDMAP_ABSENT ? NULL : &table->frames.items[index];
}

static struct text name_or_none(struct catalog *catalog, uint32_t id) {
    return id ? catalog_name(catalog, id) : text_of(NULL);
}

static struct text keep_demangled(struct frame_table *table, struct text name) {
    if (!name.data)
        return name;
    struct text plain = demangle(name), kept = dictionary_keep(&table->texts, plain);
    free((char *)plain.data);
    return kept;
}

// A frame with no caller only tells whose memory a block is, and nobody misses its line.
static size_t find_lines(struct known_object *object, const struct record_frame *record,
                         struct frame frames[INLINED_LIMIT]) {
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (record->parent && debug_info_problem() && !atomic_flag_test_and_set(&warned))
        warning("native frames have no files or lines without libdw (Debian's libdw1)");
    if (!object->sought)
        object->debug = debug_info_open(object->path, object->build_id);
    object->sought = true;
    return object->debug ? debug_info_find(object->debug, record->address, frames, INLINED_LIMIT)
                         : 0;
}

static struct frame_span put_in_words(struct catalog *catalog, const struct record_frame *record) {
    struct frame_table *table = &catalog->frames;
    size_t index = idmap_find(&table->object_ids, record->object);
    struct known_object *object = index == IDMAP_ABSENT ? NULL : &table->objects.items[index];
    struct frame found[INLINED_LIMIT];
    size_t count = object ? find_lines(object, record, found) : 0;
    if (!count)
        found[count++] =
            (struct frame){.file = name_or_none(catalog, record->file), .line = record->line};
    if (record->function)
        found[count - 1].function = catalog_name(catalog, record->function);
    ARRAY_EACH (struct frame, frame, found, count) {
        frame->language = record->language <= FRAME_BACKWARD ? record->language : FRAME_NATIVE;
        frame->address = record->address;
        frame->object = object ? object->path : text_of(NULL);
        if (frame->language == FRAME_NATIVE)
            frame->function = keep_demangled(table, frame->function);
        frame->claim = frame_owner_claim(table, frame);
        *LIST_ADD(table->worded) = *frame;
    }
    return (struct frame_span){(uint32_t)(table->worded.count - count), (uint32_t)count};
}

static struct frame_span words_for(struct catalog *catalog, const struct record_frame *record) {
    struct frame_table *table = &catalog->frames;
    const uint64_t key[] = {record->language, record->object, record->address,
                            record->function, record->file,   record->line};
    size_t index = dictionary_add(&table->places, (struct text){(const char *)key, sizeof key});
    if (index == table->place_words.count) {
        struct frame_span words = put_in_words(catalog, record);
        *LIST_ADD(table->place_words) = words;
    }
    return table->place_words.items[index];
}

static void follow(struct catalog *catalog, uint64_t id) {
    struct frame_table *table = &catalog->frames;
    table->path.count = 0;
    table->visits++;
    while (id) {
        struct known_frame *frame = find_frame(table, id);
        if (!frame || frame->visit == table->visits || table->path.count >= DEPTH_LIMIT) {
            struct frame_span cut =
                words_for(catalog, &(struct record_frame){.language = FRAME_CUT});
            *LIST_ADD(table->path) = cut.first;
            return;
        }
        frame->visit = table->visits;
        if (!frame->words.count)
            frame->words = words_for(catalog, &frame->record);
        for (uint32_t i = 0; i < frame->words.count; i++)
            *LIST_ADD(table->path) = frame->words.first + i;
        id = frame->record.parent;
    }
}

struct stack frames_of_stack(struct trace *trace, uint64_t stack) {
    struct frame_table *table = &trace->catalog.frames;
    follow(&trace->catalog, stack);
    table->stack.count = 0;
    for (size_t i = table->path.count; i--;)
        *LIST_ADD(table->stack) = table->worded.items[table->path.items[i]];
    size_t chosen = frame_owner_choose(table->stack.items, table->stack.count);
    struct known_frame *innermost = stack ? find_frame(table, stack) : NULL;
    if (innermost)
        innermost->site = table->path.items[table->path.count - 1 - chosen] + 1;
    return (struct stack){table->stack.items, table->stack.count};
}

struct frame frames_site(struct trace *trace, uint64_t stack) {
    struct frame_table *table = &trace->catalog.frames;
    struct known_frame *innermost = stack ? find_frame(table, stack) : NULL;
    if (!innermost)
        return (struct frame){0};
    if (!innermost->site)
        frames_of_stack(trace, stack);
    return table->worded.items[innermost->site - 1];
}

static char *file_name(struct text path) {
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    size_t skipped = slash ? (size_t)(slash + 1 - path.data) : 0;
    return text_printable((struct text){path.size ? path.data + skipped : "", path.size - skipped});
}

char *frames_describe(const struct frame *frame) {
    if (frame->language == FRAME_CUT || frame->language == FRAME_BACKWARD)
        return heap_printf(frame->language == FRAME_CUT ? "(frames left out)" : "(backward)");
    char *place = file_name(frame->file.size ? frame->file : frame->object);
    char *function = text_printable(frame->function.size ? frame->function : text_of(""));
    char line[16] = "", *words;
    if (frame->line)
        snprintf(line, sizeof line, ":%" PRIu32, frame->line);
    if (frame->file.size)
        words = heap_printf("%s%s%s%s", place, line, function[0] ? " in " : "", function);
    else if (function[0])
        words = heap_printf(place[0] ? "%s (%s)" : "%s%s", function, place);
    else if (frame->address)
        words = heap_printf("%s%s0x%" PRIx64, place, place[0] ? "+" : "", frame->address);
    else
        words = heap_printf("unknown");
    free(place);
    free(function);
    return words;
}
