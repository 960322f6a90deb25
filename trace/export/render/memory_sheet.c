// `memory` as JSON and CSV. Each table's row is described once, for --by and for the whole answer.
#include "trace/export/render/memory.h"

#include <string.h>

enum { FIELDS_MOST = 32 };

#define LEVEL_FIELDS(peaks)                                                   \
    MAYBE_FIELD("peak_allocated_bytes", (peaks).of[LEVEL_ALLOCATED].bytes),   \
        MAYBE_FIELD("peak_reserved_bytes", (peaks).of[LEVEL_RESERVED].bytes), \
        FLAG_FIELD("at_most",                                                 \
                   (peaks).of[LEVEL_ALLOCATED].at_most || (peaks).of[LEVEL_RESERVED].at_most)

#define TREND_FIELDS(group, trend)                                            \
    TEXT_FIELD(group ".course", text_of(growth_course_name((trend).course))), \
        MAYBE_FIELD(group ".bytes_per_step",                                  \
                    known_if((trend).course != COURSE_UNKNOWN, (trend).bytes_per_step))

#define READING_COLUMNS(group, reading)                                 \
    MAYBE_FIELD(group ".allocated_bytes", (reading).allocated_bytes),   \
        MAYBE_FIELD(group ".reserved_bytes", (reading).reserved_bytes), \
        MAYBE_FIELD(group ".host_bytes", (reading).host_bytes)

// With a `profile` the row stands alone, and so begins with its process.
static void write_row(struct sheet *sheet, const struct memory_profile *profile,
                      const struct field *fields, size_t count) {
    struct field all[FIELDS_MOST];
    size_t first = 0;
    if (profile) {
        all[first++] = (struct field)MAYBE_FIELD("rank", profile->rank);
        all[first++] = (struct field)MAYBE_FIELD("pid", profile->pid);
    }
    memcpy(all + first, fields, count * sizeof *fields);
    sheet_whole_row(sheet, all, first + count);
}

static struct maybe ordinal_of(unsigned device) {
    return known_if(device != DEVICE_HOST, device);
}

static void write_group(struct sheet *sheet, const struct memory_profile *profile,
                        const struct device_memory *device, const struct holder *group) {
    const struct field fields[] = {
        MAYBE_FIELD("device", ordinal_of(device->peaks.device)),
        FLAG_FIELD("at_peak", device_memory_is_at_peak(device)),
        TEXT_FIELD("name", group->name),
        NUMBER_FIELD("bytes", group->bytes),
        NUMBER_FIELD("blocks", group->blocks),
    };
    write_row(sheet, profile, fields, COUNT_OF(fields));
}

static void write_window(struct sheet *sheet, const struct memory_profile *profile,
                         const struct window_memory *window) {
    const struct field fields[] = {NUMBER_FIELD("window", window->number),
                                   TEXT_FIELD("label", window->label), LEVEL_FIELDS(window->peaks)};
    write_row(sheet, profile, fields, COUNT_OF(fields));
}

static void write_reading(struct sheet *sheet, const struct memory_profile *profile,
                          const struct module_table *table, const struct module_row *row) {
    const struct field fields[] = {
        MAYBE_FIELD("step", table->step),
        TEXT_FIELD("module", row->name),
        NUMBER_FIELD("calls", row->calls),
        READING_COLUMNS("before_forward", row->at[MOMENT_BEFORE_FORWARD]),
        READING_COLUMNS("after_forward", row->at[MOMENT_AFTER_FORWARD]),
        READING_COLUMNS("before_backward", row->at[MOMENT_BEFORE_BACKWARD]),
        READING_COLUMNS("after_backward", row->at[MOMENT_AFTER_BACKWARD]),
        MAYBE_FIELD("step_end.allocated_bytes", table->step_end.allocated_bytes),
        MAYBE_FIELD("step_end.host_bytes", table->step_end.host_bytes),
    };
    write_row(sheet, profile, fields, COUNT_OF(fields));
}

static void write_leak(struct sheet *sheet, const struct memory_profile *profile,
                       const struct leak *leak) {
    static const char *const kinds[SERIES_LIMIT] = {[SERIES_TENSORS] = "tensors",
                                                    [SERIES_CUDA] = "cuda",
                                                    [SERIES_HOST_TENSORS] = "host_tensors",
                                                    [SERIES_PINNED] = "pinned"};
    const struct field fields[] = {
        MAYBE_FIELD("device", ordinal_of(leak->device)),
        TEXT_FIELD("kind", text_of(kinds[leak->series])),
        TEXT_FIELD("line", leak->site.line),
        TEXT_FIELD("module", leak->module),
        TEXT_FIELD("phase", text_of(words_phase(leak->phase))),
        NUMBER_FIELD("bytes_per_step", leak->bytes_per_step),
        NUMBER_FIELD("bytes", leak->bytes),
        NUMBER_FIELD("blocks", leak->blocks),
        NUMBER_FIELD("steps", leak->steps),
        NUMBER_FIELD("first_step", leak->first_step),
        NUMBER_FIELD("last_step", leak->last_step),
        TEXT_FIELD("stack", leak->site.stack),
    };
    write_row(sheet, profile, fields, COUNT_OF(fields));
}

void render_memory_steps_begin(FILE *out) {
    fprintf(out, "%10s %14s %14s %11s %11s %11s\n", "step", "peak allocated", "peak reserved",
            "at its end", "on the CPU", "CUDA calls");
}

void render_memory_step(struct sheet *sheet, const struct memory_profile *profile,
                        const struct step_row *row) {
    const struct field fields[] = {
        NUMBER_FIELD("step", row->number),
        MAYBE_FIELD("peak_allocated_bytes", row->peak_allocated_bytes),
        MAYBE_FIELD("peak_reserved_bytes", row->peak_reserved_bytes),
        MAYBE_FIELD("peak_cuda_bytes", row->peak_bytes),
        MAYBE_FIELD("allocated_bytes", row->allocated_bytes),
        MAYBE_FIELD("host_bytes", row->host_bytes),
        MAYBE_FIELD("allocations", row->allocations),
    };
    if (sheet->format != SHEET_TEXT)
        write_row(sheet, profile, fields, COUNT_OF(fields));
    else
        fprintf(sheet->out, "%10s %14s %14s %11s %11s %11s\n", words_count(row->number).text,
                words_maybe(words_bytes, row->peak_allocated_bytes).text,
                words_maybe(words_bytes, row->peak_reserved_bytes).text,
                words_maybe(words_bytes, row->allocated_bytes).text,
                words_maybe(words_bytes, row->host_bytes).text,
                words_maybe(words_count, row->allocations).text);
}

static void write_table(struct sheet *sheet, const struct memory_profile *profile, unsigned table,
                        bool alone) {
    const struct memory_profile *own = alone ? profile : NULL;
    for (size_t i = 0; table < HELD_BY_LIMIT && i < profile->devices.count; i++) {
        const struct device_memory *device = &profile->devices.items[i];
        for (size_t group = 0; group < device->holding.groups[table].count; group++)
            write_group(sheet, own, device, &device->holding.groups[table].items[group]);
    }
    for (size_t i = 0; table == TABLE_WINDOWS && i < profile->windows.count; i++)
        write_window(sheet, own, &profile->windows.items[i]);
    for (size_t i = 0; table == TABLE_READINGS && i < profile->modules.rows.count; i++)
        write_reading(sheet, own, &profile->modules, &profile->modules.rows.items[i]);
    for (size_t i = 0; table == TABLE_LEAKS && i < profile->growth.leaks.count; i++)
        write_leak(sheet, own, &profile->growth.leaks.items[i]);
}

void render_memory_rows(struct sheet *sheet, const struct memory_profile *profile, unsigned table) {
    write_table(sheet, profile, table, true);
}

void render_memory_header(struct sheet *sheet, unsigned table) {
    const struct memory_profile none = {0};
    sheet->skip_row = true;
    if (table < HELD_BY_LIMIT)
        write_group(sheet, &none, &(struct device_memory){0}, &(struct holder){0});
    else if (table == TABLE_STEPS)
        render_memory_step(sheet, &none, &(struct step_row){0});
    else if (table == TABLE_WINDOWS)
        write_window(sheet, &none, &(struct window_memory){0});
    else if (table == TABLE_READINGS)
        write_reading(sheet, &none, &none.modules, &(struct module_row){0});
    else
        write_leak(sheet, &none, &(struct leak){0});
}

static void write_groups(struct sheet *sheet, const char *key, const holder_list *groups,
                         bool are_known) {
    if (!are_known) {
        json_string(&sheet->json, key, NULL);
        return;
    }
    json_list(&sheet->json, key);
    LIST_EACH (const struct holder, group, *groups) {
        const struct field fields[] = {TEXT_FIELD("name", group->name),
                                       NUMBER_FIELD("bytes", group->bytes),
                                       NUMBER_FIELD("blocks", group->blocks)};
        write_row(sheet, NULL, fields, COUNT_OF(fields));
    }
    json_end_list(&sheet->json);
}

static void write_holding(struct sheet *sheet, const char *key, const struct holding *holding,
                          bool in_depth) {
    static const char *const keys[HELD_BY_LIMIT] = {"by_role", "by_phase", "by_module",
                                                    "by_line", "by_size",  "by_stack"};
    static const char *const bases[] = {[BASIS_STEPS] = "age", [BASIS_PHASES] = "phases"};
    const struct account *account = &holding->account;
    const struct field fields[] = {
        TEXT_FIELD("of", text_of(holding->of_tensors ? "tensors" : "cuda")),
        NUMBER_FIELD("time_ns", holding->time_ns),
        MAYBE_FIELD("step", holding->step),
        TEXT_FIELD("phase", text_of(words_phase(holding->phase))),
        NUMBER_FIELD("bytes", holding->bytes),
        NUMBER_FIELD("blocks", holding->blocks),
        NUMBER_FIELD("unlisted_bytes", holding->unlisted_bytes),
        NUMBER_FIELD("excess_bytes", holding->excess_bytes),
        TEXT_FIELD("roles_from", text_of(bases[holding->basis])),
        MAYBE_FIELD("largest_gap_bytes", account->largest_gap_bytes),
        MAYBE_FIELD("device_used_bytes", account->used_bytes),
        MAYBE_FIELD("parts.allocated_bytes", account->allocated_bytes),
        MAYBE_FIELD("parts.unused_bytes", account->unused_bytes),
        MAYBE_FIELD("parts.cuda_bytes", account->cuda_bytes),
        MAYBE_FIELD("parts.context_bytes", account->context_bytes),
        MAYBE_FIELD("parts.other_processes_bytes", account->others_bytes),
        MAYBE_FIELD("parts.unexplained_bytes", account->unexplained_bytes),
    };
    if (!holding->known) {
        json_string(&sheet->json, key, NULL);
        return;
    }
    json_object(&sheet->json, key);
    sheet_json_fields(&sheet->json, fields, COUNT_OF(fields));
    write_groups(sheet, "cuda_by_owner", &account->owners,
                 account->owners.count ||
                     (account->cuda_bytes.known && !account->cuda_bytes.value));
    for (size_t by = 0; by < (in_depth ? HELD_BY_LIMIT : HELD_BY_MODULE); by++)
        write_groups(sheet, keys[by], &holding->groups[by], holding->groups[by].count > 0);
    json_end_object(&sheet->json);
}

static void write_calls(struct sheet *sheet, const struct failure *failure) {
    json_list(&sheet->json, "last_calls");
    for (size_t i = 0; i < failure->calls.count; i++) {
        const struct recent_call *call = &failure->calls.items[i];
        const struct field fields[] = {
            NUMBER_FIELD("before_ns", call->before_ns), TEXT_FIELD("api", call->api),
            TEXT_FIELD("kernel", call->name), MAYBE_FIELD("bytes", recent_call_bytes(call))};
        write_row(sheet, NULL, fields, COUNT_OF(fields));
    }
    json_end_list(&sheet->json);
}

void render_failure_json(struct sheet *sheet, const struct failures *failures, bool in_depth) {
    const struct failure *failure = &failures->last;
    const struct field fields[] = {
        MAYBE_FIELD("device", ordinal_of(failure->device)),
        NUMBER_FIELD("time_ns", failure->time_ns),
        MAYBE_FIELD("bytes", failure->bytes),
        MAYBE_FIELD("free_bytes", failure->free_bytes),
        MAYBE_FIELD("total_bytes", failure->total_bytes),
        MAYBE_FIELD("step", failure->step),
        TEXT_FIELD("phase", text_of(words_phase(failure->phase))),
        TEXT_FIELD("api", failure->api),
        FLAG_FIELD("raised", failure->raised),
        TEXT_FIELD("cause", text_of(failure_cause_name(failure->cause))),
        TEXT_FIELD("line", failure->site.line),
        TEXT_FIELD("stack", failure->site.stack),
        TEXT_FIELD("module", failure->module),
        NUMBER_FIELD("steps_after", failure->steps_after),
        MAYBE_FIELD("lived_ns", failure->lived_ns),
    };
    if (!failures->count) {
        json_string(&sheet->json, "out_of_memory", NULL);
        return;
    }
    json_object(&sheet->json, "out_of_memory");
    sheet_json_fields(&sheet->json, fields, COUNT_OF(fields));
    write_holding(sheet, "held", &failure->holding, in_depth);
    write_calls(sheet, failure);
    json_end_object(&sheet->json);
}

static void write_device(struct sheet *sheet, const struct device_memory *device) {
    const struct field fields[] = {
        MAYBE_FIELD("device", ordinal_of(device->peaks.device)),
        TEXT_FIELD("name", device->name),
        MAYBE_FIELD("total_bytes", device->total_bytes),
        FLAG_FIELD("framework", device->framework),
        LEVEL_FIELDS(device->peaks),
        MAYBE_FIELD("peak_cuda_bytes", device->peaks.of[LEVEL_CUDA].bytes),
        MAYBE_FIELD("peak_used_bytes", device->peaks.of[LEVEL_USED].bytes),
        FLAG_FIELD("held_at_peak", device_memory_is_at_peak(device)),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
    write_holding(sheet, "held", &device->holding, true);
    sheet_end_row(sheet);
}

static void write_lists(struct sheet *sheet, const struct memory_profile *profile) {
    static const char *const keys[TABLE_LIMIT] = {
        [TABLE_WINDOWS] = "windows", [TABLE_READINGS] = "readings", [TABLE_LEAKS] = "leaks"};
    render_failure_json(sheet, &profile->failures, true);
    json_list(&sheet->json, "devices");
    for (size_t i = 0; i < profile->devices.count; i++)
        write_device(sheet, &profile->devices.items[i]);
    json_end_list(&sheet->json);
    for (unsigned table = TABLE_WINDOWS; table < TABLE_LIMIT; table++) {
        json_list(&sheet->json, keys[table]);
        write_table(sheet, profile, table, false);
        json_end_list(&sheet->json);
    }
}

void render_memory_row(struct sheet *sheet, const struct memory_profile *profile,
                       const struct notes *notes) {
    const struct memory_use *use = &profile->use;
    const struct growth *growth = &profile->growth;
    const struct failures *failures = &profile->failures;
    const struct field fields[] = {
        MAYBE_FIELD("rank", profile->rank),
        TEXT_FIELD("host", profile->host),
        MAYBE_FIELD("pid", profile->pid),
        FLAG_FIELD("framework", use->framework),
        LEVEL_FIELDS(use->peaks),
        MAYBE_FIELD("peak_cuda_bytes", use->peaks.of[LEVEL_CUDA].bytes),
        MAYBE_FIELD("peak_device_used_bytes", use->peaks.of[LEVEL_USED].bytes),
        MAYBE_FIELD("peak_pinned_bytes", use->peak_pinned_bytes),
        MAYBE_FIELD("peak_resident_bytes", use->peak_resident_bytes),
        MAYBE_FIELD("peak_host_tensor_bytes", use->peak_host_tensor_bytes),
        NUMBER_FIELD("steady.steps", growth->steady_steps),
        MAYBE_FIELD("steady.first_step",
                    known_if(growth->steady_steps > 0, growth->first_steady_step)),
        MAYBE_FIELD("steady.peak_allocated_bytes", growth->steady_peaks.of[LEVEL_ALLOCATED].bytes),
        MAYBE_FIELD("steady.peak_reserved_bytes", growth->steady_peaks.of[LEVEL_RESERVED].bytes),
        TREND_FIELDS("tensor_growth", growth->trends[SERIES_TENSORS]),
        TREND_FIELDS("cuda_growth", growth->trends[SERIES_CUDA]),
        TREND_FIELDS("host_tensor_growth", growth->trends[SERIES_HOST_TENSORS]),
        MAYBE_FIELD("churn.calls", known_if(growth->churn.known, growth->churn.calls)),
        MAYBE_FIELD("churn.steps", known_if(growth->churn.known, growth->churn.steps)),
        FLAG_FIELD("churn.pooled", growth->churn.pooled),
        MAYBE_FIELD("failures", known_if(profile->recorded, failures->count)),
        MAYBE_FIELD("reduced", known_if(profile->recorded, failures->reduced)),
        MAYBE_FIELD("retries", known_if(use->framework || failures->retries, failures->retries)),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
    if (sheet->format == SHEET_JSON) {
        write_lists(sheet, profile);
        sheet_json_notes(&sheet->json, notes);
    }
    sheet_end_row(sheet);
}
