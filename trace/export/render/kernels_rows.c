#include "trace/export/render/kernels.h"

#include "trace/analysis/kernel_classes.h"
#include "trace/analysis/words.h"
#include "trace/export/render/render.h"

#include <string.h>

typedef LIST(struct field) field_list;

#define ADD_FIELDS(list, ...)                             \
    add_fields(list, (const struct field[]){__VA_ARGS__}, \
               sizeof((const struct field[]){__VA_ARGS__}) / sizeof(struct field))

static void add_fields(field_list *list, const struct field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        *LIST_ADD(*list) = fields[i];
}

struct text render_group_word(const struct groups *groups, const struct group *group,
                              enum group_by by) {
    uint32_t key = group->keys[by];
    if (!key || by == BY_STREAM || by == BY_LAUNCH || by == BY_STACK)
        return text_of(NULL);
    if (by == BY_NAME)
        return group->sums.name;
    if (by == BY_CLASS || by == BY_PHASE)
        return text_of(by == BY_CLASS ? kernel_class_word(key - 1) : words_phase(key));
    return paths_text(&groups->paths, key);
}

static void add_keys(field_list *list, const struct groups *groups, const struct group *group,
                     struct text stack) {
    const struct grouping *grouping = &groups->grouping;
    for (const size_t *by = grouping->by; by < grouping->by + grouping->by_count; by++) {
        uint32_t key = group->keys[*by];
        if (*by == BY_STREAM) {
            uint64_t stream = key ? groups->streams.keys.items[key - 1] : 0;
            ADD_FIELDS(list, NUMBER_FIELD("device", stream >> 32),
                       NUMBER_FIELD("stream", (uint32_t)stream));
        } else if (*by != BY_NAME && *by != BY_LAUNCH) {
            ADD_FIELDS(list,
                       TEXT_FIELD(group_by_words[*by],
                                  *by == BY_STACK ? stack : render_group_word(groups, group, *by)));
        }
    }
    if (grouping->period)
        ADD_FIELDS(list, NUMBER_FIELD("place", group->place));
}

static void add_times(field_list *list, const struct kernel_row *row) {
    ADD_FIELDS(list, NUMBER_FIELD("count", row->count),
               MAYBE_FIELD("total_ns", known_if(row->timed, row->total_ns)),
               MAYBE_FIELD("mean_ns", mean_of(row->total_ns, row->timed)),
               MAYBE_FIELD("min_ns", known_if(row->timed, row->min_ns)),
               MAYBE_FIELD("max_ns", known_if(row->timed, row->max_ns)),
               NUMBER_FIELD("untimed", row->count - row->timed));
}

static void add_spread(field_list *list, struct group *group, uint64_t all_ns) {
    struct spread spread = distribution_spread(&group->durations_ns);
    struct maybe share = ratio_of(group->sums.total_ns, group->sums.timed ? all_ns : 0, 100000);
    ADD_FIELDS(list, THOUSANDTHS_FIELD("share_percent", share),
               MAYBE_FIELD("median_ns", spread.median), MAYBE_FIELD("p90_ns", spread.p90),
               MAYBE_FIELD("p99_ns", spread.p99), FLAG_FIELD("estimated", spread.estimated));
}

static void add_launch(field_list *list, const struct groups *groups, const struct group *group) {
    static const char *const keys[] = {"launch.grid_x",  "launch.grid_y",  "launch.grid_z",
                                       "launch.block_x", "launch.block_y", "launch.block_z"};
    const struct launch_shape *found = groups_launch(groups, group->main_shape);
    struct launch_shape shape = found ? *found : (struct launch_shape){0};
    ADD_FIELDS(list, MAYBE_FIELD("launch.shapes", known_if(found, group->shapes)));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        uint32_t size = i < 3 ? shape.grid[i] : shape.block[i - 3];
        ADD_FIELDS(list, MAYBE_FIELD(keys[i], known_if(size, size)));
    }
    ADD_FIELDS(
        list, MAYBE_FIELD("launch.registers", known_if(shape.registers, shape.registers)),
        MAYBE_FIELD("launch.shared_bytes", known_if(found, shape.shared_bytes)),
        THOUSANDTHS_FIELD("launch.occupancy_percent", known_if(shape.occupancy, shape.occupancy)));
}

static void add_estimate(field_list *list, struct whole_run whole) {
    ADD_FIELDS(list, NUMBER_FIELD("estimate.count", whole.count),
               MAYBE_FIELD("estimate.total_ns", whole.total_ns),
               MAYBE_FIELD("estimate.low_ns", whole.low_ns),
               MAYBE_FIELD("estimate.high_ns", whole.high_ns));
}

static void write_row(struct sheet *sheet, const struct groups *groups,
                      const struct group_table *table, struct group *group) {
    bool is_copy = table == &groups->copies, named = grouping_has(&groups->grouping, BY_NAME);
    struct text stack = paths_spell(&groups->paths, group->keys[BY_STACK]);
    field_list list = {0};
    if (named || is_copy)
        ADD_FIELDS(&list, TEXT_FIELD("name", group->sums.name));
    add_keys(&list, groups, group, stack);
    add_times(&list, &group->sums);
    if (named && !is_copy)
        ADD_FIELDS(&list, TEXT_FIELD("mangled", group->sums.mangled));
    add_spread(&list, group, table->all_ns);
    if (is_copy)
        ADD_FIELDS(&list, MAYBE_FIELD("bytes", known_if(group->bytes, group->bytes)),
                   MAYBE_FIELD("bytes_per_second", group_bandwidth(group)));
    else if (named || grouping_has(&groups->grouping, BY_LAUNCH))
        add_launch(&list, groups, group);
    if (groups->grouping.estimates) {
        struct whole_run whole = group_whole_run(group);
        uint64_t all_ns = whole.total_ns.known ? group_table_all_ns(table) : 0;
        add_estimate(&list, whole);
        ADD_FIELDS(&list, THOUSANDTHS_FIELD("estimate.share_percent",
                                            ratio_of(whole.total_ns.value, all_ns, 100000)));
    }
    sheet_row(sheet, list.items, list.count);
    sheet_end_row(sheet);
    free(list.items);
    free((char *)stack.data);
}

static void write_table(struct sheet *sheet, const struct groups *groups,
                        struct group_table *table) {
    if (sheet->format == SHEET_CSV) {
        sheet->skip_row = true;
        write_row(sheet, groups, table, &(struct group){0});
    }
    for (size_t i = 0; i < table->rows.count; i++)
        write_row(sheet, groups, table, &table->rows.items[i]);
}

static void write_cover(struct json *json, const struct group_table *table,
                        const struct step_cover *cover) {
    field_list list = {0};
    add_estimate(&list, scaled_whole_run(&table->matched, &table->matched_added));
    ADD_FIELDS(&list, NUMBER_FIELD("estimate.traced_steps", cover->traced),
               NUMBER_FIELD("estimate.estimated_steps", cover->estimated),
               NUMBER_FIELD("estimate.uncovered_steps", cover->uncovered),
               NUMBER_FIELD("estimate.steps_ns", cover->steps_ns),
               NUMBER_FIELD("estimate.uncovered_ns", cover->uncovered_ns),
               NUMBER_FIELD("estimate.between_steps_ns", cover->between_ns));
    sheet_json_fields(json, list.items, list.count);
    free(list.items);
}

void render_groups_begin(struct sheet *sheet, const struct run *run, const struct groups *groups,
                         bool only_copies, struct notes *notes) {
    const char *key = only_copies ? "copies" : "kernels";
    if (!groups->grouping.estimates || sheet->format == SHEET_TEXT) {
        sheet_begin(sheet, run, key);
        return;
    }
    char *cover = step_cover_sentence(&groups->cover);
    notes_add(notes, (struct maybe){0}, text_of(cover));
    free(cover);
    if (sheet->format != SHEET_JSON)
        return;
    json_object(&sheet->json, NULL);
    json_text(&sheet->json, "run", run->id);
    write_cover(&sheet->json, only_copies ? &groups->copies : &groups->kernels, &groups->cover);
    json_list(&sheet->json, key);
}

void render_groups_rows(struct sheet *sheet, struct groups *groups, bool only_copies) {
    write_table(sheet, groups, only_copies ? &groups->copies : &groups->kernels);
    if (only_copies || sheet->format != SHEET_JSON)
        return;
    json_end_list(&sheet->json);
    json_list(&sheet->json, "copies");
    write_table(sheet, groups, &groups->copies);
}
