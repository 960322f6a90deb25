#include "trace/model/detection.h"

#include "trace/common/detector.h"
#include "trace/common/phases.h"
#include "trace/model/cursor.h"

#include <string.h>

// Past this many events held back to be sorted, the earliest go on, as if no more could precede.
enum { HELD_LIMIT = 1 << 21, HELD_LEAST = 4096 };

typedef LIST(struct step_event) event_list;
typedef LIST(uint64_t) level_list; // by device

struct feeder {
    struct trace *trace;
    struct settings settings;
    struct detector *detector; // NULL if the steps are known
    struct splitter *splitter;
    struct detection_handler handler;
    const struct record_step *steps; // the known ones that are yet to be split
    size_t step_count;
    event_list held, kept;
    pair_list order, scratch;
    LIST(struct name_traits) traits; // by the index of the name; an identity of 0 is not yet known
    uint64_t fed_ns;
    level_list live, allocated, reserved;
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

// Where another tool recorded no calls, each kernel stands in for its launch.
static bool event_of_kernel(struct feeder *feeder, const struct record_kernel *kernel,
                            struct step_event *event) {
    struct name_traits traits = kernel_traits(feeder, kernel->name);
    *event = (struct step_event){.time_ns = capped_sum(kernel->start_ns, kernel->duration_ns),
                                 .span_ns = kernel->duration_ns,
                                 .identity = traits.identity,
                                 .stream = kernel->stream,
                                 .traits = traits.traits,
                                 .kind = EVENT_LAUNCH};
    return !(kernel->flags & (GPU_UNTIMED | GPU_REVERSED));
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

// Likewise, unless it is of the CPU.
static bool event_of_tensor(const struct record_tensor *tensor, struct step_event *event) {
    bool on_host = tensor->device == DEVICE_HOST;
    *event = (struct step_event){.time_ns = tensor->time_ns,
                                 .span_ns = on_host ? 0 : tensor->reserved_bytes,
                                 .amount = tensor->allocated_bytes,
                                 .identity = tensor->device,
                                 .thread = tensor->thread,
                                 .kind = on_host ? EVENT_HOST_TENSORS : EVENT_TENSORS};
    return true;
}

static bool event_of(struct feeder *feeder, enum record_kind kind, const union record *record,
                     struct step_event *event) {
    switch (kind) {
    case RECORD_CALL:
        return event_of_call(feeder, &record->call, event);
    case RECORD_KERNEL:
        return event_of_kernel(feeder, &record->kernel, event);
    case RECORD_RANGE:
        return event_of_range(feeder, &record->range, event);
    case RECORD_TENSOR:
        return event_of_tensor(&record->tensor, event);
    default:
        return event_of_allocation(&record->allocation, event);
    }
}

static void hold_batch(struct feeder *feeder, const struct batch *batch) {
    for (size_t row = 0; row < batch->rows; row++) {
        union record record;
        struct step_event event;
        batch_record(batch, row, &record);
        if (event_of(feeder, batch->kind, &record, &event))
            *LIST_ADD(feeder->held) = event;
    }
}

static void set_sizes(struct record_step *step, const struct split *split) {
    step->forward_peak_bytes = split->peaks_bytes[STEP_PHASE_FORWARD];
    step->backward_peak_bytes = split->peaks_bytes[STEP_PHASE_BACKWARD];
    step->optimizer_peak_bytes = split->peaks_bytes[STEP_PHASE_OPTIMIZER];
    step->rest_peak_bytes = split->peaks_bytes[STEP_PHASE_REST];
    if (step->flags & STEP_TENSORS)
        return;
    step->flags |= STEP_TENSORS | (split->knows_host ? STEP_HOST_TENSORS : 0);
    step->peak_allocated_bytes = split->peak_allocated_bytes;
    step->peak_reserved_bytes = split->peak_reserved_bytes;
    step->allocated_bytes = split->allocated_bytes;
    step->host_bytes = split->host_bytes;
}

static void split_step(struct feeder *feeder, struct record_step step) {
    const struct detection_handler *handler = &feeder->handler;
    struct split split =
        phases_split(feeder->splitter, step.start_ns, step.start_ns + step.duration_ns);
    step.forward_ns = split.times_ns[STEP_PHASE_FORWARD];
    step.backward_ns = split.times_ns[STEP_PHASE_BACKWARD];
    step.optimizer_ns = split.times_ns[STEP_PHASE_OPTIMIZER];
    step.phase_source = (uint8_t)split.source;
    if (split.sizes == SIZES_OF_FRAMEWORK)
        set_sizes(&step, &split);
    handler->step(handler->context, &step);
    for (size_t i = 0; i < split.stretch_count; i++) {
        const struct phase_stretch *stretch = &split.stretches[i];
        struct record_phase phase = {stretch->start_ns, stretch->end_ns - stretch->start_ns,
                                     (uint8_t)stretch->phase};
        if (stretch->phase != STEP_PHASE_REST)
            handler->phase(handler->context, &phase);
    }
}

static void take_found(void *context, const struct found_step *found) {
    struct feeder *feeder = context;
    bool traced =
        times_cover(&feeder->trace->catalog.windows.times, found->start_ns, found->end_ns);
    split_step(feeder, (struct record_step){.start_ns = found->start_ns,
                                            .duration_ns = found->end_ns - found->start_ns,
                                            .number = found->number,
                                            .launches = found->launches,
                                            .sync_ns = found->sync_ns,
                                            .peak_bytes = found->peak_bytes,
                                            .flags = traced ? STEP_TRACED : STEP_SLOWED,
                                            .stage = (uint8_t)found->stage,
                                            .source = (uint8_t)found->source});
}

static void split_known(struct feeder *feeder, uint64_t now_ns) {
    for (; feeder->step_count && feeder->steps->start_ns + feeder->steps->duration_ns < now_ns;
         feeder->step_count--)
        split_step(feeder, *feeder->steps++);
}

// Gives the sum over all devices.
static uint64_t set_level(level_list *levels, size_t device, uint64_t bytes) {
    LIST_RESERVE(*levels, device + 1);
    levels->count = greater(levels->count, device + 1);
    levels->items[device] = bytes;
    uint64_t sum = 0;
    for (size_t i = 0; i < levels->count; i++)
        capped_add(&sum, levels->items[i]);
    return sum;
}

static void feed(struct feeder *feeder, struct step_event *event) {
    if (event->kind == EVENT_MEMORY)
        event->amount = set_level(&feeder->live, event->identity, event->amount);
    if (event->kind == EVENT_TENSORS) {
        event->amount = set_level(&feeder->allocated, event->identity, event->amount);
        event->span_ns = set_level(&feeder->reserved, event->identity, event->span_ns);
    }
    feeder->fed_ns = event->time_ns = greater(event->time_ns, feeder->fed_ns);
    event->by_autograd = runs_autograd(&feeder->trace->catalog, event->thread);
    bool detects = feeder->detector && event->kind < EVENT_TENSORS;
    split_known(feeder, event->time_ns);
    if (detects)
        detector_idle(feeder->detector, event->time_ns);
    phases_feed(feeder->splitter, event);
    if (detects)
        detector_feed(feeder->detector, event);
}

static void feed_before(struct feeder *feeder, uint64_t settled_ns) {
    event_list held = feeder->held, *kept = &feeder->kept;
    feeder->order.count = kept->count = 0;
    for (size_t i = 0; i < held.count; i++)
        *LIST_ADD(feeder->order) = (struct pair){held.items[i].time_ns, i};
    pairs_sort(&feeder->order, &feeder->scratch);
    for (size_t i = 0; i < held.count; i++) {
        struct step_event *event = &held.items[feeder->order.items[i].value];
        if (event->time_ns <= settled_ns || held.count - i > HELD_LIMIT / 2)
            feed(feeder, event);
        else
            *LIST_ADD(*kept) = *event;
    }
    feeder->held = *kept;
    *kept = held;
}

static struct feeder *feeder_new(struct trace *trace, struct detection_handler handler) {
    struct feeder *feeder = heap_zeroed(1, sizeof *feeder);
    feeder->trace = trace;
    feeder->handler = handler;
    feeder->splitter = heap_zeroed(1, phases_bytes());
    feeder->settings = trace->catalog.settings;
    feeder->settings.step_on = STEP_ON_AUTO;
    return feeder;
}

static void feeder_free(struct feeder *feeder) {
    free(feeder->held.items);
    free(feeder->kept.items);
    free(feeder->order.items);
    free(feeder->scratch.items);
    free(feeder->traits.items);
    free(feeder->live.items);
    free(feeder->allocated.items);
    free(feeder->reserved.items);
    free(feeder->splitter);
    free(feeder);
}

// Our own traces may have tensors for only a part of a step, so those give no peaks.
static void feed_all(struct feeder *feeder) {
    struct trace *trace = feeder->trace;
    uint64_t kinds = KIND(CALL) | (trace->imported ? KIND(TENSOR) : KIND(ALLOCATION)) |
                     (feeder->detector ? KIND(RANGE) : 0);
    if (feeder->detector && trace->imported && !(feeder->settings.record & RECORDS_API))
        kinds |= KIND(KERNEL);
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct cursor cursor;
    cursor_open(&cursor, trace, kinds, &everything);
    for (size_t due = HELD_LEAST; cursor_next(&cursor);) {
        if (feeder->held.count >= due) {
            feed_before(feeder, cursor.batch.settled_ns);
            due = lesser(2 * feeder->held.count + HELD_LEAST, HELD_LIMIT);
        }
        hold_batch(feeder, &cursor.batch);
    }
    cursor_close(&cursor);
    feed_before(feeder, FOREVER);
}

void detection_find(struct trace *trace, struct detection_handler handler) {
    struct feeder *feeder = feeder_new(trace, handler);
    void *memory = heap_zeroed(1, detector_bytes());
    feeder->detector =
        detector_init(memory, &feeder->settings, trace->catalog.start_ns.value, take_found, feeder);
    feed_all(feeder);
    detector_finish(feeder->detector);
    feeder_free(feeder);
    free(memory);
}

void detection_split(struct trace *trace, const struct record_step *steps, size_t count,
                     struct detection_handler handler) {
    struct feeder *feeder = feeder_new(trace, handler);
    feeder->steps = steps;
    feeder->step_count = count;
    feed_all(feeder);
    split_known(feeder, FOREVER);
    feeder_free(feeder);
}
