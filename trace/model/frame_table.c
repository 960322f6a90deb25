#include "trace/model/frame_table.h"

// A frame is written again once its symbol is known, and records come in any order.
void frame_table_add_frame(struct frame_table *table, const struct record_frame *frame) {
    size_t index = idmap_add(&table->frame_ids, frame->id);
    LIST_RESERVE(table->frames, index + 1);
    if (frame->function || !table->frames.items[index].record.function)
        table->frames.items[index] = (struct known_frame){.record = *frame};
}

void frame_table_add_object(struct frame_table *table, const struct record_object *object) {
    if (idmap_add(&table->object_ids, object->id) == table->objects.count)
        *LIST_ADD(table->objects) =
            (struct known_object){.path = dictionary_keep(&table->texts, object->path),
                                  .build_id = dictionary_keep(&table->texts, object->build_id)};
}

void frame_table_free(struct frame_table *table) {
    for (size_t i = 0; i < table->objects.count; i++)
        debug_info_close(table->objects.items[i].debug);
    idmap_free(&table->frame_ids);
    idmap_free(&table->object_ids);
    dictionary_free(&table->texts);
    dictionary_free(&table->places);
    free(table->frames.items);
    free(table->objects.items);
    free(table->worded.items);
    free(table->place_words.items);
    free(table->path.items);
    free(table->stack.items);
}
