// Sends each event of a Chrome trace to what knows its category and phase.
#include "trace/import/chrome/reader.h"
#include "trace/import/phrase.h"

#include <string.h>

#define CATEGORY(name, drafter, torch) \
    { {name, sizeof(name) - 1}, drafter, torch }

// The commonest come first. Those with no drafter repeat other events, or are the profiler's own;
// its flows say no more than correlation ids and sequence numbers do.
static const struct category {
    struct text name;
    drafter *draft;
    bool from_torch;
} categories[] = {
    CATEGORY("cpu_op", draft_operator, true),
    CATEGORY("ac2g", NULL, true),
    CATEGORY("python_function", draft_python, true),
    CATEGORY("cuda_runtime", draft_call, true),
    CATEGORY("kernel", draft_kernel, false),
    CATEGORY("fwdbwd", NULL, true),
    CATEGORY("cpu_instant_event", draft_memory, true),
    CATEGORY("user_annotation", draft_label, true),
    CATEGORY("cuda_driver", draft_call, true),
    CATEGORY("gpu_memcpy", draft_transfer, true),
    CATEGORY("gpu_memset", draft_transfer, true),
    CATEGORY("cuda_sync", draft_wait, true),
    CATEGORY("gpu_user_annotation", NULL, true),
    CATEGORY("Operator", draft_old_operator, true),
    CATEGORY("Runtime", draft_call, false),
    CATEGORY("Kernel", draft_kernel, false),
    CATEGORY("Memcpy", draft_transfer, false),
    CATEGORY("Memset", draft_transfer, false),
    CATEGORY("async_gpu", NULL, true),
    CATEGORY("async_cpu_to_gpu", NULL, true),
    CATEGORY("forward_backward", NULL, true),
    CATEGORY("external_correlation", NULL, true),
    CATEGORY("cuda_profiler_range", NULL, true),
    CATEGORY("xpu_runtime", draft_call, true),
    CATEGORY("xpu_driver", draft_call, true),
    CATEGORY("privateuse1_runtime", draft_call, true),
    CATEGORY("privateuse1_driver", draft_call, true),
    CATEGORY("gpu_kernel", draft_kernel, false),
    CATEGORY("phase", draft_phase, false),
    CATEGORY("collective", draft_collective, false),
    CATEGORY("gpu_untimed", draft_untimed, false),
};

static bool is_profilers_own(const struct chrome_event *event) {
    struct text name = event_text(event, KEY_NAME), pid = event_text(event, KEY_PID);
    return text_is(pid, "Spans") || text_is(pid, "Traces") || text_is(name, "Record Window End") ||
           phrase_take(&name, "Iteration Start: ") || phrase_take(&name, "PyTorch Profiler (");
}

static drafter *drafter_of(struct chrome_reader *reader) {
    struct text name = event_text(&reader->event, KEY_CATEGORY);
    for (const struct category *at = categories; at < categories + COUNT_OF(categories); at++) {
        if (at->name.size == name.size && memcmp(at->name.data, name.data, name.size) == 0) {
            reader->from_torch |= at->from_torch;
            return at->draft;
        }
    }
    if (event_has(&reader->event, ARG_DEVICE_TYPE))
        return draft_memory;
    return is_profilers_own(&reader->event) ? NULL : draft_plain;
}

static void take_metadata(struct chrome_reader *reader) {
    const struct chrome_event *event = &reader->event;
    struct text what = event_text(event, KEY_NAME), name = event_text(event, ARG_NAME);
    if (text_is(what, "process_name") && name.size) {
        struct pid *pid = rows_pid(&reader->rows, event);
        pid->name = dictionary_keep(&reader->rows.texts, name);
        if (event_has(event, ARG_OWN))
            chrome_own_process(reader, pid);
    } else if (text_is(what, "thread_name") && name.size) {
        struct row *row = rows_find(&reader->rows, event);
        row->name = dictionary_keep(&reader->rows.texts, name);
        if (row->part->own)
            chrome_own_thread(row);
    }
}

// What the two ends of a flow or of an asynchronous range have in common.
static uint64_t identity_of(const struct chrome_reader *reader, bool is_flow) {
    const struct chrome_event *event = &reader->event;
    struct text id = event_text(event, event_has(event, KEY_ID) ? KEY_ID : KEY_SCOPED_ID);
    uint64_t hash = dictionary_hash(event_text(event, KEY_CATEGORY));
    for (uint32_t i = 0; i < id.size; i++)
        if (id.data[i] > ' ' && id.data[i] != '"')
            hash = (hash ^ (unsigned char)id.data[i]) * UINT64_C(0x100000001b3);
    return is_flow ? hash | 1
                   : hash + dictionary_hash(event_text(event, KEY_NAME)) * 31 + reader->row->pid;
}

// Work or a call with no length is kept as untimed, and a range as a mark.
static void set_length(struct draft *draft, bool has_length, int64_t duration_ns) {
    union record *record = &draft->record;
    if (schema_kind(draft->kind)->fields[1].role != ROLE_SPAN)
        return;
    record->phase.duration_ns = (uint64_t)duration_ns;
    if (has_length)
        return;
    if (draft->kind == RECORD_RANGE)
        record->range.shape = RANGE_MARK;
    else if (draft->kind == RECORD_CALL)
        record->call.flags |= CALL_UNTIMED;
    else if (draft->kind == RECORD_KERNEL)
        record->kernel.flags |= GPU_UNTIMED;
    else if (draft->kind == RECORD_TRANSFER)
        record->transfer.flags |= GPU_UNTIMED;
}

static void note_times(struct chrome_reader *reader, int64_t start_ns, int64_t duration_ns) {
    if (start_ns && start_ns < reader->first_ns)
        reader->first_ns = start_ns;
    if (duration_ns >= 0 && start_ns + duration_ns > reader->last_ns &&
        start_ns + duration_ns < SINK_TIME_LIMIT_NS)
        reader->last_ns = start_ns + duration_ns;
}

// The 2021 profiler gives each operator the whole of its Python stack.
static void add_call_stack(struct chrome_reader *reader, struct record_range range) {
    struct sink *sink = reader->row->part->sink;
    range.name = sink_name(sink, event_text(&reader->event, ARG_CALL_STACK));
    range.scope = SCOPE_PYTHON_STACK;
    if (range.name && range.shape == RANGE_PUSHED)
        sink_add(sink, RECORD_RANGE, &range);
}

static void take_slice(struct chrome_reader *reader, drafter *fill, struct draft *draft,
                       int64_t start_ns) {
    int64_t duration_ns = 0;
    bool opens = draft->phase == 'B' || draft->phase == 'b';
    bool has_length =
        opens || (draft->phase == 'X' && event_time(&reader->event, KEY_DURATION, &duration_ns));
    fill(reader, draft);
    if (!draft->kind)
        return;
    draft->record.phase.start_ns = (uint64_t)start_ns;
    set_length(draft, has_length, duration_ns);
    note_times(reader, start_ns, duration_ns);
    if (draft->kind == RECORD_RANGE && !opens && event_has(&reader->event, ARG_CALL_STACK))
        add_call_stack(reader, draft->record.range);
    if (opens || draft->flags || (!start_ns && !reader->row->part->own))
        chrome_defer(reader, draft, start_ns);
    else
        sink_add(reader->row->part->sink, draft->kind, &draft->record);
}

// Phases that mean the same to us get one letter; those that are not read get 0.
static char phase_of(const struct chrome_event *event) {
    static const char phases[128] = {
        ['X'] = 'X', ['B'] = 'B', ['E'] = 'E', ['i'] = 'i', ['I'] = 'i', ['R'] = 'i',
        ['n'] = 'i', ['b'] = 'b', ['S'] = 'b', ['e'] = 'e', ['F'] = 'e', ['s'] = 's',
        ['t'] = 'f', ['f'] = 'f', ['M'] = 'M', ['C'] = 'C'};
    struct text phase = event_text(event, KEY_PHASE);
    return phases[phase.size == 1 && *phase.data > 0 ? *phase.data & 127 : 0];
}

static void take_timed(struct chrome_reader *reader, char phase, drafter *fill) {
    int64_t time_ns;
    if (!event_time(&reader->event, KEY_TIME, &time_ns)) {
        reader->timeless++;
        return;
    }
    reader->row = rows_find(&reader->rows, &reader->event);
    struct draft draft;
    memset(&draft, 0, sizeof draft);
    draft.row = (uint32_t)(reader->row - reader->rows.rows.items);
    draft.phase = phase;
    bool is_flow = phase == 's' || phase == 'f';
    if (is_flow || phase == 'b' || phase == 'e')
        draft.id = identity_of(reader, is_flow);
    if (phase == 'E' || phase == 'e')
        note_times(reader, time_ns, 0);
    if (is_flow || phase == 'E' || phase == 'e' || (phase == 'B' && !fill))
        chrome_defer(reader, &draft, time_ns);
    else
        take_slice(reader, phase == 'C' ? draft_counter : fill, &draft, time_ns);
}

void chrome_take(struct chrome_reader *reader) {
    char phase = phase_of(&reader->event);
    reader->events += event_has(&reader->event, KEY_PHASE);
    if (phase == 'M') {
        take_metadata(reader);
    } else if (!phase) {
        reader->unread += reader->event.present != 0;
    } else {
        drafter *fill = drafter_of(reader);
        if (fill || phase == 'B' || phase == 'E')
            take_timed(reader, phase, fill);
    }
}
