// Steps, phases, ranges and calls as events.
#include "trace/analysis/words.h"
#include "trace/export/timeline/drawing_parts.h"

#include <inttypes.h>
#include <string.h>

enum { STARTING_LIMIT = 1 << 12 };

typedef LIST(struct record_range) range_list;

static struct row_id place_on(struct drawing *drawing, enum track_kind kind, uint64_t start_ns,
                              uint64_t duration_ns) {
    return tracks_place(&drawing->tracks, tracks_find(&drawing->tracks, kind, 0), start_ns,
                        duration_ns);
}

static void draw_step(struct drawing *drawing, const struct record_step *step) {
    char name[48];
    snprintf(name, sizeof name, "ProfilerStep#%" PRIu64, step->number);
    struct drawn event;
    drawn_begin(&event, drawing, WORD_ANNOTATION,
                word_of_text(&drawing->words, text_of(name), AS_RECORDED), step->start_ns,
                known(step->duration_ns));
    event.row = place_on(drawing, TRACK_STEPS, step->start_ns, step->duration_ns);
    event.kind = RECORD_STEP;
    event.record = step;
    drawn_add(&event, WORD_TRACED, VALUE_FLAG, step->flags & STEP_TRACED);
    drawn_number(&event, WORD_LAUNCHES, step->launches);
    if (step->stage)
        drawn_add(&event, WORD_STAGE, VALUE_WORD, drawing_word(drawing, words_stage(step->stage)));
    drawn_finish(&event, drawing);
}

void draw_steps(struct drawing *drawing) {
    struct timeline *steps = timeline_open(drawing->trace, KIND(STEP), &drawing->selection);
    for (const struct event *step; drawing_goes_on(drawing) && (step = timeline_next(steps));) {
        if (step->timing == TIMING_GOOD)
            draw_step(drawing, &step->record.step);
        else
            drawing->untimed++;
    }
    timeline_close(steps);
}

void draw_phase(struct drawing *drawing, const struct record_phase *phase) {
    if (phase->phase == STEP_PHASE_NONE || phase->phase >= STEP_PHASE_LIMIT)
        return;
    struct drawn event;
    drawn_begin(&event, drawing, WORD_PHASE, drawing_word(drawing, words_phase(phase->phase)),
                phase->start_ns, known(phase->duration_ns));
    event.row = place_on(drawing, TRACK_PHASES, phase->start_ns, phase->duration_ns);
    event.kind = RECORD_PHASE;
    event.record = phase;
    drawn_finish(&event, drawing);
}

static bool is_drivers(struct text api) {
    return strncmp(api.data, "cu", 2) == 0 && strncmp(api.data, "cuda", 4) != 0;
}

static void draw_call(struct drawing *drawing, const struct record_call *call) {
    uint32_t api = drawing_name(drawing, call->api);
    struct track *thread = tracks_find(&drawing->tracks, TRACK_THREAD, call->thread);
    struct drawn event;
    drawn_begin(&event, drawing,
                is_drivers(word_text(&drawing->words, api)) ? WORD_DRIVER : WORD_RUNTIME, api,
                call->start_ns, known_if(!(call->flags & CALL_UNTIMED), call->duration_ns));
    event.row = tracks_place(&drawing->tracks, thread, call->start_ns, call->duration_ns);
    event.link = drawing_link(drawing, call->correlation);
    event.flow = event.link ? FLOW_STARTS : FLOW_NONE;
    drawn_if_any(&event, WORD_EXTERNAL_ID, VALUE_NUMBER, track_operator_at(thread, call->start_ns));
    drawn_if_any(&event, WORD_CORRELATION, VALUE_NUMBER, event.link);
    if (!event.link && call->name)
        drawn_add(
            &event, WORD_KERNEL, VALUE_WORD,
            word_of_name(&drawing->words, &drawing->trace->catalog, call->name, AS_DEMANGLED));
    if (call->flags & (CALL_RECORDS_EVENT | CALL_AWAITS_EVENT))
        drawn_number(&event, WORD_EVENT, call->amount);
    else if (call->category != CALL_LAUNCH && call->category != CALL_GRAPH_LAUNCH)
        drawn_if_any(&event, WORD_BYTES, VALUE_NUMBER, call->amount);
    drawn_if_any(&event, WORD_STATUS, VALUE_NUMBER, call->status);
    drawn_if_any(&event, WORD_CAPTURED, VALUE_FLAG, call->flags & CALL_CAPTURED);
    drawn_finish(&event, drawing);
}

static const struct scope_look {
    enum export_part part;
    enum spelling spelling;
} looks[] = {
    [SCOPE_NVTX] = {PART_RANGES, AS_RANGE},
    [SCOPE_LABEL] = {PART_RANGES, AS_RANGE},
    [SCOPE_OPERATOR] = {PART_OPERATORS, AS_RANGE},
    [SCOPE_AUTOGRAD] = {PART_OPERATORS, AS_NODE},
    [SCOPE_MODULE] = {PART_MODULES, AS_MODULE},
    [SCOPE_MODULE_BACKWARD] = {PART_MODULES, AS_MODULE},
};

static struct track *track_of(struct tracks *tracks, const struct record_range *range) {
    if (range->shape == RANGE_STARTED)
        return tracks_find(tracks, TRACK_STARTED, 0);
    if (looks[range->scope].part == PART_MODULES)
        return tracks_find(tracks, TRACK_MODULES, range->thread);
    return tracks_find(tracks, range->domain ? TRACK_DOMAIN : TRACK_THREAD,
                       (uint64_t)range->domain << 32 | range->thread);
}

// As in torch.profiler, what is launched under an operator or a label carries its id.
static void add_id(struct drawn *event, struct drawing *drawing, struct track *thread,
                   const struct record_range *range) {
    track_operator_at(thread, range->start_ns);
    *LIST_ADD(thread->operators) =
        (struct pair){range->start_ns + range->duration_ns, ++drawing->last_operator};
    drawn_number(event, WORD_EXTERNAL_ID, drawing->last_operator);
}

static void add_details(struct drawn *event, struct drawing *drawing,
                        const struct record_range *range) {
    bool is_module = looks[range->scope].part == PART_MODULES;
    if (range->domain)
        drawn_add(event, WORD_DOMAIN, VALUE_WORD, drawing_name(drawing, range->domain));
    drawn_if_any(event, WORD_UNCLOSED, VALUE_FLAG, range->flags & RANGE_UNCLOSED);
    drawn_if_any(event, WORD_SEQUENCE, VALUE_NUMBER, range->sequence);
    if (range->detail)
        drawn_add(event, is_module ? WORD_CLASS : WORD_INPUTS,
                  is_module ? VALUE_WORD : VALUE_INPUTS, drawing_name(drawing, range->detail));
    drawn_if_any(event, WORD_BACKWARD, VALUE_FLAG, range->scope == SCOPE_MODULE_BACKWARD);
    if (range->scope == SCOPE_LABEL)
        drawn_add(event, WORD_OWN, VALUE_WORD, WORD_LABEL);
}

static void draw_range(struct drawing *drawing, const struct record_range *range) {
    struct scope_look look = looks[range->scope];
    uint32_t name = range->name ? word_of_name(&drawing->words, &drawing->trace->catalog,
                                               range->name, look.spelling)
                                : word_of_text(&drawing->words, range->text, look.spelling);
    struct maybe duration_ns = known_if(range->shape != RANGE_MARK, range->duration_ns);
    struct track *track = track_of(&drawing->tracks, range);
    struct drawn event;
    drawn_begin(&event, drawing, look.part == PART_OPERATORS ? WORD_OPERATOR : WORD_ANNOTATION,
                name, range->start_ns, duration_ns);
    event.row = duration_ns.known
                    ? tracks_place(&drawing->tracks, track, range->start_ns, range->duration_ns)
                    : tracks_first_row(&drawing->tracks, track);
    if (track->kind == TRACK_THREAD && range->scope != SCOPE_NVTX && duration_ns.known)
        add_id(&event, drawing, track, range);
    add_details(&event, drawing, range);
    drawn_finish(&event, drawing);
}

static int outermost_first(const void *left, const void *right) {
    const struct record_range *a = left, *b = right;
    if (a->duration_ns != b->duration_ns)
        return order_of(b->duration_ns, a->duration_ns);
    return order_of(a->depth, b->depth);
}

static void draw_starting(struct drawing *drawing, range_list *starting) {
    LIST_SORT(*starting, outermost_first);
    for (size_t i = 0; i < starting->count; i++) {
        draw_range(drawing, &starting->items[i]);
        free((char *)starting->items[i].text.data);
    }
    starting->count = 0;
}

// Ranges that start together wait for each other.
static void take_range(struct drawing *drawing, range_list *starting,
                       const struct record_range *range) {
    if (range->scope >= COUNT_OF(looks) || range->shape > RANGE_MARK ||
        !drawing_has(drawing, looks[range->scope].part))
        return;
    struct record_range *kept = LIST_ADD(*starting);
    *kept = *range;
    kept->text.data = range->text.size ? heap_copy(range->text.data, range->text.size) : NULL;
}

static uint64_t kinds_of(const struct drawing *drawing) {
    bool has_ranges = drawing_has(drawing, PART_RANGES) || drawing_has(drawing, PART_OPERATORS) ||
                      drawing_has(drawing, PART_MODULES);
    return (has_ranges ? KIND(RANGE) : 0) | (drawing_has(drawing, PART_CALLS) ? KIND(CALL) : 0) |
           (drawing_has(drawing, PART_GPU) ? KINDS_GPU : 0);
}

void draw_in_host_order(struct drawing *drawing, struct merge_aside aside) {
    struct merge *merge =
        merge_open_with(drawing->trace, kinds_of(drawing), &drawing->selection, aside);
    range_list starting = {0};
    struct collectives collectives;
    collectives_open(&collectives, drawing);
    for (const struct merged *row; drawing_goes_on(drawing) && (row = merge_peek(merge));
         merge_pass(merge)) {
        if (starting.count && (row->kind != RECORD_RANGE || starting.count == STARTING_LIMIT ||
                               row->time_ns != starting.items[0].start_ns))
            draw_starting(drawing, &starting);
        if (collectives.next)
            collectives_draw_until(&collectives, drawing, row->time_ns);
        if (row->kind == RECORD_KERNEL)
            draw_work(drawing, row,
                      collectives_carried_by(&collectives, row->record.kernel.correlation));
        else if (row->kind == RECORD_TRANSFER)
            draw_work(drawing, row, NULL);
        else if (row->timing != TIMING_GOOD)
            drawing->untimed++;
        else if (row->kind == RECORD_CALL)
            draw_call(drawing, &row->record.call);
        else
            take_range(drawing, &starting, &row->record.range);
    }
    draw_starting(drawing, &starting);
    collectives_draw_until(&collectives, drawing, FOREVER);
    collectives_close(&collectives);
    free(starting.items);
    merge_close(merge);
}
