// A trace's frame and object records, and what frames.h has made of them so far. It is part of the
// catalog. Zeroed, it is empty.
#ifndef GPUSHIM_MODEL_FRAME_TABLE_H
#define GPUSHIM_MODEL_FRAME_TABLE_H

#include "trace/model/debug_info.h"

struct known_object {
    struct text path, build_id;
    bool sought;
    struct debug_info *debug; // NULL if there is none
};

// Of `worded`: one record's frames, innermost first. Inlining makes them several.
struct frame_span {
    uint32_t first, count;
};

struct known_frame {
    struct record_frame record;
    struct frame_span words; // empty until needed
    uint32_t site;           // of the stack that ends here: an index in `worded` plus 1, or 0
    uint64_t visit;
};

struct frame_table {
    struct idmap frame_ids, object_ids;
    LIST(struct known_frame) frames;
    LIST(struct known_object) objects;
    struct dictionary texts;

    LIST(struct frame) worded;
    struct dictionary places; // many records differ only in their callers
    LIST(struct frame_span) place_words;
    LIST(uint32_t) path; // the latest stack, as indexes in `worded`, innermost first
    LIST(struct frame) stack;
    uint64_t visits;
};

void frame_table_add_frame(struct frame_table *table, const struct record_frame *frame);
void frame_table_add_object(struct frame_table *table, const struct record_object *object);
void frame_table_free(struct frame_table *table);

#endif
