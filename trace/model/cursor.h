// Reads a trace's events in batches, with the selection applied and each row's times judged.
// Calls, ranges, allocations and GPU work count only inside a window. GPU work goes by the start
// of its call, or by its own if it has none; a range, by any part of it. A cursor belongs to its
// trace's thread.
#ifndef GPUSHIM_MODEL_CURSOR_H
#define GPUSHIM_MODEL_CURSOR_H

#include "trace/model/selection.h"

enum timing { TIMING_GOOD, TIMING_NONE, TIMING_REVERSED, TIMING_ABSURD, TIMING_LIMIT };

// One selected row.
struct pick {
    uint32_t row;
    uint32_t stretch; // an index in the selection's, or NO_STRETCH
    enum timing timing;
};

struct cursor {
    struct batch batch;
    LIST(struct pick) picks; // of `batch`
    uint64_t windowless;     // rows of `batch` that only the lack of a window kept out

    struct trace *trace;
    const struct selection *selection;
    uint64_t kinds;
    uint64_t by_any_part; // the kinds that are selected as ranges are; it may be added to
    void *scan;
};

// `kinds` is a set of KIND(). The selection must outlive the cursor.
void cursor_open(struct cursor *cursor, struct trace *trace, uint64_t kinds,
                 const struct selection *selection);
bool cursor_next(struct cursor *cursor);
void cursor_rewind(struct cursor *cursor);
void cursor_close(struct cursor *cursor);

// The moment that places a row in a window and a step.
static inline uint64_t batch_anchor_ns(const struct batch *batch, size_t row) {
    return batch->call_ns && batch->call_ns[row] ? batch->call_ns[row] : batch->columns[0][row];
}

#endif
