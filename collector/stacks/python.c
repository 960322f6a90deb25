#include "collector/stacks/python.h"

#include "collector/stacks/mix.h"

// Past the depth limit, the chain is followed this far for the last anchor.
enum { CHAIN_LIMIT = 1 << 16 };

// From 3.13 a frame may run something else.
static inline bool is_code(struct python_stack *stack, const char *object) {
    const char *type = object ? pointer_at(object, OBJECT_TYPE) : NULL;
    if (type && type != stack->code_type && !strcmp(pointer_at(type, TYPE_NAME), "code"))
        stack->code_type = type;
    return type && type == stack->code_type;
}

static inline bool read_frame(struct python_stack *stack, const char *frame,
                              struct python_frame *out) {
    const char *code = python_frame_code(stack->layout, frame);
    return is_code(stack, code) && python_frame_place(stack->layout, frame, code, out);
}

static inline uint64_t mix_frame(uint64_t hash, struct python_stack *stack,
                                 const struct python_frame *frame) {
    const struct python_layout *layout = stack->layout;
    uint64_t version = layout->version ? (uint32_t)int_at(frame->code, layout->version) : 0;
    uint64_t code = version ? (uintptr_t)frame->code
                            : python_code_hash(layout, frame->code, &stack->line_tables);
    return mix(hash, mix(code * MIX_FACTOR, version << 32 | (uint32_t)frame->instruction));
}

// Where the run of the loop is, if it begins with this frame.
static inline const char *anchor_of(const struct python_layout *layout, const char *frame,
                                    const char **cframe) {
    if (layout->minor >= 12)
        return frame[layout->owner] >= OWNED_BY_NATIVE_STACK_FROM ? frame : NULL;
    const char *run = *cframe;
    if (!run || (layout->is_entry && !frame[layout->is_entry]))
        return NULL;
    *cframe = pointer_at(run, layout->cframe_previous);
    return run;
}

uint64_t python_read(struct python_stack *stack, struct python_thread thread, uint64_t hash) {
    const struct python_layout *layout = stack->layout = thread.layout;
    const char *cframe =
        layout->thread_cframe ? pointer_at(thread.state, layout->thread_cframe) : NULL;
    const char *frame = layout->thread_frame ? pointer_at(thread.state, layout->thread_frame)
                        : cframe             ? pointer_at(cframe, layout->cframe_frame)
                                             : NULL;
    size_t count = 0;
    for (size_t i = 0; frame && i < CHAIN_LIMIT; i++, frame = pointer_at(frame, layout->previous)) {
        const char *anchor = anchor_of(layout, frame, &cframe);
        if (anchor != frame && count <= STACK_DEPTH_LIMIT &&
            read_frame(stack, frame, &stack->frames[count]))
            hash = mix_frame(hash, stack, &stack->frames[count++]);
        if (!anchor || !count || stack->frames[count - 1].anchor)
            continue;
        stack->frames[count - 1].anchor = (uintptr_t)anchor;
        hash = mix(hash, count);
        if (count > STACK_DEPTH_LIMIT)
            break;
    }
    stack->count = count;
    return hash;
}

struct tree_frame python_describe(struct python_stack *stack, size_t index) {
    const struct python_layout *layout = stack->layout;
    const char *code = stack->frames[index].code;
    struct tree_frame frame = {.language = FRAME_PYTHON};
    frame.function = python_code_text(layout, pointer_at(code, layout->name), stack->scratch);
    frame.file = python_code_text(layout, pointer_at(code, layout->file), stack->scratch);
    frame.line = python_code_line(layout, code, stack->frames[index].instruction);
    return frame;
}
