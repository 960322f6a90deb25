#include "trace/export/snapshot/torch_pickle.h"

#include "trace/model/frames.h"

void torch_number(struct pickle *pickle, const char *key, uint64_t value) {
    pickle_text(pickle, text_of(key));
    pickle_number(pickle, known(value));
}

void torch_word(struct pickle *pickle, const char *key, const char *value) {
    pickle_text(pickle, text_of(key));
    pickle_text(pickle, text_of(value));
}

static void append_frame(struct pickle *pickle, struct text file, uint32_t line, struct text name) {
    pickle_do(pickle, PICKLE_DICT);
    pickle_do(pickle, PICKLE_MARK);
    pickle_text(pickle, text_of("filename"));
    pickle_text(pickle, file);
    torch_number(pickle, "line", line);
    pickle_text(pickle, text_of("name"));
    pickle_text(pickle, name);
    pickle_do(pickle, PICKLE_SET_ITEMS);
    pickle_do(pickle, PICKLE_APPEND);
}

// A block with no stack has its module for a frame.
void torch_frames(struct torch_device *device, const struct block *block) {
    struct pickle *pickle = device->pickle;
    uint32_t module = block->stack ? 0 : block->module;
    size_t index = idmap_add(&device->frame_keys, (uint64_t)module << 32 | block->stack);
    pickle_text(pickle, text_of("frames"));
    if (index < device->frame_memos.count) {
        pickle_recall(pickle, device->frame_memos.items[index]);
        return;
    }
    pickle_do(pickle, PICKLE_LIST);
    *LIST_ADD(device->frame_memos) = pickle_remember(pickle);
    if (module)
        append_frame(pickle, text_of("(module)"), 0, catalog_name(&device->trace->catalog, module));
    struct stack stack =
        block->stack ? frames_of_stack(device->trace, block->stack) : (struct stack){0};
    while (stack.count) {
        const struct frame *frame = &stack.frames[--stack.count];
        char *described = frames_describe(frame);
        append_frame(pickle, frame->file.size ? frame->file : frame->object, frame->line,
                     frame->function.size ? frame->function : text_of(described));
        free(described);
    }
}
