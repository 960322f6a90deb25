#include "trace/export/chrome_events.h"

#include "trace/analysis/words.h"
#include "trace/export/chrome_facts.h"
#include "trace/export/chrome_inputs.h"
#include "trace/model/demangle.h"
#include "trace/model/timeline.h"

#include <inttypes.h>
#include <string.h>

// Kineto's numbers for the two kinds of memory.
enum { KINETO_CPU = 0, KINETO_CUDA = 1 };

// The start of an event. Its name, category and phase are JSON already.
struct head {
    const char *phase, *category, *name;
    struct row_id row;
    uint64_t start_ns;
};

#define QUOTED(word) "\"" word "\""

static const char *quoted_name(struct chrome_process *process, uint32_t id, bool demangled) {
    struct catalog *catalog = &process->trace->catalog;
    size_t index = 2 * catalog_name_index(catalog, id) + demangled;
    LIST_RESERVE(process->quoted, index + 1);
    if (!process->quoted.items[index]) {
        struct text name = catalog_name(catalog, id), plain = demangled ? demangle(name) : name;
        process->quoted.items[index] = json_quote(plain);
        if (demangled)
            free((char *)plain.data);
    }
    return process->quoted.items[index];
}

static struct json *open_event(struct chrome_process *process, struct head head) {
    struct json *json = process->tracks.json;
    uint64_t wall_ns = catalog_wall_ns(&process->trace->catalog, head.start_ns);
    json_row(json);
    json_quoted(json, "ph", head.phase);
    json_quoted(json, "cat", head.category);
    json_quoted(json, "name", head.name);
    json_number(json, "pid", head.row.pid);
    json_number(json, "tid", head.row.tid);
    json_thousandths(json, "ts", floored_difference(wall_ns, process->base_wall_ns));
    return json;
}

// Both ends move with a drifting clock, so that slices still nest.
static uint64_t length_of(const struct chrome_process *process, uint64_t start_ns,
                          uint64_t duration_ns) {
    const struct catalog *catalog = &process->trace->catalog;
    if (catalog->skew.drift == 0)
        return duration_ns;
    return floored_difference(catalog_wall_ns(catalog, capped_sum(start_ns, duration_ns)),
                              catalog_wall_ns(catalog, start_ns));
}

// Opens an event with a length, or an instant if that is unknown, and then its arguments.
static struct json *open_slice(struct chrome_process *process, struct head head,
                               struct maybe duration_ns) {
    head.phase = duration_ns.known ? QUOTED("X") : QUOTED("i");
    struct json *json = open_event(process, head);
    if (duration_ns.known)
        json_thousandths(json, "dur", length_of(process, head.start_ns, duration_ns.value));
    else
        json_quoted(json, "s", QUOTED("t"));
    json_object(json, "args");
    return json;
}

static void close_slice(struct json *json) {
    json_end_object(json);
    json_end_object(json);
}

static uint64_t link_of(struct chrome_process *process, uint64_t correlation) {
    uint64_t link = correlation ? correlation + process->link_offset : 0;
    process->last_link = greater(process->last_link, link);
    return link;
}

static void write_flow(struct chrome_process *process, struct head head, uint64_t link, bool ends) {
    head.phase = ends ? QUOTED("f") : QUOTED("s");
    head.category = head.name = QUOTED("ac2g");
    struct json *json = open_event(process, head);
    json_number(json, "id", link);
    if (ends)
        json_quoted(json, "bp", QUOTED("e"));
    json_end_object(json);
}

static void write_call(struct chrome_process *process, const struct record_call *call) {
    struct head head = {.name = quoted_name(process, call->api, false),
                        .row = tracks_thread(&process->tracks, call->thread, 0),
                        .start_ns = call->start_ns};
    bool is_driver = strncmp(head.name, "\"cu", 3) == 0 && strncmp(head.name, "\"cuda", 5) != 0;
    head.category = is_driver ? QUOTED("cuda_driver") : QUOTED("cuda_runtime");
    uint64_t link = link_of(process, call->correlation);
    struct json *json =
        open_slice(process, head, known_if(!(call->flags & CALL_UNTIMED), call->duration_ns));
    if (link)
        json_number(json, "correlation", link);
    else if (call->name)
        json_quoted(json, "kernel", quoted_name(process, call->name, true));
    if (call->flags & (CALL_RECORDS_EVENT | CALL_AWAITS_EVENT))
        json_number(json, "event", call->amount);
    else if (call->amount && call->category != CALL_LAUNCH && call->category != CALL_GRAPH_LAUNCH)
        json_number(json, "bytes", call->amount);
    if (call->status)
        json_number(json, "status", call->status);
    if (call->flags & CALL_CAPTURED)
        json_flag(json, "captured", true);
    close_slice(json);
    if (link)
        write_flow(process, head, link, false);
}

static bool is_module(const struct record_range *range) {
    return range->scope == SCOPE_MODULE || range->scope == SCOPE_MODULE_BACKWARD;
}

static struct row_id row_of_range(struct tracks *tracks, const struct record_range *range) {
    if (range->shape == RANGE_STARTED)
        return tracks_host(tracks, TRACK_STARTED,
                           (struct pair){range->start_ns, range->start_ns + range->duration_ns});
    return is_module(range) ? tracks_modules(tracks, range->thread)
                            : tracks_thread(tracks, range->thread, range->domain);
}

// A new string. Tools know the backward pass and modules by torch.profiler's prefixes.
static char *name_of_range(struct chrome_process *process, const struct record_range *range) {
    const char *prefix = range->scope == SCOPE_AUTOGRAD ? "autograd::engine::evaluate_function: "
                         : is_module(range)             ? "nn.Module: "
                                                        : "";
    char *own = range->name ? NULL : json_quote(range->text);
    char *name =
        heap_printf("\"%s%s", prefix, (own ? own : quoted_name(process, range->name, false)) + 1);
    free(own);
    return name;
}

static void write_range_arguments(struct chrome_process *process,
                                  const struct record_range *range) {
    struct json *json = process->tracks.json;
    if (range->domain)
        json_quoted(json, "domain", quoted_name(process, range->domain, false));
    if (range->flags & RANGE_UNCLOSED)
        json_flag(json, "unclosed", true);
    if (range->sequence)
        json_number(json, "Sequence number", range->sequence);
    if (range->detail && is_module(range))
        json_quoted(json, "class", quoted_name(process, range->detail, false));
    else if (range->detail)
        chrome_write_inputs(json, catalog_name(&process->trace->catalog, range->detail));
    if (range->scope == SCOPE_MODULE_BACKWARD)
        json_flag(json, "backward", true);
    if (range->scope == SCOPE_LABEL)
        json_string(json, "gpushim", "label");
}

static void write_range(struct chrome_process *process, const struct record_range *range) {
    if (range->scope > SCOPE_MODULE_BACKWARD || range->shape > RANGE_MARK)
        return;
    bool is_operator = range->scope == SCOPE_OPERATOR || range->scope == SCOPE_AUTOGRAD;
    char *name = name_of_range(process, range);
    struct head head = {.category = is_operator ? QUOTED("cpu_op") : QUOTED("user_annotation"),
                        .name = name,
                        .row = row_of_range(&process->tracks, range),
                        .start_ns = range->start_ns};
    struct json *json =
        open_slice(process, head, known_if(range->shape != RANGE_MARK, range->duration_ns));
    write_range_arguments(process, range);
    close_slice(json);
    free(name);
}

static void write_phase(struct chrome_process *process, const struct record_phase *phase) {
    if (phase->phase == STEP_PHASE_NONE || phase->phase >= STEP_PHASE_LIMIT)
        return;
    char name[32];
    snprintf(name, sizeof name, QUOTED("%s"), words_phase(phase->phase));
    struct pair times_ns = {phase->start_ns, phase->start_ns + phase->duration_ns};
    struct head head = {.category = QUOTED("phase"),
                        .name = name,
                        .row = tracks_host(&process->tracks, TRACK_PHASES, times_ns),
                        .start_ns = phase->start_ns};
    struct json *json = open_slice(process, head, known(phase->duration_ns));
    chrome_write_fields(json, RECORD_PHASE, phase);
    close_slice(json);
}

static void write_allocation(struct chrome_process *process,
                             const struct record_allocation *allocation) {
    bool on_host = allocation->device == DEVICE_HOST;
    struct head head = {.category = QUOTED("cpu_instant_event"),
                        .name = QUOTED("[memory]"),
                        .row = tracks_thread(&process->tracks, allocation->thread, 0),
                        .start_ns = allocation->time_ns};
    struct json *json = open_slice(process, head, (struct maybe){0});
    json_number(json, "Device Type", on_host ? KINETO_CPU : KINETO_CUDA);
    json_signed(json, "Device Id", on_host, on_host ? 1 : allocation->device);
    json_number(json, "Addr", allocation->address);
    json_signed(json, "Bytes", allocation->freed, allocation->bytes);
    json_number(json, "Total Allocated", allocation->live_bytes);
    json_number(json, "Total Reserved", allocation->live_bytes);
    close_slice(json);
}

static void write_host_events(struct chrome_process *process) {
    struct cursor cursor;
    cursor_open(&cursor, process->trace, KIND(CALL) | KIND(RANGE) | KIND(PHASE) | KIND(ALLOCATION),
                process->selection);
    while (cursor_next(&cursor)) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            union record record;
            batch_record(&cursor.batch, cursor.picks.items[i].row, &record);
            if (cursor.picks.items[i].timing != TIMING_GOOD)
                process->untimed++;
            else if (cursor.batch.kind == RECORD_CALL)
                write_call(process, &record.call);
            else if (cursor.batch.kind == RECORD_RANGE)
                write_range(process, &record.range);
            else if (cursor.batch.kind == RECORD_PHASE)
                write_phase(process, &record.phase);
            else
                write_allocation(process, &record.allocation);
        }
    }
    cursor_close(&cursor);
}

// What kernels and transfers share.
struct gpu_work {
    const char *category, *name;
    uint64_t start_ns, duration_ns, correlation;
    uint32_t stream, graph;
    uint16_t device;
};

// Work with no usable time is an instant at its call, in a category of its own, so that it shows
// and yet adds to no sum. The flow comes first, since the event is left open for more arguments.
static struct json *open_work(struct chrome_process *process, const struct event *event,
                              struct gpu_work work) {
    bool timed = event->timing == TIMING_GOOD;
    struct head head = {.category = work.category, .name = work.name, .start_ns = work.start_ns};
    struct pair times_ns = {work.start_ns, work.start_ns + work.duration_ns};
    uint64_t link = link_of(process, work.correlation);
    if (timed) {
        head.row = tracks_stream(&process->tracks, work.device, work.stream, times_ns);
    } else {
        head.row = (struct row_id){tracks_gpu_pid(&process->tracks, work.device), work.stream};
        head.category = QUOTED("gpu_untimed");
        head.start_ns = event->call_ns ? event->call_ns : work.start_ns;
        process->untimed++;
    }
    if (timed && event->call_ns)
        write_flow(process, head, link, true);
    struct json *json = open_slice(process, head, known_if(timed, work.duration_ns));
    json_number(json, "device", work.device);
    json_number(json, "stream", work.stream);
    if (link)
        json_number(json, "correlation", link);
    if (work.graph)
        json_number(json, "graph id", work.graph);
    return json;
}

static void write_triple(struct json *json, const char *key, uint32_t x, uint32_t y, uint32_t z) {
    json_list(json, key);
    json_number(json, NULL, x);
    json_number(json, NULL, y);
    json_number(json, NULL, z);
    json_end_list(json);
}

static void write_kernel(struct chrome_process *process, const struct event *event) {
    const struct record_kernel *kernel = &event->record.kernel;
    struct gpu_work work = {QUOTED("kernel"),    quoted_name(process, kernel->name, true),
                            kernel->start_ns,    kernel->duration_ns,
                            kernel->correlation, kernel->stream,
                            kernel->graph,       kernel->device};
    struct json *json = open_work(process, event, work);
    write_triple(json, "grid", kernel->grid_x, kernel->grid_y, kernel->grid_z);
    write_triple(json, "block", kernel->block_x, kernel->block_y, kernel->block_z);
    json_number(json, "registers per thread", kernel->registers);
    json_number(json, "shared memory", kernel->shared_bytes);
    close_slice(json);
}

static void write_transfer(struct chrome_process *process, const struct event *event) {
    const struct record_transfer *transfer = &event->record.transfer;
    char name[64];
    snprintf(name, sizeof name, QUOTED("%s"), words_transfer(transfer->direction, transfer->flags));
    bool is_memset = transfer->direction == TRANSFER_MEMSET;
    struct gpu_work work = {is_memset ? QUOTED("gpu_memset") : QUOTED("gpu_memcpy"),
                            name,
                            transfer->start_ns,
                            transfer->duration_ns,
                            transfer->correlation,
                            transfer->stream,
                            transfer->graph,
                            transfer->device};
    struct json *json = open_work(process, event, work);
    json_number(json, "bytes", transfer->bytes);
    if (event->timing == TIMING_GOOD && work.duration_ns && transfer->bytes < UINT64_MAX / 1000)
        json_thousandths(json, "memory bandwidth (GB/s)",
                         transfer->bytes * 1000 / work.duration_ns);
    close_slice(json);
}

static void write_step(struct chrome_process *process, const struct record_step *step) {
    char name[48];
    snprintf(name, sizeof name, QUOTED("ProfilerStep#%" PRIu64), step->number);
    struct pair times_ns = {step->start_ns, step->start_ns + step->duration_ns};
    struct head head = {.category = QUOTED("user_annotation"),
                        .name = name,
                        .row = tracks_host(&process->tracks, TRACK_STEPS, times_ns),
                        .start_ns = step->start_ns};
    struct json *json = open_slice(process, head, known(step->duration_ns));
    json_flag(json, "traced", step->flags & STEP_TRACED);
    json_number(json, "launches", step->launches);
    if (step->stage)
        json_string(json, "stage", words_stage(step->stage));
    chrome_write_fields(json, RECORD_STEP, step);
    close_slice(json);
}

// Viewers draw each argument of a counter, so the whole sample stands beside them.
static void write_counter(struct chrome_process *process, struct head head, const char *name,
                          uint64_t bytes, const struct record_memory *sample) {
    head.name = name;
    struct json *json = open_event(process, head);
    if (sample)
        chrome_write_fields(json, RECORD_MEMORY, sample);
    json_object(json, "args");
    json_number(json, "bytes", bytes);
    close_slice(json);
}

static void write_sample(struct chrome_process *process, const struct record_memory *sample) {
    bool on_host = sample->device == DEVICE_HOST, on_gpu = sample->device < DEVICE_ALL;
    struct head head = {.phase = QUOTED("C"),
                        .category = QUOTED("memory"),
                        .row.pid = on_gpu ? tracks_gpu_pid(&process->tracks, sample->device)
                                          : process->tracks.host_pid,
                        .start_ns = sample->time_ns};
    write_counter(process, head, on_host ? QUOTED("Pinned memory") : QUOTED("CUDA allocations"),
                  sample->live_bytes, sample);
    if (sample->used_bytes)
        write_counter(process, head,
                      on_host ? QUOTED("Resident memory") : QUOTED("GPU memory, all processes"),
                      sample->used_bytes, NULL);
}

static void write_in_order(struct chrome_process *process, uint64_t kinds) {
    struct timeline *timeline = timeline_open(process->trace, kinds, process->selection);
    for (const struct event *event; (event = timeline_next(timeline));) {
        if (event->kind == RECORD_KERNEL)
            write_kernel(process, event);
        else if (event->kind == RECORD_TRANSFER)
            write_transfer(process, event);
        else if (event->timing != TIMING_GOOD)
            process->untimed++;
        else if (event->kind == RECORD_STEP)
            write_step(process, &event->record.step);
        else
            write_sample(process, &event->record.memory);
    }
    timeline_close(timeline);
}

void chrome_write_events(struct chrome_process *process) {
    write_in_order(process, KIND(STEP));
    write_host_events(process);
    write_in_order(process, KINDS_GPU);
    write_in_order(process, KIND(MEMORY));
    for (size_t i = 0; i < process->quoted.capacity; i++)
        free(process->quoted.items[i]);
    free(process->quoted.items);
}
