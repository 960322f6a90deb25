#include "trace/analysis/memory/origins.h"

#include "trace/model/frames.h"

#include <string.h>

static struct text keep(struct origins *origins, char *made) {
    struct text kept = dictionary_keep(origins->strings, text_of(made));
    free(made);
    return kept;
}

static struct text file_name(struct text path) {
    const char *slash = memrchr(path.data, '/', path.size);
    return slash ? (struct text){slash + 1, (uint32_t)(path.data + path.size - slash - 1)} : path;
}

static struct text owner_of(struct origins *origins, struct stack stack) {
    struct text owner = {0};
    for (size_t i = stack.count; i-- > 0;) {
        if (!stack.frames[i].object.data)
            continue;
        owner = file_name(stack.frames[i].object);
        if (!text_holds(owner, "libcudart.") && !text_holds(owner, "libcuda.") &&
            !text_holds(owner, "libgpushim"))
            break;
    }
    return dictionary_keep_known(origins->strings, owner);
}

static bool makes_model(const struct frame *frame) {
    return text_holds(frame->file, "torch/nn/modules/") &&
           (text_holds(frame->function, "_apply") || text_holds(frame->function, "__init__"));
}

// The innermost sign counts: an optimizer may call a closure that runs the model.
static enum site_hint hint_of(struct stack stack) {
    enum site_hint hint = HINT_NONE;
    bool python = false, in_optimizer = false;
    ARRAY_EACH (const struct frame, frame, stack.frames, stack.count) {
        if (frame->language == FRAME_BACKWARD)
            return HINT_BACKWARD;
        python |= frame->language == FRAME_PYTHON;
        if (text_holds(frame->file, "torch/optim/"))
            hint = HINT_OPTIMIZER;
        else if (makes_model(frame))
            hint = HINT_MODEL;
        else if (hint == HINT_OPTIMIZER && frame->language == FRAME_PYTHON &&
                 !text_holds(frame->file, "torch/"))
            hint = HINT_NONE;
        in_optimizer |= hint == HINT_OPTIMIZER;
    }
    return hint == HINT_NONE && python && !in_optimizer ? HINT_NO_OPTIMIZER : hint;
}

// Two of these stand between every module and the next.
static bool is_plumbing(const struct frame *frame) {
    return text_holds(frame->file, "torch/nn/modules/module.py") &&
           text_holds(frame->function, "_call_impl");
}

static struct text describe_stack(struct origins *origins, struct stack stack) {
    bool python = false;
    for (size_t i = 0; i < stack.count; i++)
        python |= stack.frames[i].language == FRAME_PYTHON;
    char *joined = NULL;
    ARRAY_EACH (const struct frame, frame, stack.frames, stack.count) {
        if ((python && frame->language == FRAME_NATIVE) || is_plumbing(frame))
            continue;
        char *part = frames_describe(frame), *before = joined;
        joined = heap_printf("%s%s%s", before ? before : "", before ? " > " : "", part);
        free(before);
        free(part);
    }
    return joined ? keep(origins, joined) : text_of(NULL);
}

static struct origin read_site(struct origins *origins, uint32_t id) {
    struct stack stack = frames_of_stack(origins->trace, id);
    if (!stack.count)
        return (struct origin){0};
    struct origin site = {.stack = describe_stack(origins, stack),
                          .owner = owner_of(origins, stack),
                          .hint = hint_of(stack)};
    struct frame frame = frames_site(origins->trace, id);
    site.has_lines = stack.count > 1 || frame.line;
    bool inside = site.has_lines &&
                  (text_holds(frame.object, "libc10") || text_holds(frame.object, "libtorch"));
    site.line = keep(origins, inside ? heap_printf("(PyTorch's own threads, as in backward)")
                                     : frames_describe(&frame));
    return site;
}

struct origin origins_of(struct origins *origins, uint32_t stack) {
    size_t index = idmap_add(&origins->stacks, stack);
    if (index == origins->list.count)
        *LIST_ADD(origins->list) = stack ? read_site(origins, stack) : (struct origin){0};
    return origins->list.items[index];
}

struct text origins_name(struct origins *origins, uint32_t name) {
    return name ? dictionary_keep(origins->strings, catalog_name(&origins->trace->catalog, name))
                : text_of(NULL);
}

void origins_free(struct origins *origins) {
    idmap_free(&origins->stacks);
    free(origins->list.items);
}
