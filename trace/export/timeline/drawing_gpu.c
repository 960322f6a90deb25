// Kernels, copies, memsets and waits between streams as events.
#include "trace/analysis/words.h"
#include "trace/export/timeline/drawing_parts.h"

// HolisticTraceAnalysis gives no step to work on stream 0, which ROCm uses.
enum { STREAM_FOR_ZERO = 1000000 };

// What kernels and transfers share.
struct gpu_work {
    uint32_t category, name;
    uint64_t correlation;
    uint32_t stream, graph;
    uint16_t device;
};

static struct track *stream_of(struct drawing *drawing, uint16_t device, uint32_t stream) {
    return tracks_find(&drawing->tracks, TRACK_STREAM, (uint64_t)device << 32 | stream);
}

// Work with no usable time is an instant at its call, in a category of its own, so that it shows
// and yet adds to no sum.
static void place_work(struct drawn *event, struct drawing *drawing, const struct merged *row,
                       const struct gpu_work *work) {
    struct track *stream = stream_of(drawing, work->device, work->stream);
    uint64_t start_ns = work_start_ns(row), duration_ns = work_duration_ns(row);
    if (row->timing != TIMING_GOOD) {
        drawn_begin(event, drawing, WORD_UNTIMED, work->name,
                    lesser(row->time_ns, trace_latest_ns(drawing->trace)), (struct maybe){0});
        event->row = tracks_first_row(&drawing->tracks, stream);
        drawing->untimed++;
        return;
    }
    drawn_begin(event, drawing, work->category, work->name, start_ns, known(duration_ns));
    event->row = tracks_place(&drawing->tracks, stream, start_ns, duration_ns);
    if (row->launch.start_ns && drawing_has(drawing, PART_CALLS))
        event->flow = FLOW_ENDS;
}

static void begin_work(struct drawn *event, struct drawing *drawing, const struct merged *row,
                       struct gpu_work work) {
    place_work(event, drawing, row, &work);
    event->link = drawing_link(drawing, work.correlation);
    if (row->launch.start_ns) {
        struct track *thread = tracks_find(&drawing->tracks, TRACK_THREAD, row->launch.thread);
        drawn_if_any(event, WORD_EXTERNAL_ID, VALUE_NUMBER,
                     track_operator_at(thread, row->time_ns));
    }
    drawn_number(event, WORD_DEVICE, work.device);
    drawn_number(event, WORD_STREAM, work.stream ? work.stream : STREAM_FOR_ZERO);
    if (!work.stream)
        drawn_add(event, WORD_OWN, VALUE_WORD, WORD_STREAM_ZERO);
    drawn_if_any(event, WORD_CORRELATION, VALUE_NUMBER, event->link);
    drawn_if_any(event, WORD_GRAPH, VALUE_NUMBER, work.graph);
}

static void add_triple(struct drawn *event, uint16_t key, uint32_t x, uint32_t y, uint32_t z) {
    event->arguments[event->count++] = (struct argument){key, VALUE_TRIPLE, .triple = {x, y, z}};
}

static void begin_kernel(struct drawn *event, struct drawing *drawing, const struct merged *row) {
    const struct record_kernel *kernel = &row->record.kernel;
    uint32_t name =
        word_of_name(&drawing->words, &drawing->trace->catalog, kernel->name, AS_DEMANGLED);
    begin_work(event, drawing, row,
               (struct gpu_work){WORD_KERNEL, name, kernel->correlation, kernel->stream,
                                 kernel->graph, kernel->device});
    add_triple(event, WORD_GRID, kernel->grid_x, kernel->grid_y, kernel->grid_z);
    add_triple(event, WORD_BLOCK, kernel->block_x, kernel->block_y, kernel->block_z);
    drawn_number(event, WORD_REGISTERS, kernel->registers);
    drawn_number(event, WORD_SHARED, kernel->shared_bytes);
}

static void begin_transfer(struct drawn *event, struct drawing *drawing, const struct merged *row) {
    const struct record_transfer *transfer = &row->record.transfer;
    uint32_t name = drawing_word(drawing, words_transfer(transfer->direction, transfer->flags));
    begin_work(event, drawing, row,
               (struct gpu_work){transfer->direction == TRANSFER_MEMSET ? WORD_MEMSET : WORD_COPY,
                                 name, transfer->correlation, transfer->stream, transfer->graph,
                                 transfer->device});
    drawn_number(event, WORD_BYTES, transfer->bytes);
    if (row->timing == TIMING_GOOD && transfer->duration_ns && transfer->bytes < UINT64_MAX / 1000)
        drawn_add(event, WORD_BANDWIDTH, VALUE_THOUSANDTHS,
                  transfer->bytes * 1000 / transfer->duration_ns);
}

void draw_work(struct drawing *drawing, const struct merged *work,
               const struct record_collective *carried) {
    struct drawn event;
    (work->kind == RECORD_KERNEL ? begin_kernel : begin_transfer)(&event, drawing, work);
    if (carried)
        drawn_add_collective(&event, drawing, carried);
    drawn_finish(&event, drawing);
}

// It stands on the host's side, since a wait does not say on which device its streams are.
void draw_wait(struct drawing *drawing, const struct record_wait *wait) {
    struct drawn event;
    drawn_begin(&event, drawing, WORD_SYNC, WORD_STREAM_WAIT, wait->time_ns, (struct maybe){0});
    event.row = tracks_first_row(&drawing->tracks, tracks_find(&drawing->tracks, TRACK_WAITS, 0));
    drawn_number(&event, WORD_STREAM, wait->stream);
    drawn_number(&event, WORD_WAIT_ON, wait->on_stream);
    drawn_finish(&event, drawing);
}
