#include "trace/export/timeline/chrome_facts.h"

#include "trace/model/fields.h"

struct facts {
    struct json *json;
    const struct trace *trace;
    uint64_t base_wall_ns;
};

static void write_fields(struct json *json, enum record_kind kind, const void *record) {
    const struct schema_kind *schema = schema_kind(kind);
    ARRAY_EACH (const struct schema_field, field, schema->fields, schema->field_count) {
        const struct text *text = (const void *)((const char *)record + field->offset);
        if (field->type == FIELD_TEXT && text->size)
            json_text(json, field->name, *text);
        else if (field->type != FIELD_TEXT && field_number(field, record))
            json_number(json, field->name, field_number(field, record));
    }
}

static void write_record(const struct facts *facts, enum record_kind kind, const void *record) {
    json_object(facts->json, NULL);
    json_object(facts->json, schema_kind(kind)->name);
    write_fields(facts->json, kind, record);
    json_end_object(facts->json);
    json_end_object(facts->json);
}

// On the clock of the file's events.
static uint64_t moved(const struct facts *facts, uint64_t time_ns) {
    return floored_difference(catalog_wall_ns(&facts->trace->catalog, time_ns),
                              facts->base_wall_ns);
}

static void write_windows(const struct facts *facts) {
    const struct windows *windows = &facts->trace->catalog.windows;
    for (size_t i = 0; i < windows->pieces.count; i++) {
        const struct piece *piece = &windows->pieces.items[i];
        uint64_t end_ns = piece->end_ns != FOREVER
                              ? piece->end_ns
                              : greater(piece->start_ns, facts->trace->last_ns.value) + 1;
        write_record(facts, RECORD_WINDOW,
                     &(struct record_window){.start_ns = moved(facts, piece->start_ns),
                                             .end_ns = moved(facts, end_ns),
                                             .number = piece->number,
                                             .cause = piece->cause,
                                             .flags = piece->flags,
                                             .steps_wanted = piece->steps_wanted,
                                             .steps_got = piece->steps_got,
                                             .stage = piece->stage,
                                             .label = windows_label(windows, piece)});
    }
}

static void write_totals(const struct facts *facts) {
    const struct catalog *catalog = &facts->trace->catalog;
    for (size_t i = 0; i < catalog->peaks.count; i++) {
        struct record_peak peak = catalog->peaks.items[i];
        peak.time_ns = moved(facts, peak.time_ns);
        write_record(facts, RECORD_PEAK, &peak);
    }
    for (size_t i = 0; i < catalog->tensor_peaks.count; i++) {
        struct record_tensor_peak peak = catalog->tensor_peaks.items[i];
        peak.time_ns = moved(facts, peak.time_ns);
        peak.reserved_ns = moved(facts, peak.reserved_ns);
        write_record(facts, RECORD_TENSOR_PEAK, &peak);
    }
    struct record_end end = facts->trace->health.end;
    if (facts->trace->health.ended)
        write_record(facts, RECORD_END,
                     &(struct record_end){moved(facts, end.time_ns), .launches = end.launches});
}

void chrome_write_facts(struct json *json, const struct trace *trace, uint64_t base_wall_ns,
                        bool filtered) {
    static const char *const keys[] = {"pid",         "host", "command", "world_size", "capture",
                                       "step_source", "tp",   "dp",      "pp",         "ep"};
    const struct facts facts = {json, trace, base_wall_ns};
    const struct catalog *catalog = &trace->catalog;
    json_maybe(json, "place", trace->rank); // readers take any "rank" for the whole file's
    json_maybe(json, "start_ns",
               known_if(catalog->start_ns.known, moved(&facts, catalog->start_ns.value)));
    json_number(json, "recorded", catalog->settings.record);
    json_flag(json, "ledger", trace_has_ledger(trace));
    json_flag(json, "complete", trace_is_complete(trace));
    json_flag(json, "filtered", filtered);
    json_list(json, "records");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (catalog_meta(catalog, keys[i]).data)
            write_record(&facts, RECORD_META,
                         &(struct record_meta){text_of(keys[i]), catalog_meta(catalog, keys[i])});
    for (size_t i = 0; i < catalog->devices.count; i++)
        write_record(&facts, RECORD_DEVICE, &catalog->devices.items[i]);
    for (size_t i = 0; i < catalog->communicators.count; i++)
        write_record(&facts, RECORD_COMMUNICATOR, &catalog->communicators.items[i]);
    for (unsigned cause = 0; cause <= LOSS_CAUSE_LIMIT; cause++)
        if (catalog->losses[cause])
            write_record(&facts, RECORD_LOSS,
                         &(struct record_loss){0, catalog->losses[cause], (uint8_t)cause});
    write_windows(&facts);
    if (!filtered)
        write_totals(&facts);
    json_end_list(json);
}
