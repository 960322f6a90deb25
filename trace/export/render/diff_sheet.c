// `diff` in JSON, where each figure is an object, and in CSV, where it is a row.
#include "trace/analysis/diff/hosts.h"
#include "trace/analysis/step_cost.h"
#include "trace/export/render/diff.h"

#include <math.h>

const char *const verdict_keys[VERDICT_LIMIT] = {[VERDICT_UNFAIR] = "not_comparable",
                                                 [VERDICT_TOO_FEW] = "too_few_steps",
                                                 [VERDICT_SAME] = "within_noise",
                                                 [VERDICT_MORE] = "more",
                                                 [VERDICT_LESS] = "less"};

static const char *const item_keys[ITEM_VERDICT_LIMIT] = {
    [ITEM_SAME] = "within_noise", [ITEM_RARE] = "rare",
    [ITEM_ADDED] = "added",       [ITEM_REMOVED] = "removed",
    [ITEM_SLOWER] = "slower",     [ITEM_MORE_CALLS] = "more_calls",
    [ITEM_FASTER] = "faster",     [ITEM_FEWER_CALLS] = "fewer_calls"};

static const char *const side_keys[SIDES] = {"a", "b"};

// What a figure is about.
struct subject {
    const char *kind;
    enum stage stage;
    struct text name, host;
    struct maybe rank;
    const char *verdict, *only_in;
};

struct field real_field(const char *key, bool is_known, double value, bool fine) {
    double size = fabs(value) * (fine ? 1000 : 1) + 0.5;
    is_known = is_known && size < 0x1p63;
    return (struct field){.key = key,
                          .type = fine ? FIELD_IS_THOUSANDTHS : FIELD_IS_NUMBER,
                          .number = known_if(is_known, is_known ? (uint64_t)size : 0),
                          .negative = value < 0 && size >= 1};
}

static void write_change(struct sheet *sheet, const struct subject *subject, const char *key,
                         const struct change *change, enum unit unit) {
    enum { OWN_FIELDS = 7 };
    bool fine = unit == UNIT_COUNT, fair = change->verdict > VERDICT_UNFAIR;
    bool relative = fair && change->a.value > 0;
    const struct field fields[] = {
        TEXT_FIELD("kind", text_of(subject->kind)),
        TEXT_FIELD("stage", text_of(words_stage(subject->stage))),
        MAYBE_FIELD("rank", subject->rank),
        TEXT_FIELD("host", subject->host),
        TEXT_FIELD("name", subject->name),
        TEXT_FIELD("only_in", text_of(subject->only_in)),
        TEXT_FIELD("overall", text_of(subject->verdict)),
        TEXT_FIELD("figure", text_of(key)),
        real_field("a", change->a.known, change->a.value, fine),
        real_field("b", change->b.known, change->b.value, fine),
        real_field("change", fair, change_size(change), fine),
        real_field("low", change->bounded, change->low, fine),
        real_field("high", change->bounded, change->high, fine),
        real_field("percent", relative, relative ? 100 * change_size(change) / change->a.value : 0,
                   true),
        TEXT_FIELD("verdict", text_of(verdict_keys[change->verdict])),
    };
    if (sheet->format == SHEET_CSV) {
        sheet_row(sheet, fields, COUNT_OF(fields));
        return;
    }
    json_object(&sheet->json, key);
    sheet_json_fields(&sheet->json, fields + COUNT_OF(fields) - OWN_FIELDS, OWN_FIELDS);
    json_end_object(&sheet->json);
}

static void begin_row(struct sheet *sheet, const struct field *fields, size_t count) {
    if (sheet->format == SHEET_JSON)
        sheet_row(sheet, fields, count);
}

static void write_steps(struct json *json, const struct diff_stage *stage, size_t side) {
    static const char *const keys[BASES] = {"steps", "work_steps"};
    json_object(json, side_keys[side]);
    json_number(json, "selected", stage->selected[side]);
    json_number(json, "warm_up", stage->warm_up[side]);
    for (enum basis basis = 0; basis < BASES; basis++) {
        const struct diff_steps *steps = diff_steps_of(stage, basis);
        struct words tracing = step_cost_words(steps->costs[side]);
        json_object(json, keys[basis]);
        json_number(json, "count", stage->selected[side] ? steps->counts[side] : 0);
        json_number(json, "processes", steps->processes[side]);
        json_string(json, "tracing",
                    !stage->selected[side] || !steps->counts[side] ? NULL
                    : steps->various                               ? "various"
                                                                   : tracing.text);
        json_end_object(json);
    }
    json_end_object(json);
}

static void write_stage(struct sheet *sheet, const struct diff *diff, enum stage stage) {
    const struct field field = TEXT_FIELD("stage", text_of(words_stage(stage)));
    begin_row(sheet, &field, 1);
    for (size_t side = 0; side < SIDES && sheet->format == SHEET_JSON; side++)
        write_steps(&sheet->json, &diff->stages[stage], side);
    for (enum figure figure = 0; figure < FIGURE_LIMIT; figure++)
        write_change(sheet, &(struct subject){.kind = "step", .stage = stage},
                     figure_kinds[figure].key, &diff->stages[stage].figures[figure],
                     figure_kinds[figure].unit);
    sheet_end_row(sheet);
}

static void write_item(struct sheet *sheet, const struct diff *diff, const struct diff_item *item) {
    static const char *const kinds[] = {
        [ITEM_KERNEL] = "kernel", [ITEM_COPY] = "copy", [ITEM_SCOPE] = "scope"};
    static const char *const only_in[] = {[ONLY_IN_A] = "a", [ONLY_IN_B] = "b"};
    const struct change *measures = item->measures;
    const struct subject subject = {
        kinds[item->key.kind], item->key.stage, diff_item_name(diff, item),
        .verdict = item->verdict ? item_keys[item->verdict]
                                 : verdict_keys[measures[item->telling].verdict],
        .only_in = only_in[item->presence]};
    const struct field fields[] = {TEXT_FIELD("name", subject.name),
                                   TEXT_FIELD("stage", text_of(words_stage(subject.stage))),
                                   TEXT_FIELD("verdict", text_of(subject.verdict)),
                                   TEXT_FIELD("only_in", text_of(subject.only_in))};
    begin_row(sheet, fields, COUNT_OF(fields));
    write_change(sheet, &subject, "gpu_ns", &measures[MEASURE_GPU], UNIT_TIME);
    write_change(sheet, &subject, "calls", &measures[MEASURE_CALLS], UNIT_COUNT);
    if (item->key.kind == ITEM_SCOPE)
        write_change(sheet, &subject, "host_ns", &measures[MEASURE_HOST], UNIT_TIME);
    sheet_end_row(sheet);
    free((char *)subject.name.data);
}

static void write_rank(struct sheet *sheet, const struct diff_rank *rank) {
    size_t side = rank->present[SIDE_B] ? SIDE_B : SIDE_A;
    const struct subject subject = {"rank", rank->stage, .host = rank->hosts[side],
                                    .rank = rank->ranks[side],
                                    .only_in = rank->present[!side] ? NULL : side_keys[side]};
    const struct field fields[] = {
        MAYBE_FIELD("rank", subject.rank), TEXT_FIELD("stage", text_of(words_stage(rank->stage))),
        TEXT_FIELD("host_a", rank->hosts[SIDE_A]), TEXT_FIELD("host_b", rank->hosts[SIDE_B]),
        TEXT_FIELD("only_in", text_of(subject.only_in))};
    begin_row(sheet, fields, COUNT_OF(fields));
    for (size_t i = 0; i < RANK_FIGURES; i++)
        write_change(sheet, &subject, figure_kinds[rank_figures[i]].key, &rank->figures[i],
                     figure_kinds[rank_figures[i]].unit);
    sheet_end_row(sheet);
}

static void write_hosts(struct sheet *sheet, const struct diff *diff, enum stage stage,
                        size_t figure) {
    for (enum verdict verdict = VERDICT_MORE; verdict <= VERDICT_LESS; verdict++) {
        struct moved moved = moved_find(diff, stage, figure, verdict);
        for (size_t i = 0; i < moved.hosts.count; i++) {
            const struct field fields[] = {
                TEXT_FIELD("host", moved.hosts.items[i].name),
                TEXT_FIELD("stage", text_of(words_stage(stage))),
                TEXT_FIELD("figure", text_of(figure_kinds[rank_figures[figure]].key)),
                TEXT_FIELD("verdict", text_of(verdict_keys[verdict])),
                NUMBER_FIELD("ranks", moved.hosts.items[i].moved),
                NUMBER_FIELD("ranks_judged", moved.hosts.items[i].judged)};
            sheet_whole_row(sheet, fields, COUNT_OF(fields));
        }
        moved_free(&moved);
    }
}

static void write_gate(struct json *json, const struct gate *gate) {
    static const char *const outcomes[] = {[GATE_PASSED] = "passed",
                                           [GATE_INCONCLUSIVE] = "inconclusive",
                                           [GATE_UNDECIDED] = "cannot_judge",
                                           [GATE_FAILED] = "failed"};
    if (!gate) {
        json_string(json, "gate", NULL);
        return;
    }
    const struct field fields[] = {real_field("gate.limit_percent", true, 100 * gate->limit, true),
                                   TEXT_FIELD("gate.outcome", text_of(outcomes[gate->outcome])),
                                   TEXT_FIELD("gate.reason", text_of(gate->reason.text))};
    sheet_json_fields(json, fields, COUNT_OF(fields));
}

static void begin_json(struct json *json, const struct diff_view *view) {
    json_object(json, NULL);
    for (size_t side = 0; side < SIDES; side++) {
        json_object(json, side_keys[side]);
        json_string(json, "path", view->runs[side].path);
        json_text(json, "run", view->runs[side].run->id);
        json_string(json, "steps", view->runs[side].steps);
        json_number(json, "processes", view->runs[side].run->processes.count);
        json_end_object(json);
    }
    json_flag(json, "per_step", view->diff->has_steps);
    write_gate(json, view->gate);
    json_list(json, "stages");
}

static void next_list(struct sheet *sheet, const char *key) {
    if (sheet->format != SHEET_JSON)
        return;
    json_end_list(&sheet->json);
    json_list(&sheet->json, key);
}

void render_diff_sheet(struct sheet *sheet, const struct diff_view *view) {
    static const char *const lists[] = {
        [ITEM_KERNEL] = "kernels", [ITEM_COPY] = "copies", [ITEM_SCOPE] = "scopes"};
    const struct diff *diff = view->diff;
    if (sheet->format == SHEET_JSON)
        begin_json(&sheet->json, view);
    for (enum stage stage = 0; stage < STAGE_LIMIT; stage++)
        if (diff_has_stage(diff, stage))
            write_stage(sheet, diff, stage);
    for (size_t kind = 0; kind < COUNT_OF(lists); kind++) {
        next_list(sheet, lists[kind]);
        for (size_t i = 0; i < diff->items.count; i++)
            if (diff->items.items[i].key.kind == kind)
                write_item(sheet, diff, &diff->items.items[i]);
    }
    next_list(sheet, "ranks");
    for (size_t i = 0; i < diff->ranks.count; i++)
        write_rank(sheet, &diff->ranks.items[i]);
    next_list(sheet, "hosts");
    for (enum stage stage = 0; stage < STAGE_LIMIT && sheet->format == SHEET_JSON; stage++)
        for (size_t figure = 0; figure < RANK_FIGURES; figure++)
            write_hosts(sheet, diff, stage, figure);
    sheet_end(sheet, &(struct run){0}, view->notes);
}
