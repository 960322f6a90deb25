#include "trace/model/frames.h"

struct stack frames_of_stack(struct trace *trace, uint64_t stack) {
    (void)trace, (void)stack;
    return (struct stack){0};
}

struct frame frames_site(struct trace *trace, uint64_t stack) {
    (void)trace, (void)stack;
    return (struct frame){0};
}

char *frames_describe(const struct frame *frame) {
    (void)frame;
    return heap_printf("unknown");
}
