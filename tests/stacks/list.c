// usage: list PATH
// Prints each call of a run's first process as a line of JSON, with its stack in full. Texts are in
// hex, so that tests see every byte.
#include "trace/model/cursor.h"
#include "trace/model/demangle.h"
#include "trace/model/frames.h"
#include "trace/model/run.h"

#include <inttypes.h>
#include <stdio.h>

static void print_text(struct text text) {
    printf(text.data ? "\"" : "null");
    for (size_t i = 0; text.data && i < text.size; i++)
        printf("%02x", (uint8_t)text.data[i]);
    printf(text.data ? "\"," : ",");
}

static void print_frame(const struct frame *frame) {
    char *words = frames_describe(frame);
    printf("[");
    print_text(frame->function);
    print_text(frame->file);
    print_text(frame->object);
    print_text(text_of(words));
    printf("%d,%" PRIu32 ",%" PRIu64 "]", frame->language, frame->line, frame->address);
    free(words);
}

// A stack is spelled out only where it first appears.
static void print_call(struct trace *trace, const struct record_call *call, struct idmap *seen) {
    printf("[%d,%" PRIu64 ",%" PRIu32, call->category, call->amount, call->stack);
    size_t known = seen->keys.count;
    if (idmap_add(seen, call->stack) == known) {
        struct frame site = frames_site(trace, call->stack);
        printf(",");
        print_frame(&site);
        struct stack stack = frames_of_stack(trace, call->stack);
        for (size_t i = 0; i < stack.count; i++) {
            printf(",");
            print_frame(&stack.frames[i]);
        }
    }
    printf("]\n");
}

int main(int count, char **words) {
    struct run run;
    struct selection all;
    struct cursor cursor;
    struct idmap seen = {0};
    run_find(&run, count > 1 ? words[1] : NULL, &(struct spans){0}, NULL);
    struct trace *trace = run_open(&run, 0);
    selection_init(&all, trace, &(struct filter){0});
    for (cursor_open(&cursor, trace, KIND(CALL), &all); cursor_next(&cursor);) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            struct record_call call;
            batch_record(&cursor.batch, cursor.picks.items[i].row, &call);
            print_call(trace, &call, &seen);
        }
    }
    cursor_close(&cursor);
    selection_free(&all);
    idmap_free(&seen);
    trace_close(trace);
    run_free(&run);
    demangle_stop();
    return 0;
}
