#include "trace/export/render/breakdown.h"

#include "trace/export/render/render.h"
#include "trace/model/demangle.h"

static const char *const list_keys[BREAKDOWN_TABLES] = {[BREAKDOWN_STEPS] = "steps",
                                                        [BREAKDOWN_DEVICES] = "devices",
                                                        [BREAKDOWN_PATH] = "path",
                                                        [BREAKDOWN_BLOCKERS] = "blockers"};

#define TIME_FIELD(key, seen, time_ns) MAYBE_FIELD(key, known_if(seen, time_ns))
#define SPENT_FIELDS(group, seen, spent, split)                                                \
    TIME_FIELD(group "total_ns", seen, (split).total_ns),                                      \
        TIME_FIELD(group "compute_ns", seen, (split).compute_ns),                              \
        TIME_FIELD(group "exposed_communication_ns", seen, (split).exposed_communication_ns),  \
        TIME_FIELD(group "exposed_copies_ns", seen, (split).exposed_copies_ns),                \
        TIME_FIELD(group "idle_ns", seen, (split).idle_ns),                                    \
        TIME_FIELD(group "communication_ns", seen, (split).communication_ns),                  \
        TIME_FIELD(group "copies_ns", seen, (split).copies_ns),                                \
        THOUSANDTHS_FIELD(group "overlap_percent", (split).overlap),                           \
        TIME_FIELD(group "idle_host_late_ns", seen, (spent)->idle_ns[IDLE_HOST_LATE]),         \
        TIME_FIELD(group "idle_blocking_call_ns", seen, (spent)->idle_ns[IDLE_BLOCKING_CALL]), \
        TIME_FIELD(group "idle_other_stream_ns", seen, (spent)->idle_ns[IDLE_OTHER_STREAM]),   \
        TIME_FIELD(group "idle_launch_gap_ns", seen, (spent)->idle_ns[IDLE_LAUNCH_GAP]),       \
        TIME_FIELD(group "idle_unknown_ns", seen, (spent)->idle_ns[IDLE_UNKNOWN]),             \
        TIME_FIELD(group "inferred_wait_ns", seen, (spent)->inferred_ns)

void render_breakdown_step(struct sheet *sheet, struct maybe rank, const struct step_spent *step) {
    struct split split = occupation_split(&step->spent.occupation);
    const struct field fields[] = {
        MAYBE_FIELD("rank", rank),
        NUMBER_FIELD("device", step->device),
        NUMBER_FIELD("step", step->number),
        TEXT_FIELD("stage", text_of(words_stage(step->stage))),
        FLAG_FIELD("whole", step->whole),
        NUMBER_FIELD("start_ns", step->start_ns),
        SPENT_FIELDS("", true, &step->spent, split),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void write_device(struct sheet *sheet, const struct device_spent *device) {
    struct split all = occupation_split(&device->spent[IN_ALL].occupation),
                 steps = occupation_split(&device->spent[IN_STEPS].occupation);
    const struct field fields[] = {
        MAYBE_FIELD("rank", device->rank),
        NUMBER_FIELD("device", device->device),
        SPENT_FIELDS("", true, &device->spent[IN_ALL], all),
        NUMBER_FIELD("in_steps.count", device->steps),
        SPENT_FIELDS("in_steps.", device->steps, &device->spent[IN_STEPS], steps),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

struct text render_critical_name(const struct breakdown *breakdown,
                                 const struct critical_row *row) {
    struct text name = paths_text(&breakdown->paths, row->word);
    if (!name.data)
        return name;
    return row->kind <= CRITICAL_COMMUNICATION
               ? demangle(name)
               : (struct text){heap_copy(name.data, name.size), name.size};
}

static void write_critical(struct sheet *sheet, const struct breakdown *breakdown,
                           const struct critical_row *row) {
    struct text name = render_critical_name(breakdown, row);
    const struct field fields[] = {
        TEXT_FIELD("kind", text_of(words_critical_kind(row->kind).key)),
        TEXT_FIELD("name", name),
        NUMBER_FIELD("path_ns", row->path_ns[IN_ALL]),
        TIME_FIELD("total_ns", row->kind <= CRITICAL_COPY, row->total_ns),
        TIME_FIELD("in_steps.path_ns", breakdown->critical.steps, row->path_ns[IN_STEPS]),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
    free((char *)name.data);
}

static void write_blocker(struct sheet *sheet, const struct breakdown *breakdown,
                          const struct blocker *blocker) {
    struct text scope = paths_spell(&breakdown->paths, blocker->path);
    const struct field fields[] = {
        TEXT_FIELD("function", paths_text(&breakdown->paths, blocker->api)),
        TEXT_FIELD("scope", scope),
        TEXT_FIELD("line", paths_text(&breakdown->paths, blocker->line)),
        NUMBER_FIELD("calls", blocker->calls),
        NUMBER_FIELD("blocked_ns", blocker->blocked_ns),
        TIME_FIELD("idle_ns", breakdown->devices.count, blocker->idle_ns[IN_ALL]),
        TIME_FIELD("in_steps.idle_ns", breakdown->steps, blocker->idle_ns[IN_STEPS]),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
    free((char *)scope.data);
}

static void write_table(struct sheet *sheet, const struct breakdown *breakdown,
                        enum breakdown_table table) {
    for (size_t i = 0; table == BREAKDOWN_DEVICES && i < breakdown->devices.count; i++)
        write_device(sheet, &breakdown->devices.items[i]);
    for (size_t i = 0; table == BREAKDOWN_PATH && i < breakdown->critical.rows.count; i++)
        write_critical(sheet, breakdown, &breakdown->critical.rows.items[i]);
    for (size_t i = 0; table == BREAKDOWN_BLOCKERS && i < breakdown->blockers.count; i++)
        write_blocker(sheet, breakdown, &breakdown->blockers.items[i]);
}

static void write_header(struct sheet *sheet, enum breakdown_table table) {
    struct breakdown none;
    breakdown_init(&none);
    sheet->skip_row = true;
    if (table == BREAKDOWN_DEVICES)
        write_device(sheet, &(struct device_spent){0});
    else if (table == BREAKDOWN_PATH)
        write_critical(sheet, &none, &(struct critical_row){0});
    else if (table == BREAKDOWN_BLOCKERS)
        write_blocker(sheet, &none, &(struct blocker){0});
    else
        render_breakdown_step(sheet, (struct maybe){0}, &(struct step_spent){0});
    breakdown_free(&none);
}

void render_breakdown_begin(struct sheet *sheet, const struct run *run,
                            enum breakdown_table table) {
    sheet_begin(sheet, run, list_keys[table == BREAKDOWN_TABLES ? BREAKDOWN_STEPS : table]);
    if (sheet->format == SHEET_CSV)
        write_header(sheet, table);
}

// The bits of a mix are those of enum activity.
static void write_mixes(struct json *json, const struct occupation *occupation, bool seen) {
    static const char *const keys[MIXES] = {
        NULL,   "compute",      "communication",      "compute+communication",
        "copy", "compute+copy", "communication+copy", "compute+communication+copy"};
    json_object(json, "running_ns");
    for (size_t mix = MIX_IDLE + 1; mix < MIXES; mix++)
        json_maybe(json, keys[mix], known_if(seen, occupation->mix_ns[mix]));
    json_end_object(json);
}

static void write_sums(struct json *json, const struct breakdown *breakdown,
                       enum breakdown_over over) {
    const struct time_spent *spent = &breakdown->spent[over];
    struct split split = occupation_split(&spent->occupation);
    bool seen = over == IN_ALL ? breakdown->devices.count : breakdown->steps;
    const struct field fields[] = {SPENT_FIELDS("", seen, spent, split)};
    json_object(json, over == IN_ALL ? "all" : "in_steps");
    if (over == IN_STEPS) {
        json_number(json, "count", breakdown->steps);
        json_number(json, "path_count", breakdown->critical.steps);
    }
    sheet_json_fields(json, fields, COUNT_OF(fields));
    write_mixes(json, &spent->occupation, seen);
    json_object(json, "path_ns");
    for (unsigned kind = 0; kind < CRITICAL_KINDS; kind++)
        json_maybe(json, words_critical_kind(kind).key,
                   known_if(over == IN_ALL ? seen : breakdown->critical.steps,
                            breakdown->critical.kind_ns[over][kind]));
    json_end_object(json);
    json_end_object(json);
}

static void write_figures(struct json *json, struct breakdown *breakdown) {
    struct spread delay = distribution_spread(&breakdown->launch_delays_ns),
                  depth = distribution_spread(&breakdown->queue_depths);
    const struct field delays[] = {SPREAD_FIELDS(delay)};
    json_object(json, "launch_delay");
    sheet_json_fields(json, delays, COUNT_OF(delays));
    json_end_object(json);
    const struct field fields[] = {
        THOUSANDTHS_FIELD("queue_depth.mean", ratio_of(depth.total.value, depth.count, 1000)),
        MAYBE_FIELD("queue_depth.median", depth.median),
        MAYBE_FIELD("queue_depth.p90", depth.p90),
        MAYBE_FIELD("queue_depth.p99", depth.p99),
        MAYBE_FIELD("queue_depth.max", depth.most),
        FLAG_FIELD("queue_depth.estimated", depth.estimated),
        NUMBER_FIELD("path_waits.recorded", breakdown->critical.recorded_waits),
        NUMBER_FIELD("path_waits.inferred", breakdown->critical.inferred_waits),
        NUMBER_FIELD("untimed", breakdown->untimed),
        NUMBER_FIELD("unanswered", breakdown->unanswered),
        NUMBER_FIELD("disordered", breakdown->disordered),
    };
    sheet_json_fields(json, fields, COUNT_OF(fields));
}

void render_breakdown_rest(struct sheet *sheet, struct breakdown *breakdown,
                           enum breakdown_table table) {
    write_table(sheet, breakdown, table);
    if (table != BREAKDOWN_TABLES || sheet->format != SHEET_JSON)
        return;
    for (table = BREAKDOWN_DEVICES; table < BREAKDOWN_TABLES; table++) {
        json_end_list(&sheet->json);
        if (table == BREAKDOWN_DEVICES) {
            write_sums(&sheet->json, breakdown, IN_ALL);
            write_sums(&sheet->json, breakdown, IN_STEPS);
            write_figures(&sheet->json, breakdown);
        }
        json_list(&sheet->json, list_keys[table]);
        write_table(sheet, breakdown, table);
    }
}
