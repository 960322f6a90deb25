#include "trace/export/timeline/drawing.h"

#include "trace/analysis/words.h"
#include "trace/export/timeline/drawing_parts.h"
#include "trace/export/timeline/other_trace.h"

// Where real numbers would collide, each process gets a block of its own, above every real pid.
enum { FIRST_BLOCK = 5000000, BLOCK_PIDS = 1 << 16, PIDS_LIKE_DEVICES = 64 };

static void draw_record(struct drawing *drawing, enum record_kind kind,
                        const union record *record) {
    if (kind == RECORD_TENSOR)
        draw_tensor(drawing, &record->tensor);
    else if (kind == RECORD_READING)
        draw_reading(drawing, &record->reading);
    else if (kind == RECORD_ALLOCATION)
        draw_allocation(drawing, &record->allocation);
    else if (kind == RECORD_MEMORY)
        draw_sample(drawing, &record->memory);
    else if (kind == RECORD_SENSOR)
        draw_sensor(drawing, &record->sensor);
    else if (kind == RECORD_PHASE)
        draw_phase(drawing, &record->phase);
    else
        draw_wait(drawing, &record->wait);
}

static void draw_batch(void *context, const struct cursor *cursor) {
    struct drawing *drawing = context;
    for (size_t i = 0; i < cursor->picks.count && drawing_goes_on(drawing); i++) {
        union record record;
        batch_record(&cursor->batch, cursor->picks.items[i].row, &record);
        if (cursor->picks.items[i].timing == TIMING_GOOD)
            draw_record(drawing, cursor->batch.kind, &record);
        else
            drawing->untimed++;
    }
}

static struct merge_aside in_any_order(struct drawing *drawing) {
    uint64_t memory = KIND(TENSOR) | KIND(READING) | KIND(ALLOCATION) | KIND(MEMORY);
    uint64_t kinds = (drawing_has(drawing, PART_MEMORY) ? memory : 0) |
                     (drawing_has(drawing, PART_SENSORS) ? KIND(SENSOR) : 0) |
                     (drawing_has(drawing, PART_STEPS) ? KIND(PHASE) : 0) |
                     (drawing_has(drawing, PART_GPU) ? KIND(WAIT) : 0);
    return (struct merge_aside){kinds, draw_batch, drawing};
}

static char *label_of(const struct trace *trace) {
    struct text command = catalog_meta(&trace->catalog, "command");
    struct text host = catalog_meta(&trace->catalog, "host");
    return heap_printf("rank %s, %.64s on %.64s", words_maybe(words_count, trace->rank).text,
                       command.data ? command.data : "a process", host.data ? host.data : "a host");
}

bool drawing_is_filtered(const struct drawing *drawing) {
    const struct filter *filter = drawing->request->filter;
    return filter_by_steps(filter) || filter->window || filter->time.count || filter->since_ns ||
           drawing->request->left_out;
}

static bool is_taken(const struct other_trace *other, uint64_t from_pid, uint64_t count) {
    for (size_t i = 0; other && i < other->pids.keys.count; i++)
        if (other->pids.keys.items[i] - from_pid < count)
            return true;
    return false;
}

// Slices could cross those of another trace, so only instants and counters go on its rows.
static void choose_pids(struct drawing *drawing) {
    const struct export_request *request = drawing->request;
    unsigned levels = 1u << PART_MEMORY | 1u << PART_SENSORS;
    bool has_slices = (request->left_out | levels) != (1u << PART_LIMIT) - 1;
    uint64_t block = FIRST_BLOCK + drawing->blocks++ * BLOCK_PIDS;
    while (is_taken(request->other, block, BLOCK_PIDS))
        block = FIRST_BLOCK + drawing->blocks++ * BLOCK_PIDS;
    uint64_t pid = text_number(catalog_meta(&drawing->trace->catalog, "pid")).value;
    size_t before = drawing->pids.keys.count;
    bool is_new = pid < FIRST_BLOCK && idmap_add(&drawing->pids, pid) == before;
    bool is_theirs = is_taken(request->other, pid, 1);
    drawing->is_guest = is_new && is_theirs && !has_slices;
    bool usable = drawing->is_guest || (is_new && !is_theirs && pid >= PIDS_LIKE_DEVICES);
    drawing->tracks =
        (struct tracks){.drawing = drawing,
                        .host_pid = usable ? pid : block + DEVICE_HOST,
                        .first_gpu_pid = request->count > 1 || request->other ? block : 0};
}

static void note_process(struct drawing *drawing) {
    struct trace *trace = drawing->trace;
    notes_on_health(&drawing->notes, trace);
    notes_on_windows(&drawing->notes, trace, &drawing->selection);
    if (drawing->untimed)
        notes_say(&drawing->notes, trace->rank,
                  "%s with no usable time: GPU work is marked at its call, and the rest left out.",
                  words_counted(drawing->untimed, "record").text);
}

static void draw_process(struct drawing *drawing) {
    const struct export_request *request = drawing->request;
    drawing->trace = run_open(request->run, request->first + drawing->index);
    selection_init(&drawing->selection, drawing->trace, request->filter);
    drawing_words_next_trace(&drawing->words);
    drawing->label = label_of(drawing->trace);
    drawing->link_offset = drawing->last_link;
    drawing->untimed = 0;
    choose_pids(drawing);
    drawing->pen->process(drawing, drawing->tracks.host_pid, DEVICE_HOST);

    if (drawing_has(drawing, PART_STEPS))
        draw_steps(drawing);
    draw_in_host_order(drawing, in_any_order(drawing));

    note_process(drawing);
    tracks_free(&drawing->tracks);
    free(drawing->label);
    selection_free(&drawing->selection);
    trace_close(drawing->trace);
}

void drawing_draw(struct drawing *drawing) {
    const struct export_request *request = drawing->request;
    drawing_words_init(&drawing->words);
    if (request->other)
        drawing->last_link = drawing->last_operator = request->other->last_id;
    if (request->cut)
        notes_add(&drawing->notes, request->run->processes.items[request->first].rank,
                  text_of(request->cut));
    for (; drawing->index < request->count && drawing_goes_on(drawing); drawing->index++)
        draw_process(drawing);
}

void drawing_free(struct drawing *drawing) {
    if (!drawing->request->trial)
        notes_merge(drawing->request->notes, &drawing->notes);
    notes_free(&drawing->notes);
    drawing_words_free(&drawing->words);
    idmap_free(&drawing->pids);
}
