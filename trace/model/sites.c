#include "trace/model/sites.h"

#include "trace/model/frames.h"

static struct site *site_of(struct sites *sites, uint32_t stack) {
    size_t index = idmap_add(&sites->stacks, stack);
    LIST_RESERVE(sites->list, index + 1);
    return &sites->list.items[index];
}

static uint32_t word_of(struct sites *sites, const struct frame *frame) {
    char *described = frames_describe(frame);
    uint32_t word = paths_word(sites->paths, text_of(described));
    free(described);
    return word;
}

uint32_t sites_line(struct sites *sites, uint32_t stack) {
    struct site *site = site_of(sites, stack);
    if (stack && !site->line.known) {
        struct frame frame = frames_site(sites->trace, stack);
        bool found = frame.function.data || frame.file.data || frame.object.data || frame.address;
        site->line = known(found ? word_of(sites, &frame) : NO_WORD);
    }
    return (uint32_t)site->line.value;
}

uint32_t sites_path(struct sites *sites, uint32_t stack) {
    struct site *site = site_of(sites, stack);
    if (stack && !site->path.known) {
        struct stack frames = frames_of_stack(sites->trace, stack);
        uint32_t path = PATH_ROOT;
        ARRAY_EACH (const struct frame, frame, frames.frames, frames.count) {
            path = paths_child(sites->paths, path, PATH_FRAME, word_of(sites, frame), NO_WORD);
            sites->paths->list.items[path].own |= frame->own;
        }
        site->path = known(path);
    }
    return (uint32_t)site->path.value;
}

void sites_free(struct sites *sites) {
    idmap_free(&sites->stacks);
    free(sites->list.items);
}
