// torch.profiler's events, of every age, as records.
#include "trace/common/step_event.h"
#include "trace/import/chrome/reader.h"
#include "trace/import/phrase.h"

#include <string.h>

enum { TORCH_CPU = 0, TORCH_META = 9 };

static struct sink *sink_of(const struct chrome_reader *reader) {
    return reader->row->part->sink;
}

static uint64_t number_of(const struct chrome_reader *reader, enum event_key key) {
    return event_number(&reader->event, key).value;
}

static uint32_t name_of(const struct chrome_reader *reader, enum event_key key) {
    return sink_name(sink_of(reader), event_text(&reader->event, key));
}

struct record_range *draft_range(struct chrome_reader *reader, struct draft *draft,
                                 struct text name, uint8_t scope) {
    bool started = draft->phase == 'b' || reader->row->started;
    struct text bare = name;
    if (reader->row->part->own && phrase_take(&bare, "range: ProfilerStep"))
        phrase_take(&name, "range: ");
    draft->kind = RECORD_RANGE;
    draft->record.range = (struct record_range){
        .thread = rows_thread(reader->row),
        .domain = reader->row->part->own ? name_of(reader, ARG_DOMAIN) : 0,
        .name = sink_name(sink_of(reader), name),
        .shape = started ? RANGE_STARTED : RANGE_PUSHED,
        .flags = event_flag(&reader->event, ARG_UNCLOSED) ? RANGE_UNCLOSED : 0,
        .scope = scope};
    return &draft->record.range;
}

static bool draft_step(struct chrome_reader *reader, struct draft *draft, struct text name) {
    if (draft->phase == 'i' || !phrase_take(&name, "ProfilerStep#") || !text_number(name).known)
        return false;
    draft->kind = RECORD_STEP;
    if (!chrome_own_fields(reader, draft, RECORD_STEP))
        draft->record.step =
            (struct record_step){.number = text_number(name).value, .source = SOURCE_MARKS};
    return true;
}

// torch.profiler knows no paths: "Linear_3" is the fourth module of its class that ran.
static bool draft_module(struct chrome_reader *reader, struct draft *draft, struct text name) {
    if (!phrase_take(&name, "nn.Module: "))
        return false;
    bool backward = event_flag(&reader->event, ARG_BACKWARD);
    const char *mark = memrchr(name.data, '_', name.size);
    struct text class = {name.data, mark ? (uint32_t)(mark - name.data) : name.size};
    draft_range(reader, draft, name, backward ? SCOPE_MODULE_BACKWARD : SCOPE_MODULE)->detail =
        reader->row->part->own ? name_of(reader, ARG_CLASS) : sink_name(sink_of(reader), class);
    return true;
}

void draft_label(struct chrome_reader *reader, struct draft *draft) {
    struct text name = event_text(&reader->event, KEY_NAME);
    if (draft_step(reader, draft, name) || draft_module(reader, draft, name))
        return;
    bool is_nvtx = reader->row->part->own && !event_has(&reader->event, ARG_OWN);
    draft_range(reader, draft, name, is_nvtx ? SCOPE_NVTX : SCOPE_LABEL);
}

void draft_python(struct chrome_reader *reader, struct draft *draft) {
    struct text name = event_text(&reader->event, KEY_NAME);
    if (!draft_module(reader, draft, name))
        draft_range(reader, draft, name, SCOPE_PYTHON_FRAME);
}

// Until 2022 labels had no category of their own, and nodes no prefix. Sequence numbers start at 0.
void draft_operator(struct chrome_reader *reader, struct draft *draft) {
    struct text name = event_text(&reader->event, KEY_NAME);
    if (draft_step(reader, draft, name))
        return;
    bool own = reader->row->part->own;
    struct maybe sequence = event_number(&reader->event, ARG_SEQUENCE);
    bool is_node = phrase_take(&name, "autograd::engine::evaluate_function: ") ||
                   (sequence.known && number_of(reader, ARG_FORWARD_THREAD)) ||
                   (!own && text_is(name, "torch::autograd::AccumulateGrad"));
    bool is_label = !own && memchr(name.data, '#', name.size);
    struct record_range *range = draft_range(reader, draft, name,
                                             is_node    ? SCOPE_AUTOGRAD
                                             : is_label ? SCOPE_LABEL
                                                        : SCOPE_OPERATOR);
    range->sequence = sequence.value + (sequence.known && !own);
    range->detail = is_label ? 0 : chrome_shapes(reader);
}

void draft_old_operator(struct chrome_reader *reader, struct draft *draft) {
    struct record_range *range = &draft->record.range;
    draft_operator(reader, draft);
    if (draft->kind == RECORD_RANGE && range->scope == SCOPE_OPERATOR && !range->sequence &&
        !text_holds(event_text(&reader->event, KEY_NAME), "::")) {
        range->scope = SCOPE_LABEL;
        range->detail = 0;
    }
}

struct known_call chrome_call_of(struct part *part, uint32_t name) {
    LIST_RESERVE(part->calls, (size_t)name + 1);
    struct known_call *call = &part->calls.items[name];
    if (!call->api) {
        struct text text = sink_text(part->sink, name);
        *call = (struct known_call){part->own ? name : sink_name(part->sink, api_call_name(text)),
                                    api_call_of(text)};
    }
    return *call;
}

static void note_caller(struct chrome_reader *reader) {
    struct pid *pid = &reader->rows.pids.items[reader->row->pid];
    reader->row->part->calling_pids += !pid->calls;
    pid->calls = true;
}

void draft_call(struct chrome_reader *reader, struct draft *draft) {
    const struct chrome_event *event = &reader->event;
    bool linked = event_has(event, ARG_CORRELATION);
    if (!linked && !api_call_is_named(event_text(event, KEY_NAME))) {
        draft_plain(reader, draft);
        return;
    }
    if (linked)
        note_caller(reader);
    struct known_call known_call = chrome_call_of(reader->row->part, name_of(reader, KEY_NAME));
    draft->kind = RECORD_CALL;
    draft->record.call = (struct record_call){
        .correlation = number_of(reader, ARG_CORRELATION),
        .amount = number_of(reader, event_has(event, ARG_BYTES) ? ARG_BYTES : ARG_SIZE),
        .thread = rows_thread(reader->row),
        .api = known_call.api,
        .name = name_of(reader, ARG_KERNEL),
        .status = (uint16_t)number_of(reader, ARG_STATUS),
        .category = known_call.call.category,
        .flags = known_call.call.flags | (event_flag(event, ARG_CAPTURED) ? CALL_CAPTURED : 0)};
}

// Without arguments, GPU work's pid is its device and its tid its stream.
static uint16_t device_of(const struct chrome_reader *reader) {
    struct maybe device = event_number(&reader->event, ARG_DEVICE);
    if (!device.known)
        device = reader->rows.pids.items[reader->row->pid].number;
    return device.value < DEVICE_ALL ? (uint16_t)device.value : 0;
}

static uint32_t stream_of(const struct chrome_reader *reader) {
    struct maybe stream = event_number(&reader->event, ARG_STREAM);
    if (text_is(event_text(&reader->event, ARG_OWN), "stream 0"))
        return 0;
    if (!stream.known)
        stream = reader->row->number;
    if (!stream.known)
        stream = phrase_number_after(event_text(&reader->event, KEY_TID), "stream ");
    return stream.known ? (uint32_t)stream.value : rows_thread(reader->row);
}

static void read_triple(struct chrome_reader *reader, enum event_key key, uint32_t sizes[3]) {
    struct scan scan = scan_inside(event_text(&reader->event, key), &reader->copies[0]);
    bool listed = scan_enter(&scan, '[');
    for (size_t i = 0; i < 3; i++) {
        listed = listed && scan_item(&scan);
        sizes[i] = listed ? (uint32_t)decimal_of(scan_value(&scan), 0).magnitude : i && sizes[0];
    }
}

void draft_kernel(struct chrome_reader *reader, struct draft *draft) {
    uint32_t grid[3], block[3];
    read_triple(reader, ARG_GRID, grid);
    read_triple(reader, ARG_BLOCK, block);
    draft->kind = RECORD_KERNEL;
    draft->record.kernel =
        (struct record_kernel){.correlation = number_of(reader, ARG_CORRELATION),
                               .name = name_of(reader, KEY_NAME),
                               .stream = stream_of(reader),
                               .graph = (uint32_t)number_of(reader, ARG_GRAPH),
                               .grid_x = grid[0],
                               .grid_y = grid[1],
                               .grid_z = grid[2],
                               .shared_bytes = (uint32_t)number_of(reader, ARG_SHARED),
                               .block_x = (uint16_t)block[0],
                               .block_y = (uint16_t)block[1],
                               .block_z = (uint16_t)block[2],
                               .registers = (uint16_t)number_of(reader, ARG_REGISTERS),
                               .device = device_of(reader)};
    if (event_has(&reader->event, ARG_COLLECTIVE) && !reader->row->part->own)
        chrome_add_collective(reader, &draft->record.kernel);
}

bool chrome_name_transfer(struct text name, struct record_transfer *transfer) {
    static const char *const spellings[][5] = {
        [TRANSFER_HOST_TO_DEVICE] = {"HtoD", "H2D", "HostToDevice", "HtoA"},
        [TRANSFER_DEVICE_TO_HOST] = {"DtoH", "D2H", "DeviceToHost", "AtoH"},
        [TRANSFER_DEVICE_TO_DEVICE] = {"DtoD", "D2D", "DeviceToDevice", "AtoD", "DtoA"},
        [TRANSFER_HOST_TO_HOST] = {"HtoH", "H2H", "HostToHost"},
        [TRANSFER_PEER] = {"PtoP", "P2P"}};
    if (phrase_take(&name, "Memset") || phrase_take(&name, "FillBuffer")) {
        transfer->direction = TRANSFER_MEMSET;
        return true;
    }
    bool is_copy = phrase_take(&name, "Memcpy") || phrase_take(&name, "MEMCPY");
    if (!is_copy && !phrase_take(&name, "Copy"))
        return false;
    phrase_take(&name, " ");
    transfer->flags |= text_holds(name, "Pageable") ? GPU_PAGEABLE
                       : text_holds(name, "Pinned") ? 0
                                                    : GPU_PINNING_UNKNOWN;
    for (size_t way = 0; way < COUNT_OF(spellings); way++)
        for (size_t i = 0; i < COUNT_OF(*spellings) && spellings[way][i]; i++)
            if (phrase_take(&name, spellings[way][i]))
                transfer->direction = (uint8_t)way;
    return is_copy || transfer->direction;
}

void draft_transfer(struct chrome_reader *reader, struct draft *draft) {
    struct record_transfer *transfer = &draft->record.transfer;
    draft->kind = RECORD_TRANSFER;
    *transfer = (struct record_transfer){.correlation = number_of(reader, ARG_CORRELATION),
                                         .bytes = number_of(reader, ARG_BYTES),
                                         .stream = stream_of(reader),
                                         .graph = (uint32_t)number_of(reader, ARG_GRAPH),
                                         .device = device_of(reader)};
    if (!chrome_name_transfer(event_text(&reader->event, KEY_NAME), transfer) &&
        text_holds(event_text(&reader->event, KEY_CATEGORY), "emset"))
        transfer->direction = TRANSFER_MEMSET;
}

// The other kinds of cuda_sync are waits of the host, which their calls show.
void draft_wait(struct chrome_reader *reader, struct draft *draft) {
    struct maybe on = event_number(&reader->event, ARG_WAIT_ON);
    if (!text_is(event_text(&reader->event, KEY_NAME), "Stream Wait Event") || !on.known ||
        on.value >= UINT32_MAX)
        return;
    draft->kind = RECORD_WAIT;
    draft->record.wait =
        (struct record_wait){.stream = stream_of(reader), .on_stream = (uint32_t)on.value};
}

void draft_memory(struct chrome_reader *reader, struct draft *draft) {
    const struct chrome_event *event = &reader->event;
    struct decimal change = decimal_of(event_text(event, ARG_CHANGE), 0);
    uint64_t type = number_of(reader, ARG_DEVICE_TYPE);
    struct text name = event_text(event, KEY_NAME);
    bool own = reader->row->part->own;
    if (!change.known || !(text_is(name, "[memory]") || text_is(name, "[cuda memory]"))) {
        draft_label(reader, draft);
        return;
    }
    if (own && !change.magnitude)
        chrome_own_reading(reader, draft);
    if (!change.magnitude || type == TORCH_META || (!own && !text_is(name, "[memory]")))
        return;
    struct record_tensor tensor = {
        .address = number_of(reader, ARG_ADDRESS),
        .bytes = change.magnitude,
        .allocated_bytes = number_of(reader, ARG_ALLOCATED),
        .reserved_bytes = number_of(reader, ARG_RESERVED),
        .thread = rows_thread(reader->row),
        .device = type == TORCH_CPU ? DEVICE_HOST
                                    : (uint16_t)(number_of(reader, ARG_DEVICE_ID) % DEVICE_ALL),
        .freed = change.negative};
    draft->kind = RECORD_TENSOR;
    draft->record.tensor = tensor;
    draft->flags = event_number(event, ARG_ALLOCATED).known ? 0 : DRAFT_NO_TOTALS;
    if (own && !event_has(event, ARG_OWN))
        chrome_own_allocation(draft);
}
