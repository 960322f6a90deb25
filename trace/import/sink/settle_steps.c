#include "trace/import/sink/settle_steps.h"

#include "trace/common/step_event.h"
#include "trace/model/detection.h"
#include "trace/model/native.h"

#include <stdio.h>

enum { USUAL_SPREAD = 32 }; // whole steps may differ by one launch in so many

struct gathered {
    struct chunks *chunks;
    LIST(struct record_step) steps;
};

static void keep_step(void *context, const struct record_step *step) {
    *LIST_ADD(((struct gathered *)context)->steps) = *step;
}

static void write_phase(void *context, const struct record_phase *phase) {
    chunks_add(((struct gathered *)context)->chunks, RECORD_PHASE, phase);
}

// The other tool may have started or stopped inside a step, which must not pass for a fast one.
static void doubt_edge(struct record_step *edge, const struct record_step *neighbour) {
    if (edge->source != SOURCE_NVTX && edge->stage == neighbour->stage &&
        edge->launches < neighbour->launches - neighbour->launches / USUAL_SPREAD)
        edge->flags = (uint8_t)((edge->flags & ~STEP_TRACED) | STEP_SLOWED);
}

static void find_steps(struct trace *trace, struct detection_handler handler) {
    struct gathered *gathered = handler.context;
    detection_find(trace, handler);
    struct record_step *steps = gathered->steps.items;
    size_t count = gathered->steps.count;
    if (!count)
        return;
    if (count > 1) {
        doubt_edge(&steps[0], &steps[1]);
        doubt_edge(&steps[count - 1], &steps[count - 2]);
    }
    char source[4];
    snprintf(source, sizeof source, "%u", steps[count - 1].source);
    chunks_add(gathered->chunks, RECORD_META,
               &(struct record_meta){text_of("steps_found_by"), text_of(source)});
}

void settle_steps(struct chunks *chunks, uint64_t from, const struct record_step *marked,
                  size_t marked_count) {
    chunks_flush(chunks);
    struct trace *trace = native_open_converted(&(struct converted){.path = "a temporary file",
                                                                    .format = "",
                                                                    .fd = chunks->out->fd,
                                                                    .from = from,
                                                                    .to = chunks->out->size_bytes});
    struct gathered gathered = {.chunks = chunks};
    struct detection_handler handler = {keep_step, write_phase, &gathered};
    if (marked_count)
        detection_split(trace, marked, marked_count, handler);
    else
        find_steps(trace, handler);
    trace_close(trace);
    for (size_t i = 0; i < gathered.steps.count; i++)
        chunks_add(chunks, RECORD_STEP, &gathered.steps.items[i]);
    free(gathered.steps.items);
}
