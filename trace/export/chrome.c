#include "trace/export/chrome.h"

#include "trace/analysis/words.h"
#include "trace/common/version.h"
#include "trace/export/chrome_events.h"
#include "trace/export/sheet.h"

#include <inttypes.h>

// Where real numbers would collide, each process gets a block of its own, above every real pid.
enum { FIRST_BLOCK = 5000000, BLOCK_PIDS = 1 << 16, PIDS_LIKE_DEVICES = 64 };

struct file {
    const struct export_request *request;
    struct json json;
    struct idmap pids;
    uint64_t last_link;
    struct notes notes;
};

uint64_t export_base_wall_ns(const struct run *run) {
    uint64_t base_ns = FOREVER;
    for (size_t i = 0; i < run->processes.count; i++) {
        struct trace *trace = run_open(run, i);
        uint64_t first_ns = trace->first_ns.known ? trace->first_ns.value : FOREVER;
        if (trace->catalog.start_ns.known)
            first_ns = lesser(first_ns, trace_earliest_ns(trace));
        if (first_ns != FOREVER)
            base_ns = lesser(base_ns, catalog_wall_ns(&trace->catalog, first_ns));
        trace_close(trace);
    }
    return base_ns == FOREVER ? 0 : base_ns - base_ns % SECOND_NS;
}

static void write_device(struct json *json, const struct record_device *device) {
    json_row(json);
    json_number(json, "id", device->ordinal);
    json_text(json, "name", device->name);
    json_number(json, "totalGlobalMem", device->total_bytes);
    json_number(json, "computeMajor", device->major);
    json_number(json, "computeMinor", device->minor);
    json_number(json, "maxThreadsPerMultiprocessor", device->threads_per_multiprocessor);
    json_number(json, "regsPerMultiprocessor", device->registers_per_multiprocessor);
    json_number(json, "sharedMemPerMultiprocessor", device->shared_bytes_per_multiprocessor);
    json_number(json, "numSms", device->multiprocessors);
    json_end_object(json);
}

// Readers that stream stop looking for these at the first event.
static void write_preamble(struct file *file) {
    const struct export_request *request = file->request;
    const struct process *first = &request->run->processes.items[request->first];
    struct json *json = &file->json;
    struct maybe world_size = {0};
    json_number(json, "schemaVersion", 1);
    json_list(json, "deviceProperties");
    for (size_t i = 0; i < request->count; i++) {
        struct trace *trace = run_open(request->run, request->first + i);
        for (size_t device = 0; device < trace->catalog.devices.count; device++)
            write_device(json, &trace->catalog.devices.items[device]);
        world_size =
            maybe_greater(world_size, text_number(catalog_meta(&trace->catalog, "world_size")));
        trace_close(trace);
    }
    json_end_list(json);
    if (first->rank.known && first->rank.value == first[request->count - 1].rank.value) {
        json_object(json, "distributedInfo");
        json_number(json, "rank", first->rank.value);
        if (world_size.known)
            json_number(json, "world_size", world_size.value);
        json_end_object(json);
    }
    json_string(json, "displayTimeUnit", "ms");
    json_number(json, "baseTimeNanoseconds", request->base_wall_ns);
}

static char *label_of(const struct trace *trace) {
    struct text command = catalog_meta(&trace->catalog, "command");
    struct text host = catalog_meta(&trace->catalog, "host");
    return heap_printf("rank %s, %.64s on %.64s", words_maybe(words_count, trace->rank).text,
                       command.data ? command.data : "a process", host.data ? host.data : "a host");
}

static bool is_filtered(const struct file *file) {
    const struct filter *filter = file->request->filter;
    return filter_by_steps(filter) || filter->window || filter->time.count;
}

static struct tracks tracks_for(struct file *file, struct trace *trace, size_t index) {
    uint64_t block = FIRST_BLOCK + index * BLOCK_PIDS;
    uint64_t pid = text_number(catalog_meta(&trace->catalog, "pid")).value;
    size_t taken = file->pids.keys.count;
    bool usable =
        pid >= PIDS_LIKE_DEVICES && pid < FIRST_BLOCK && idmap_add(&file->pids, pid) == taken;
    return (struct tracks){.json = &file->json,
                           .trace = trace,
                           .base_wall_ns = file->request->base_wall_ns,
                           .filtered = is_filtered(file),
                           .label = label_of(trace),
                           .host_pid = usable ? pid : block + DEVICE_HOST,
                           .first_gpu_pid = file->request->count > 1 ? block : 0,
                           .sort_index = index};
}

static void write_process(struct file *file, size_t index) {
    const struct export_request *request = file->request;
    struct trace *trace = run_open(request->run, request->first + index);
    struct selection selection;
    selection_init(&selection, trace, request->filter);
    struct chrome_process process = {.trace = trace,
                                     .selection = &selection,
                                     .tracks = tracks_for(file, trace, index),
                                     .base_wall_ns = request->base_wall_ns,
                                     .link_offset = file->last_link};
    tracks_start(&process.tracks);
    chrome_write_events(&process);
    tracks_free(&process.tracks);
    file->last_link = greater(file->last_link, process.last_link);

    notes_on_health(&file->notes, trace);
    notes_on_windows(&file->notes, trace, &selection);
    if (process.untimed)
        notes_say(&file->notes, trace->rank,
                  "%s with no usable time: GPU work is marked at its call, and the rest left out.",
                  words_counted(process.untimed, "record").text);
    selection_free(&selection);
    trace_close(trace);
}

static void write_provenance(struct file *file) {
    const struct filter *filter = file->request->filter;
    struct json *json = &file->json;
    json_object(json, "gpushim");
    json_string(json, "version", GPUSHIM_VERSION);
    json_flag(json, "filtered", filter->ranks.count || is_filtered(file));
    sheet_json_notes(json, &file->notes);
    json_end_object(json);
    json_text(json, "traceName", file->request->run->id);
}

void chrome_write(FILE *out, const struct export_request *request) {
    struct file file = {.request = request, .json = {.out = out}};
    json_object(&file.json, NULL);
    write_preamble(&file);
    json_list(&file.json, "traceEvents");
    for (size_t i = 0; i < request->count; i++)
        write_process(&file, i);
    json_end_list(&file.json);
    write_provenance(&file);
    json_end_object(&file.json);
    notes_merge(request->notes, &file.notes);
    notes_free(&file.notes);
    idmap_free(&file.pids);
}
