#include "trace/export/timeline/chrome.h"

#include "trace/common/version.h"
#include "trace/export/render/sheet.h"
#include "trace/export/timeline/chrome_events.h"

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
static void write_preamble(struct json *json, const struct export_request *request) {
    const struct process *first = &request->run->processes.items[request->first];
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

static void write_provenance(struct json *json, const struct drawing *drawing) {
    json_object(json, "gpushim");
    json_string(json, "version", GPUSHIM_VERSION);
    json_flag(json, "filtered",
              drawing->request->filter->ranks.count || drawing_is_filtered(drawing));
    sheet_json_notes(json, &drawing->notes);
    json_end_object(json);
    json_text(json, "traceName", drawing->request->run->id);
}

void chrome_write(FILE *out, const struct export_request *request) {
    struct json json = {.out = out};
    struct drawing drawing = {.request = request};
    json_object(&json, NULL);
    write_preamble(&json, request);
    json_list(&json, "traceEvents");
    chrome_write_events(&json, &drawing);
    json_end_list(&json);
    write_provenance(&json, &drawing);
    json_end_object(&json);
    drawing_free(&drawing);
}
