// Events in no category of torch.profiler's. They are ranges on the host, unless their arguments or
// the names of their rows are those that XLA, TensorFlow or rpd2tracing give to a GPU's work.
#include "trace/common/step_event.h"
#include "trace/import/chrome/reader.h"
#include "trace/import/phrase.h"

// As in "regs:32 static_shared:0 dynamic_shared:0 grid:8,1,1 block:128,1,1".
static void read_triple(struct text details, const char *mark, uint32_t sizes[3]) {
    struct text rest = phrase_after(details, mark);
    for (size_t i = 0; i < 3; i++) {
        sizes[i] = (uint32_t)phrase_take_number(&rest).value;
        phrase_take(&rest, ",");
    }
}

static struct record_kernel detailed_kernel(struct text details, uint32_t name) {
    uint32_t grid[3], block[3];
    read_triple(details, "grid:", grid);
    read_triple(details, "block:", block);
    return (struct record_kernel){
        .name = name,
        .grid_x = grid[0],
        .grid_y = grid[1],
        .grid_z = grid[2],
        .shared_bytes = (uint32_t)(phrase_number_after(details, "static_shared:").value +
                                   phrase_number_after(details, "dynamic_shared:").value),
        .block_x = (uint16_t)block[0],
        .block_y = (uint16_t)block[1],
        .block_z = (uint16_t)block[2],
        .registers = (uint16_t)phrase_number_after(details, "regs:").value};
}

static struct record_transfer detailed_transfer(struct text details, struct text name) {
    struct record_transfer transfer = {
        .bytes = maybe_greater(phrase_number_after(details, "size:"),
                               phrase_number_after(details, "num_bytes:"))
                     .value,
        .flags = text_holds(details, ":pageable") ? GPU_PAGEABLE : 0};
    chrome_name_transfer(name, &transfer);
    if (text_holds(details, ":pinned"))
        transfer.flags &= (uint8_t)~GPU_PINNING_UNKNOWN;
    return transfer;
}

void draft_plain(struct chrome_reader *reader, struct draft *draft) {
    const struct chrome_event *event = &reader->event;
    struct text name = event_text(event, KEY_NAME);
    enum event_key details = event_has(event, ARG_XLA_COPY) ? ARG_XLA_COPY : ARG_XLA_MEMSET;
    struct maybe step = event_number(event, ARG_XLA_STEP);
    if (draft->phase == 'b' || draft->phase == 'i') {
        draft_label(reader, draft);
        return;
    }
    draft->flags = DRAFT_PLAIN;
    draft->id = event_number(event, ARG_XLA_CORRELATION).value;
    if (event_has(event, ARG_XLA_KERNEL)) {
        draft->kind = RECORD_KERNEL;
        draft->record.kernel = detailed_kernel(event_text(event, ARG_XLA_KERNEL),
                                               sink_name(reader->row->part->sink, name));
        draft->record.kernel.graph = (uint32_t)event_number(event, ARG_XLA_GRAPH).value;
    } else if (event_has(event, details)) {
        draft->kind = RECORD_TRANSFER;
        draft->record.transfer = detailed_transfer(event_text(event, details), name);
    } else if (step.known) {
        draft->kind = RECORD_STEP;
        draft->record.step = (struct record_step){.number = step.value, .source = SOURCE_MARKS};
    } else {
        draft_label(reader, draft);
    }
}

// "/device:GPU:1", "/device:GPU:1/stream:7 Compute", "GPU1" or "GPU 1". TensorFlow 1 also has
// "/job:localhost/replica:0/task:0/device:GPU:1 Compute", which is the host's side.
static struct maybe gpu_named(struct text name) {
    bool is_path = phrase_take(&name, "/device:GPU:") || phrase_take(&name, "/gpu:");
    if (!is_path && !phrase_take(&name, "GPU ") && !phrase_take(&name, "GPU"))
        return (struct maybe){0};
    struct maybe device = phrase_take_number(&name);
    return known_if(device.known && device.value < DEVICE_ALL && (is_path || !name.size),
                    device.value);
}

// Unknown for a GPU's rows that repeat its streams, such as "XLA Ops" and "/stream:all".
static struct maybe stream_named(const struct pid *pid, struct row *row) {
    struct maybe stream = phrase_number_after(row->name, "Stream #");
    if (!stream.known)
        stream = phrase_number_after(pid->name, "/stream:");
    if (stream.known || (*pid->name.data == '/' && !text_holds(pid->name, "/memcpy")))
        return stream;
    return known(row->number.known ? row->number.value : rows_thread(row));
}

// ROCm's queues hold these as well as work.
static bool is_barrier(struct text name) {
    return text_is(name, "Barrier") || text_is(name, "Marker") || text_is(name, "<barrier packet>");
}

static void place_on_gpu(struct draft *draft, struct sink *sink, uint16_t device, uint32_t stream) {
    union record *record = &draft->record;
    if (draft->kind == RECORD_RANGE && !is_barrier(sink_text(sink, record->range.name))) {
        struct record_range range = record->range;
        struct record_transfer transfer = {range.start_ns, range.duration_ns, .bytes = 0};
        bool moves = chrome_name_transfer(sink_text(sink, range.name), &transfer);
        draft->kind = moves ? RECORD_TRANSFER : RECORD_KERNEL;
        if (moves)
            record->transfer = transfer;
        else
            record->kernel =
                (struct record_kernel){range.start_ns, range.duration_ns, .name = range.name};
    }
    if (draft->kind == RECORD_KERNEL) {
        record->kernel.device = device;
        record->kernel.stream = stream;
    } else if (draft->kind == RECORD_TRANSFER) {
        record->transfer.device = device;
        record->transfer.stream = stream;
    } else {
        draft->kind = 0;
    }
}

// XLA names a call after the work that it launched.
static struct record_call call_for_work(const struct draft *draft, struct sink *sink) {
    const union record *record = &draft->record;
    struct record_transfer transfer = {0};
    uint32_t name = draft->kind == RECORD_KERNEL  ? record->kernel.name
                    : draft->kind == RECORD_RANGE ? record->range.name
                                                  : 0;
    if (draft->kind == RECORD_TRANSFER)
        transfer = record->transfer;
    else if (!chrome_name_transfer(sink_text(sink, name), &transfer))
        return (struct record_call){
            .api = sink_name(sink, text_of("launch")), .name = name, .category = CALL_LAUNCH};
    bool sets = transfer.direction == TRANSFER_MEMSET;
    return (struct record_call){.amount = transfer.bytes,
                                .api = sink_name(sink, text_of(sets ? "memset" : "copy")),
                                .category = sets ? CALL_MEMSET : CALL_COPY};
}

static void place_on_host(struct draft *draft, struct row *row) {
    struct sink *sink = row->part->sink;
    struct record_call call;
    if (draft->kind == RECORD_RANGE &&
        api_call_is_named(sink_text(sink, draft->record.range.name))) {
        struct known_call named = chrome_call_of(row->part, draft->record.range.name);
        call = (struct record_call){
            .api = named.api, .category = named.call.category, .flags = named.call.flags};
    } else if (draft->kind != RECORD_STEP && (draft->id || draft->kind != RECORD_RANGE)) {
        call = call_for_work(draft, sink);
    } else {
        return;
    }
    call.start_ns = draft->record.phase.start_ns;
    call.duration_ns = draft->record.phase.duration_ns;
    call.thread = rows_thread(row);
    draft->kind = RECORD_CALL;
    draft->record.call = call;
}

void chrome_place_plain(struct chrome_reader *reader, struct draft *draft) {
    struct row *row = &reader->rows.rows.items[draft->row];
    const struct pid *pid = &reader->rows.pids.items[row->pid];
    struct maybe device = gpu_named(pid->name);
    struct maybe stream = device.known ? stream_named(pid, row) : device;
    if (draft->kind == RECORD_RANGE && draft->record.range.shape == RANGE_MARK)
        return;
    if (stream.known)
        place_on_gpu(draft, row->part->sink, (uint16_t)device.value, (uint32_t)stream.value);
    else if (device.known)
        draft->kind = 0;
    else
        place_on_host(draft, row);
}
