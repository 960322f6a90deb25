// Turns a sink's records, in order of time, into a whole trace.
#include "trace/import/phrase.h"
#include "trace/import/sink/settle_calls.h"
#include "trace/import/sink/settle_scopes.h"
#include "trace/import/sink/settle_steps.h"
#include "trace/import/sink/settle_totals.h"
#include "trace/import/sink/sink_state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { TOGETHER_LIMIT = 1 << 14, RECENT_COPIES = 1021 };

// September 2001: a machine that has been up for that long is not a worry.
#define EARLIEST_UNIX_NS INT64_C(1000000000000000000)

struct waiting {
    enum record_kind kind;
    uint32_t order;
    union record record;
};

struct settling {
    struct sink *sink;
    struct chunks chunks;
    struct settled_totals totals;
    struct settled_scopes *scopes;
    struct settled_calls *calls;
    uint64_t shift_ns;
    bool capturing;
    struct pair copy_sizes[RECENT_COPIES]; // by correlation id
    uint64_t unsized;
    LIST(struct waiting) together; // those that start at one moment
};

static void settle_collective(struct settling *settling, uint64_t correlation,
                              const struct record_phase *times, uint32_t thread) {
    struct sink *sink = settling->sink;
    size_t index = idmap_find(&sink->collective_links, correlation);
    if (index == IDMAP_ABSENT || !sink->collectives.items[index].correlation)
        return;
    struct record_collective *collective = &sink->collectives.items[index];
    collective->start_ns = times->start_ns;
    collective->duration_ns = times->duration_ns;
    collective->thread = thread;
    chunks_add(&settling->chunks, RECORD_COLLECTIVE, collective);
    collective->correlation = 0;
}

// Other tools do not say which calls went into a graph. PyTorch's captures take in every thread.
static void follow_capture(struct settling *settling, struct record_call *call) {
    if (call->category == CALL_CAPTURE && !call->status)
        settling->capturing = text_holds(sink_text(settling->sink, call->api), "Begin");
    else if (settling->capturing && !settling->sink->windows.count &&
             call->category >= CALL_LAUNCH && call->category <= CALL_MEMSET)
        call->flags |= CALL_CAPTURED;
}

// On ROCm a copy's size may be only on its call.
static void settle_size(struct settling *settling, struct record_transfer *transfer) {
    struct pair size = settling->copy_sizes[transfer->correlation % RECENT_COPIES];
    if (!transfer->bytes && size.key && size.key == transfer->correlation)
        transfer->bytes = size.value;
    settling->unsized += !transfer->bytes;
}

static void settle_record(struct settling *settling, enum record_kind kind, union record *record) {
    struct record_call *call = &record->call;
    struct record_tensor *tensor = &record->tensor;
    if (kind == RECORD_STEP) {
        record->step.flags |= settling->sink->windows.count ? 0 : STEP_TRACED;
        settle_totals_step(&settling->totals, &record->step);
        return;
    }
    if (kind == RECORD_RANGE) {
        settle_scopes_enter(settling->scopes, record->range);
        return;
    }
    if (kind == RECORD_CALL) {
        call->stack = settle_scopes_place(settling->scopes, call->thread, call->start_ns).stack;
        follow_capture(settling, call);
        if (call->category == CALL_COPY || call->category == CALL_MEMSET)
            settling->copy_sizes[call->correlation % RECENT_COPIES] =
                (struct pair){call->correlation, call->amount};
        settle_collective(settling, call->correlation, &record->phase, call->thread);
        settle_totals_call(&settling->totals, call);
        settle_calls_add(settling->calls, call);
        return;
    }
    if (kind == RECORD_KERNEL) {
        settle_collective(settling, record->kernel.correlation, &record->phase, 0);
        settle_calls_kernel(settling->calls, &record->kernel);
    } else if (kind == RECORD_TRANSFER) {
        settle_size(settling, &record->transfer);
        settle_calls_transfer(settling->calls, &record->transfer);
    } else if (kind == RECORD_TENSOR) {
        struct settled_place place =
            tensor->freed ? (struct settled_place){0}
                          : settle_scopes_place(settling->scopes, tensor->thread, tensor->time_ns);
        tensor->stack = place.stack;
        tensor->module = place.module;
        if (!settling->sink->windows.count) // else the file gave its steps' totals and its peaks
            settle_totals_tensor(&settling->totals, tensor);
    }
    chunks_add(&settling->chunks, kind, record);
}

static int level_of(const struct waiting *waiting) {
    return waiting->kind == RECORD_STEP ? 0 : waiting->kind == RECORD_RANGE ? 1 : 2;
}

static int outermost_first(const void *left, const void *right) {
    const struct waiting *a = left, *b = right;
    const struct record_range *first = &a->record.range, *second = &b->record.range;
    if (level_of(a) != level_of(b))
        return level_of(a) - level_of(b);
    if (a->kind == RECORD_RANGE && first->duration_ns != second->duration_ns)
        return order_of(second->duration_ns, first->duration_ns);
    if (a->kind == RECORD_RANGE && first->depth != second->depth)
        return order_of(first->depth, second->depth);
    return order_of(a->order, b->order);
}

static void settle_together(struct settling *settling) {
    LIST_SORT(settling->together, outermost_first);
    for (size_t i = 0; i < settling->together.count; i++) {
        struct waiting *waiting = &settling->together.items[i];
        settle_totals_reach(&settling->totals, waiting->record.phase.start_ns);
        settle_record(settling, waiting->kind, &waiting->record);
    }
    settling->together.count = 0;
}

static void settle_records(struct settling *settling) {
    int64_t now_ns = 0;
    for (const struct sorted *item; (item = sorter_next(settling->sink->sorter));) {
        if (item->time_ns != now_ns || settling->together.count == TOGETHER_LIMIT)
            settle_together(settling);
        now_ns = item->time_ns;
        struct waiting *waiting = LIST_ADD(settling->together);
        waiting->kind = item->tag;
        waiting->order = (uint32_t)settling->together.count;
        memcpy(&waiting->record, item->data, item->size_bytes);
        waiting->record.phase.start_ns += settling->shift_ns;
    }
    settle_together(settling);
    free(settling->together.items);
}

static void write_windows(struct settling *settling, uint64_t first_ns, uint64_t last_ns) {
    struct sink *sink = settling->sink;
    for (size_t i = 0; i < sink->windows.count; i++) {
        struct record_window window = sink->windows.items[i];
        window.start_ns += settling->shift_ns;
        window.end_ns += settling->shift_ns;
        chunks_add(&settling->chunks, RECORD_WINDOW, &window);
    }
    struct record_window all = {.start_ns = first_ns, .end_ns = last_ns + 1, .cause = WINDOW_ALL};
    all.number = 1;
    if (!sink->windows.count)
        chunks_add(&settling->chunks, RECORD_WINDOW, &all);
}

static void write_times(struct settling *settling) {
    struct sink *sink = settling->sink;
    uint64_t first_ns = (uint64_t)sink->first_ns + settling->shift_ns;
    int64_t wall_ns = sink->first_ns + (sink->has_epoch ? sink->epoch_ns : 0);
    sink_meta_number(sink, "start_ns", first_ns);
    if (wall_ns >= (sink->has_epoch ? 1 : EARLIEST_UNIX_NS))
        chunks_add(&settling->chunks, RECORD_CLOCK,
                   &(struct record_clock){first_ns, (uint64_t)wall_ns});
    write_windows(settling, first_ns, (uint64_t)sink->last_ns + settling->shift_ns);
}

// As if the job had been set to record just what the file holds.
static void tell_recorded(struct sink *sink) {
    static const struct {
        unsigned bit;
        const char *word;
    } parts[] = {{RECORDS_GPU, "gpu"},      {RECORDS_API, "api"}, {RECORDS_MEMORY, "memory"},
                 {RECORDS_NVTX, "nvtx"},    {RECORDS_OPS, "ops"}, {RECORDS_STACKS, "stacks"},
                 {RECORDS_SHAPES, "shapes"}};
    char list[80] = "";
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%c%s", i ? "," : "",
                 sink->recorded & parts[i].bit ? '+' : '-', parts[i].word);
    sink_meta(sink, "setting.GPUSHIM_RECORD", text_of(list));
}

static void write_catalog(struct chunks *chunks, const struct sink *sink) {
    const struct catalog *catalog = &sink->catalog;
    for (size_t i = 0; i < catalog->meta_keys.texts.count; i++)
        chunks_add(chunks, RECORD_META,
                   &(struct record_meta){catalog->meta_keys.texts.items[i],
                                         catalog->meta_values.items[i]});
    for (size_t i = 0; i < catalog->devices.count; i++)
        if (idmap_find(&sink->used_devices, catalog->devices.items[i].ordinal) != IDMAP_ABSENT)
            chunks_add(chunks, RECORD_DEVICE, &catalog->devices.items[i]);
    for (size_t i = 0; i < catalog->thread_ids.keys.count; i++)
        chunks_add(chunks, RECORD_THREAD,
                   &(struct record_thread){(uint32_t)catalog->thread_ids.keys.items[i],
                                           catalog->thread_names.items[i]});
    for (size_t i = 0; i < catalog->notices.count; i++)
        chunks_add(chunks, RECORD_NOTICE, &catalog->notices.items[i]);
    for (uint32_t id = 1; id <= sink->names.texts.count; id++)
        chunks_add(chunks, RECORD_NAME, &(struct record_name){id, sink_text(sink, id)});
}

static void write_given(struct settling *settling) {
    for (size_t i = 0; i < settling->sink->given.count; i++) {
        struct given *given = &settling->sink->given.items[i];
        if (schema_kind(given->kind)->fields[0].role == ROLE_TIME)
            given->record.peak.time_ns += settling->shift_ns;
        if (given->kind == RECORD_TENSOR_PEAK)
            given->record.tensor_peak.reserved_ns += settling->shift_ns;
        chunks_add(&settling->chunks, given->kind, &given->record);
    }
}

static void write_end(struct settling *settling, bool timed) {
    const struct sink *sink = settling->sink;
    struct record_end end = {.time_ns = timed ? (uint64_t)sink->last_ns + settling->shift_ns : 0,
                             .launches = sink->launches.known ? sink->launches.value
                                                              : settling->totals.launches};
    chunks_add(&settling->chunks, RECORD_END, &end);
}

static void note_left_out(struct sink *sink, uint64_t count, const char *what) {
    if (count)
        sink_note(sink, "%s left out: %" PRIu64 ".", what, count);
}

// Time 0 stands for "none" in our records, so a trace that starts that early is moved.
void sink_finish(struct sink *sink, struct scratch *out, bool cut) {
    bool timed = sink->first_ns <= sink->last_ns;
    struct settling settling = {.sink = sink, .totals.chunks = &settling.chunks};
    if (sink->first_ns <= 1)
        settling.shift_ns = ((uint64_t)(1 - sink->first_ns) / SECOND_NS + 1) * SECOND_NS;
    uint64_t from = out->size_bytes;
    chunks_start(&settling.chunks, out);
    settling.scopes = settle_scopes_start(sink, &settling.chunks, sink->finer_than_us ? 0 : 1000);
    settling.calls = settle_calls_start(&settling.chunks);
    settle_records(&settling);
    settle_calls_finish(settling.calls);
    settle_scopes_finish(settling.scopes);
    settle_totals_finish(&settling.totals);

    note_left_out(sink, sink->left_out, "Events with a negative length or an absurd time");
    note_left_out(sink, settling.totals.overlapping_steps, "Step marks inside other steps");
    if (settling.unsized)
        sink_note(sink,
                  "Copies and memsets with no size in the file, so bytes are low: %" PRIu64 ".",
                  settling.unsized);
    if (timed)
        write_times(&settling);
    write_given(&settling);
    tell_recorded(sink);
    write_catalog(&settling.chunks, sink);
    for (size_t i = 0; sink->windows.count && i < settling.totals.steps.count; i++)
        chunks_add(&settling.chunks, RECORD_STEP, &settling.totals.steps.items[i]);
    if (timed && !sink->windows.count)
        settle_steps(&settling.chunks, from, settling.totals.steps.items,
                     settling.totals.steps.count);
    free(settling.totals.steps.items);
    if (!cut && !sink->cut)
        write_end(&settling, timed);
    chunks_finish(&settling.chunks);
}
