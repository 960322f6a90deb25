// One process's row of `report` and of `verify`.
#include "trace/export/render/render.h"

#include "trace/analysis/words.h"
#include "trace/export/render/memory.h"
#include "trace/export/render/screen.h"

#define WORK_FIELDS(group, work, recorded)                                                  \
    MAYBE_FIELD(group ".count", known_if(recorded, (work).count)),                          \
        MAYBE_FIELD(group ".total_ns",                                                      \
                    known_if((recorded) && work_total_ns(&(work)).known, (work).total_ns)), \
        MAYBE_FIELD(group ".untimed", known_if(recorded, work_untimed(&(work))))

#define USE_FIELDS(use)                                                                   \
    MAYBE_FIELD("memory.peak_allocated_bytes", (use)->peaks.of[LEVEL_ALLOCATED].bytes),   \
        MAYBE_FIELD("memory.peak_reserved_bytes", (use)->peaks.of[LEVEL_RESERVED].bytes), \
        FLAG_FIELD("memory.peak_from_samples", (use)->peaks.of[LEVEL_ALLOCATED].at_most), \
        FLAG_FIELD("memory.framework", (use)->framework),                                 \
        MAYBE_FIELD("memory.peak_cuda_bytes", (use)->peaks.of[LEVEL_CUDA].bytes),         \
        MAYBE_FIELD("memory.peak_plain_bytes", (use)->parts_bytes[MEMORY_PLAIN]),         \
        MAYBE_FIELD("memory.peak_pool_bytes", (use)->parts_bytes[MEMORY_POOL]),           \
        MAYBE_FIELD("memory.peak_virtual_bytes", (use)->parts_bytes[MEMORY_VIRTUAL]),     \
        MAYBE_FIELD("memory.peak_managed_bytes", (use)->parts_bytes[MEMORY_MANAGED]),     \
        MAYBE_FIELD("memory.peak_array_bytes", (use)->parts_bytes[MEMORY_ARRAY]),         \
        MAYBE_FIELD("memory.live_at_exit_bytes", (use)->live_at_exit_bytes),              \
        MAYBE_FIELD("memory.peak_pinned_bytes", (use)->peak_pinned_bytes),                \
        MAYBE_FIELD("memory.peak_device_used_bytes", (use)->peaks.of[LEVEL_USED].bytes),  \
        MAYBE_FIELD("memory.peak_resident_bytes", (use)->peak_resident_bytes),            \
        MAYBE_FIELD("memory.peak_host_tensor_bytes", (use)->peak_host_tensor_bytes)

static struct maybe median_ns(struct summary *summary, enum step_group group) {
    return distribution_spread(&summary->steps.groups[group].durations_ns).median;
}

static void write_fields(struct sheet *sheet, const struct trace *trace, struct summary *summary) {
    const struct catalog *catalog = &trace->catalog;
    const struct health *health = &trace->health;
    const struct totals *totals = &summary->totals;
    const struct memory_use *memory = &summary->memory;
    bool gpu = totals->has_gpu;
    bool calls = summary->coverage.calls || (summary->coverage.dropped && totals->has_calls &&
                                             catalog->settings.record & RECORDS_API);
    const struct field fields[] = {
        MAYBE_FIELD("rank", trace->rank),
        TEXT_FIELD("host", catalog_meta(catalog, "host")),
        MAYBE_FIELD("pid", text_number(catalog_meta(catalog, "pid"))),
        TEXT_FIELD("run", catalog_meta(catalog, "run")),
        FLAG_FIELD("complete", trace_is_complete(trace)),
        FLAG_FIELD("cut", trace_is_cut(trace)),
        NUMBER_FIELD("damaged_chunks", health->damaged_chunks),
        NUMBER_FIELD("dropped_segments", health->dropped_segments),
        NUMBER_FIELD("lost", catalog_lost(catalog)),
        TEXT_FIELD("capture", catalog_meta(catalog, "capture")),
        TEXT_FIELD("imported_from", text_of(trace->imported)),
        MAYBE_FIELD("start_ns", catalog->start_ns),
        MAYBE_FIELD("duration_ns", coverage_life_ns(trace)),
        TEXT_FIELD("step_source", text_of(words_step_source(steps_source(&summary->steps)).key)),
        MAYBE_FIELD("median_untraced_step_ns", median_ns(summary, STEPS_UNTRACED)),
        MAYBE_FIELD("median_traced_step_ns", median_ns(summary, STEPS_TRACED)),
        MAYBE_FIELD("launches.count", known_if(totals->has_calls, totals->launches)),
        MAYBE_FIELD("launches.total", trace_launches(trace)),
        WORK_FIELDS("kernels", totals->kernels, gpu),
        MAYBE_FIELD("kernels.reversed", known_if(gpu, totals->kernels.timings[TIMING_REVERSED])),
        MAYBE_FIELD("kernels.absurd", known_if(gpu, totals->kernels.timings[TIMING_ABSURD])),
        MAYBE_FIELD("kernels.without_launch", known_if(gpu, totals->without_launch)),
        MAYBE_FIELD("kernels.before_launch", known_if(gpu, totals->before_launch)),
        WORK_FIELDS("copies", totals->copies, gpu),
        MAYBE_FIELD("copies.bytes",
                    known_if(gpu && work_is_sized(&totals->copies), totals->copies.bytes)),
        WORK_FIELDS("memsets", totals->memsets, gpu),
        MAYBE_FIELD("memsets.bytes",
                    known_if(gpu && work_is_sized(&totals->memsets), totals->memsets.bytes)),
        MAYBE_FIELD("gpu.span_ns", known_if(totals_timed(totals), totals->span_ns)),
        MAYBE_FIELD("gpu.busy_ns", known_if(totals_timed(totals), totals->busy_ns)),
        MAYBE_FIELD("gpu.outside_windows", known_if(gpu, totals->windowless)),
        MAYBE_FIELD("sync_ns", known_if(calls, totals->sync_ns)),
        MAYBE_FIELD("failed_calls", known_if(calls, totals->failed_calls)),
        MAYBE_FIELD("ranges.count", known_if(totals->has_ranges, totals->ranges)),
        USE_FIELDS(memory),
        MAYBE_FIELD("memory.failures",
                    known_if(trace_has_ledger(trace) && !trace->imported, summary->failures.count)),
        MAYBE_FIELD("memory.retries",
                    known_if((memory->framework && !trace->imported) || summary->failures.retries,
                             summary->failures.retries)),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
}

static void write_files(struct json *json, const char *key, const struct trace *trace) {
    json_list(json, key);
    for (size_t i = 0; i < trace->files.count; i++)
        json_string(json, NULL, trace->files.items[i]);
    json_end_list(json);
}

static void write_losses(struct json *json, const struct catalog *catalog) {
    json_object(json, "lost_by_cause");
    for (unsigned cause = 0; cause <= LOSS_CAUSE_LIMIT; cause++)
        json_number(json, words_loss(cause).key, catalog->losses[cause]);
    json_end_object(json);
}

static void write_calls(struct json *json, const struct catalog *catalog,
                        const struct summary *summary) {
    if (!summary->totals.has_calls) {
        json_string(json, "calls", NULL);
        return;
    }
    json_object(json, "calls");
    for (size_t i = 0; i < summary->calls.capacity; i++) {
        if (summary->calls.items[i]) {
            json_key(json, catalog->names.texts.items[i]);
            json_number(json, NULL, summary->calls.items[i]);
        }
    }
    json_end_object(json);
}

static void write_window(struct sheet *sheet, const struct trace *trace,
                         const struct window *window, uint64_t kernels) {
    const struct piece *whole = &window->whole;
    bool has_steps = whole->steps_wanted || whole->steps_got;
    uint64_t pieces = 0;
    for (size_t i = 0; i < window->count; i++)
        pieces += window->pieces[i].start_ns < window->pieces[i].end_ns;
    const struct field fields[] = {
        NUMBER_FIELD("number", whole->number),
        TEXT_FIELD("cause", text_of(words_window_cause(whole->cause))),
        TEXT_FIELD("label", windows_label(&trace->catalog.windows, whole)),
        TEXT_FIELD("stage", text_of(words_stage(whole->stage))),
        NUMBER_FIELD("start_ns", whole->start_ns),
        MAYBE_FIELD("end_ns", known_if(whole->closed, whole->end_ns)),
        NUMBER_FIELD("pieces", pieces),
        MAYBE_FIELD("steps_wanted", known_if(whole->steps_wanted, whole->steps_wanted)),
        MAYBE_FIELD("steps_got", known_if(has_steps, whole->steps_got)),
        MAYBE_FIELD("kernels",
                    known_if(kernels || coverage_vouches_for_gpu(trace, window), kernels)),
        FLAG_FIELD("requested", whole->requested),
        FLAG_FIELD("late", whole->flags & WINDOW_LATE),
        FLAG_FIELD("undrained", whole->flags & WINDOW_UNDRAINED),
        FLAG_FIELD("expired", whole->flags & WINDOW_EXPIRED),
        FLAG_FIELD("stopped", whole->flags & WINDOW_STOPPED),
        FLAG_FIELD("yielded", whole->flags & WINDOW_YIELDED),
        FLAG_FIELD("dropped", coverage_is_dropped(trace, window)),
        FLAG_FIELD("saved", whole->flags & WINDOW_SAVED),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void write_windows(struct sheet *sheet, const struct selection *selection,
                          const struct summary *summary) {
    const struct catalog *catalog = &selection->trace->catalog;
    json_list(&sheet->json, "windows");
    for (struct window window = {0}; windows_next(&catalog->windows, &window);)
        if (coverage_includes(selection, &window))
            write_window(sheet, selection->trace, &window,
                         window_counts_of(&summary->window_kernels, &window));
    json_end_list(&sheet->json);
}

static void write_gaps(struct json *json, const pair_list *gaps) {
    json_list(json, "gaps");
    for (size_t i = 0; i < gaps->count; i++) {
        struct pair gap = gaps->items[i];
        json_row(json);
        json_number(json, "start_ns", gap.key);
        json_maybe(json, "end_ns", known_if(gap.value != FOREVER, gap.value));
        json_end_object(json);
    }
    json_end_list(json);
}

static void write_catalog(struct json *json, const struct catalog *catalog) {
    json_list(json, "devices");
    for (size_t i = 0; i < catalog->devices.count; i++) {
        const struct record_device *device = &catalog->devices.items[i];
        json_row(json);
        json_number(json, "ordinal", device->ordinal);
        json_text(json, "name", device->name);
        json_text(json, "uuid", device->uuid);
        json_maybe(json, "total_bytes", known_if(device->total_bytes, device->total_bytes));
        json_end_object(json);
    }
    json_end_list(json);
    json_list(json, "notices");
    for (size_t i = 0; i < catalog->notices.count; i++) {
        json_row(json);
        json_string(json, "level", words_notice_level(catalog->notices.items[i].level));
        json_text(json, "text", catalog->notices.items[i].text);
        json_end_object(json);
    }
    json_end_list(json);
    json_object(json, "meta");
    for (size_t i = 0; i < catalog->meta_keys.texts.count; i++) {
        json_key(json, catalog->meta_keys.texts.items[i]);
        json_text(json, NULL, catalog->meta_values.items[i]);
    }
    json_end_object(json);
}

void render_summary(struct sheet *sheet, const struct selection *selection, struct summary *summary,
                    const struct notes *notes) {
    const struct trace *trace = selection->trace;
    struct json *json = &sheet->json;
    write_fields(sheet, trace, summary);
    if (sheet->format == SHEET_JSON) {
        write_files(json, "files", trace);
        write_losses(json, &trace->catalog);
        render_failure_json(sheet, &summary->failures, false);
        write_calls(json, &trace->catalog, summary);
        json_object(json, "steps");
        render_step_statistics(json, &summary->steps);
        json_end_object(json);
        write_windows(sheet, selection, summary);
        write_gaps(json, &trace->catalog.windows.gaps);
        write_catalog(json, &trace->catalog);
        sheet_json_notes(json, notes);
    }
    sheet_end_row(sheet);
}

static void print_health(FILE *out, const struct trace *trace, const struct notes *notes) {
    const struct health *health = &trace->health;
    bool damaged = health->damaged_chunks || health->missing_chunks || health->missing_segments;
    const char *verdict = damaged ? "DAMAGED" : trace_is_cut(trace) ? "CUT" : "whole";
    char *path = text_printable(text_of(trace->files.items[0]));
    fprintf(out, "%-*s%s\n", SCREEN_LABEL_COLUMNS, verdict, path);
    free(path);
    screen_say(out, "", "%s in %s: %s, %s, %s lost", words_bytes(health->bytes).text,
               words_counted(trace->files.count, "segment").text,
               words_counted(health->chunks, "chunk").text,
               words_counted(health->records, "record").text,
               words_count(catalog_lost(&trace->catalog)).text);
    screen_notes(out, "", notes, 1);
}

void render_health(struct sheet *sheet, const struct trace *trace, const struct notes *notes) {
    if (sheet->format == SHEET_TEXT) {
        print_health(sheet->out, trace, notes);
        return;
    }
    const struct health *health = &trace->health;
    const struct field fields[] = {
        TEXT_FIELD("path", text_of(trace->files.items[0])),
        MAYBE_FIELD("rank", trace->rank),
        FLAG_FIELD("complete", trace_is_complete(trace)),
        FLAG_FIELD("cut", trace_is_cut(trace)),
        NUMBER_FIELD("chunks", health->chunks),
        NUMBER_FIELD("damaged_chunks", health->damaged_chunks),
        NUMBER_FIELD("missing_chunks", health->missing_chunks),
        NUMBER_FIELD("dropped_segments", health->dropped_segments),
        NUMBER_FIELD("missing_segments", health->missing_segments),
        MAYBE_FIELD("produced", known_if(health->ended, health->end.produced)),
        MAYBE_FIELD("written", known_if(health->ended, health->end.written)),
        NUMBER_FIELD("lost", catalog_lost(&trace->catalog)),
        NUMBER_FIELD("records", health->records),
        NUMBER_FIELD("unknown_records", health->unknown_records),
        NUMBER_FIELD("bytes", health->bytes),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
    if (sheet->format == SHEET_JSON) {
        write_files(&sheet->json, "segments", trace);
        sheet_json_notes(&sheet->json, notes);
    }
    sheet_end_row(sheet);
}
