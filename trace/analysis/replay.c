#include "trace/analysis/replay.h"

#include "trace/common/detector.h"
#include "trace/common/phases.h"
#include "trace/model/cursor.h"

#include <string.h>

// Past this many events held back to be sorted, the earliest go on, as if no more could precede.
enum { HELD_LIMIT = 1 << 21 };

struct held_event {
    struct step_event event;
    uint64_t order;
};

// The rows of one kind that were made here.
struct made_rows {
    LIST(uint64_t) columns[BATCH_COLUMNS];
};

// It stands in for the trace's source.
struct replay {
    const struct trace_source *stored;
    void *stored_state;
    struct made_rows steps, phases;
};

struct feeder {
    struct trace *trace;
    struct settings settings;
    struct detector *detector;
    struct splitter *splitter;
    struct replay *replay;
    LIST(struct held_event) held;
    LIST(struct name_traits) traits; // by the index of the name; an identity of 0 is not yet known
    uint64_t read, fed_ns;
    LIST(uint64_t) live_bytes;
};

static struct name_traits kernel_traits(struct feeder *feeder, uint64_t name) {
    struct catalog *catalog = &feeder->trace->catalog;
    size_t index = catalog_name_index(catalog, name);
    LIST_RESERVE(feeder->traits, index + 1);
    if (!feeder->traits.items[index].identity) {
        struct text text = catalog_name(catalog, name);
        feeder->traits.items[index] =
            detector_kernel_traits(&feeder->settings, text.data, text.size);
    }
    return feeder->traits.items[index];
}

static bool runs_autograd(const struct catalog *catalog, uint32_t thread) {
    struct text name = catalog_thread_name(catalog, thread);
    return phases_is_autograd_thread(name.data, name.size);
}

static bool event_of_call(struct feeder *feeder, const struct record_call *call,
                          struct step_event *event) {
    *event = (struct step_event){.time_ns = capped_sum(call->start_ns, call->duration_ns),
                                 .span_ns = call->duration_ns,
                                 .amount = call->amount,
                                 .thread = call->thread,
                                 .stream = call->stream};
    if (call->status || (call->flags & CALL_CAPTURED && call->category != CALL_CAPTURE))
        return false;
    switch (call->category) {
    case CALL_LAUNCH: {
        struct name_traits traits = kernel_traits(feeder, call->name);
        event->kind = EVENT_LAUNCH;
        event->identity = traits.identity;
        event->traits = traits.traits;
        return true;
    }
    case CALL_GRAPH_LAUNCH:
        event->kind = EVENT_GRAPH;
        event->identity = (uint32_t)call->amount;
        return true;
    case CALL_COPY:
        event->kind = call->flags & CALL_TO_DEVICE ? EVENT_COPY_TO_DEVICE
                      : call->flags & CALL_TO_HOST ? EVENT_COPY_TO_HOST
                                                   : EVENT_COPY;
        return true;
    case CALL_MEMSET:
        event->kind = EVENT_MEMSET;
        return true;
    case CALL_SYNC:
        event->kind = EVENT_SYNC;
        return true;
    case CALL_CAPTURE:
        event->kind = EVENT_CAPTURE;
        return true;
    default:
        return false;
    }
}

static bool event_of_range(struct feeder *feeder, const struct record_range *range,
                           struct step_event *event) {
    struct text label =
        range->name ? catalog_name(&feeder->trace->catalog, range->name) : range->text;
    struct name_traits traits = detector_range_traits(&feeder->settings, label.data, label.size);
    *event = (struct step_event){.time_ns = capped_sum(range->start_ns, range->duration_ns),
                                 .span_ns = range->duration_ns,
                                 .identity = traits.identity,
                                 .thread = range->thread,
                                 .traits = traits.traits,
                                 .kind = EVENT_RANGE};
    return traits.traits && !(range->flags & RANGE_UNCLOSED);
}

// For now it has its device's total, and the device as its identity.
static bool event_of_allocation(const struct record_allocation *allocation,
                                struct step_event *event) {
    *event = (struct step_event){.time_ns = allocation->time_ns,
                                 .amount = allocation->live_bytes,
                                 .identity = allocation->device,
                                 .thread = allocation->thread,
                                 .kind = EVENT_MEMORY};
    return allocation->device < DEVICE_ALL;
}

static void hold_batch(struct feeder *feeder, const struct batch *batch) {
    for (size_t row = 0; row < batch->rows; row++) {
        union record record;
        struct step_event event;
        batch_record(batch, row, &record);
        if (batch->kind == RECORD_CALL    ? event_of_call(feeder, &record.call, &event)
            : batch->kind == RECORD_RANGE ? event_of_range(feeder, &record.range, &event)
                                          : event_of_allocation(&record.allocation, &event))
            *LIST_ADD(feeder->held) = (struct held_event){event, feeder->read++};
    }
}

static int by_time(const void *left, const void *right) {
    const struct held_event *a = left, *b = right;
    if (a->event.time_ns != b->event.time_ns)
        return a->event.time_ns < b->event.time_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void feed(struct feeder *feeder, struct step_event *event) {
    if (event->kind == EVENT_MEMORY) {
        LIST_RESERVE(feeder->live_bytes, (size_t)event->identity + 1);
        feeder->live_bytes.count = greater(feeder->live_bytes.count, (size_t)event->identity + 1);
        feeder->live_bytes.items[event->identity] = event->amount;
        event->amount = 0;
        for (size_t i = 0; i < feeder->live_bytes.count; i++)
            event->amount = capped_sum(event->amount, feeder->live_bytes.items[i]);
    }
    feeder->fed_ns = event->time_ns = greater(event->time_ns, feeder->fed_ns);
    event->by_autograd = runs_autograd(&feeder->trace->catalog, event->thread);
    detector_idle(feeder->detector, event->time_ns);
    phases_feed(feeder->splitter, event);
    detector_feed(feeder->detector, event);
}

static void feed_before(struct feeder *feeder, uint64_t settled_ns) {
    LIST_SORT(feeder->held, by_time);
    size_t count = feeder->held.count, fed = 0;
    struct held_event *held = feeder->held.items;
    while (fed < count && (held[fed].event.time_ns <= settled_ns || count - fed > HELD_LIMIT / 2))
        feed(feeder, &held[fed++].event);
    if (fed)
        memmove(held, held + fed, (count - fed) * sizeof *held);
    feeder->held.count -= fed;
}

static void add_row(struct made_rows *rows, const uint64_t *row, size_t columns) {
    for (size_t i = 0; i < columns; i++)
        *LIST_ADD(rows->columns[i]) = row[i];
}

static void keep_phases(struct replay *replay, const struct split *split) {
    for (size_t i = 0; i < split->stretch_count; i++) {
        const struct phase_stretch *stretch = &split->stretches[i];
        const uint64_t row[COLUMNS_phase] = {
            [COLUMN_phase_start_ns] = stretch->start_ns,
            [COLUMN_phase_duration_ns] = stretch->end_ns - stretch->start_ns,
            [COLUMN_phase_phase] = stretch->phase,
        };
        if (stretch->phase != STEP_PHASE_REST)
            add_row(&replay->phases, row, COLUMNS_phase);
    }
}

static void keep_step(void *context, const struct found_step *found) {
    struct feeder *feeder = context;
    bool traced =
        times_cover(&feeder->trace->catalog.windows.times, found->start_ns, found->end_ns);
    struct split split = phases_split(feeder->splitter, found->start_ns, found->end_ns);
    uint64_t row[COLUMNS_step] = {
        [COLUMN_step_start_ns] = found->start_ns,
        [COLUMN_step_duration_ns] = found->end_ns - found->start_ns,
        [COLUMN_step_number] = found->number,
        [COLUMN_step_launches] = found->launches,
        [COLUMN_step_sync_ns] = found->sync_ns,
        [COLUMN_step_peak_bytes] = found->peak_bytes,
        [COLUMN_step_flags] = traced ? STEP_TRACED : STEP_SLOWED,
        [COLUMN_step_stage] = found->stage,
        [COLUMN_step_source] = found->source,
        [COLUMN_step_forward_ns] = split.times_ns[STEP_PHASE_FORWARD],
        [COLUMN_step_backward_ns] = split.times_ns[STEP_PHASE_BACKWARD],
        [COLUMN_step_optimizer_ns] = split.times_ns[STEP_PHASE_OPTIMIZER],
        [COLUMN_step_phase_source] = split.source,
    };
    add_row(&feeder->replay->steps, row, COLUMNS_step);
    keep_phases(feeder->replay, &split);
}

static void detect(struct replay *replay, struct trace *trace) {
    struct feeder *feeder = heap_zeroed(1, sizeof *feeder);
    void *memory = heap_zeroed(1, detector_bytes());
    feeder->trace = trace;
    feeder->replay = replay;
    feeder->splitter = heap_zeroed(1, phases_bytes());
    feeder->settings = trace->catalog.settings;
    feeder->settings.step_on = STEP_ON_AUTO;
    feeder->detector =
        detector_init(memory, &feeder->settings, trace->catalog.start_ns.value, keep_step, feeder);
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct cursor cursor;
    cursor_open(&cursor, trace, KIND(CALL) | KIND(RANGE) | KIND(ALLOCATION), &everything);
    while (cursor_next(&cursor)) {
        hold_batch(feeder, &cursor.batch);
        if (feeder->held.count >= HELD_LIMIT)
            feed_before(feeder, cursor.batch.settled_ns);
    }
    cursor_close(&cursor);
    feed_before(feeder, FOREVER);
    detector_finish(feeder->detector);
    free(feeder->held.items);
    free(feeder->traits.items);
    free(feeder->live_bytes.items);
    free(feeder->splitter);
    free(feeder);
    free(memory);
}

struct replay_scan {
    const struct replay *replay;
    void *stored;
    uint64_t made, wanted; // the kinds of made rows that were asked for, and are yet to be given
    bool only_made;
};

#define MADE_PART UINT64_MAX

// The stored source finds its state in the trace.
static void *scan_start(struct trace *trace, uint64_t kinds, const struct selection *selection) {
    struct replay *replay = trace->state;
    uint64_t made = KIND(STEP) | KIND(PHASE);
    struct replay_scan *scan = heap_zeroed(1, sizeof *scan);
    trace->state = replay->stored_state;
    *scan =
        (struct replay_scan){replay, replay->stored->scan_start(trace, kinds & ~made, selection),
                             kinds & made, kinds & made, false};
    trace->state = replay;
    return scan;
}

static bool give(struct replay_scan *scan, enum record_kind kind, const struct made_rows *rows,
                 struct batch *batch) {
    uint64_t bit = UINT64_C(1) << kind;
    if (!(scan->wanted & bit) || !rows->columns[0].count)
        return false;
    scan->wanted &= ~bit;
    *batch = (struct batch){.kind = kind, .rows = rows->columns[0].count};
    for (size_t i = 0; i < BATCH_COLUMNS; i++)
        batch->columns[i] = rows->columns[i].items;
    return true;
}

static bool scan_next(void *state, struct batch *batch) {
    struct replay_scan *scan = state;
    return give(scan, RECORD_STEP, &scan->replay->steps, batch) ||
           give(scan, RECORD_PHASE, &scan->replay->phases, batch) ||
           (!scan->only_made && scan->replay->stored->scan_next(scan->stored, batch));
}

static void scan_parts(void *state, pair_list *parts) {
    const struct replay_scan *scan = state;
    *LIST_ADD(*parts) = (struct pair){0, MADE_PART};
    scan->replay->stored->scan_parts(scan->stored, parts);
}

static void scan_seek(void *state, uint64_t part) {
    struct replay_scan *scan = state;
    scan->only_made = part == MADE_PART;
    scan->wanted = scan->only_made ? scan->made : 0;
    if (!scan->only_made)
        scan->replay->stored->scan_seek(scan->stored, part);
}

static const struct launch *scan_launches(void *state) {
    const struct replay_scan *scan = state;
    return scan->replay->stored->scan_launches(scan->stored);
}

static void scan_stop(void *state) {
    struct replay_scan *scan = state;
    scan->replay->stored->scan_stop(scan->stored);
    free(scan);
}

static void close_replay(void *state) {
    struct replay *replay = state;
    replay->stored->close(replay->stored_state);
    for (size_t i = 0; i < BATCH_COLUMNS; i++) {
        free(replay->steps.columns[i].items);
        free(replay->phases.columns[i].items);
    }
    free(replay);
}

void replay_detect_steps(struct trace *trace) {
    static const struct trace_source source = {scan_start, scan_next, scan_stop,    close_replay,
                                               scan_parts, scan_seek, scan_launches};
    struct replay *replay = heap_zeroed(1, sizeof *replay);
    detect(replay, trace);
    replay->stored = trace->source;
    replay->stored_state = trace->state;
    trace->source = &source;
    trace->state = replay;
}
