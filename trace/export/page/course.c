#include "trace/export/page/course.h"

#include "trace/analysis/breakdown/breakdown.h"
#include "trace/analysis/words.h"
#include "trace/export/render/render.h"
#include "trace/model/timeline.h"

struct point {
    uint64_t first, last, count, total_ns, least_ns, most_ns;
    enum stage stage;
    enum step_group group;
    bool rolled_up;
    struct maybe peak_bytes, reserved_bytes, end_bytes, phase_bytes[STEP_PHASE_LIMIT];
};

struct plot {
    uint64_t first, width;
    struct idmap keys;
    LIST(struct point) points;
};

void course_visit(struct trace *trace, const struct selection *selection,
                  void (*visit)(void *context, const struct step_row *row), void *context) {
    struct step_times times = {0};
    struct rollups rollups;
    rollups_read(&rollups, trace);
    steps_read(&times, trace, selection, &rollups, &(struct step_visitor){visit, context, false});
    rollups_free(&rollups);
    steps_free(&times);
}

static void widen(void *context, const struct step_row *row) {
    struct step_reach *reach = context;
    *reach = (struct step_reach){true, reach->any ? lesser(reach->first, row->number) : row->number,
                                 greater(reach->last, row->number)};
}

void course_reach(struct step_reach *reach, struct trace *trace,
                  const struct selection *selection) {
    course_visit(trace, selection, widen, reach);
}

static void add_step(void *context, const struct step_row *row) {
    struct plot *plot = context;
    if (!row->duration_ns.known)
        return;
    uint64_t column = (row->number - plot->first) / plot->width, time_ns = row->duration_ns.value;
    size_t index =
        idmap_add(&plot->keys, (column * STAGE_LIMIT + row->stage) * STEP_GROUPS + row->group);
    if (index == plot->points.count)
        *LIST_ADD(plot->points) = (struct point){
            .first = row->number, .least_ns = time_ns, .stage = row->stage, .group = row->group};
    struct point *point = &plot->points.items[index];
    point->first = lesser(point->first, row->number);
    point->last = greater(point->last, row->number);
    point->count++;
    capped_add(&point->total_ns, time_ns);
    point->least_ns = lesser(point->least_ns, time_ns);
    point->most_ns = greater(point->most_ns, time_ns);
    point->peak_bytes = maybe_greater(point->peak_bytes, row->peak_allocated_bytes);
    point->reserved_bytes = maybe_greater(point->reserved_bytes, row->peak_reserved_bytes);
    point->end_bytes = maybe_greater(point->end_bytes, row->allocated_bytes);
    for (size_t phase = 0; phase < STEP_PHASE_LIMIT; phase++)
        point->phase_bytes[phase] =
            maybe_greater(point->phase_bytes[phase], row->phases.peaks_bytes[phase]);
}

static uint64_t width_of(struct step_reach reach, size_t columns) {
    return (reach.last - reach.first) / columns + 1;
}

static void write_point(struct json *json, const struct point *point) {
    json_row(json);
    json_number(json, "first", point->first);
    json_number(json, "last", point->last);
    json_string(json, "stage", words_stage(point->stage));
    json_string(json, "group", render_group_key(point->group));
    json_maybe(json, "mean_ns", mean_of(point->total_ns, point->count));
    if (point->count > 1) {
        json_number(json, "count", point->count);
        json_number(json, "min_ns", point->least_ns);
        json_number(json, "max_ns", point->most_ns);
    }
    if (point->rolled_up)
        json_flag(json, "rolled_up", true);
    json_object(json, "bytes");
    json_maybe(json, "peak", point->peak_bytes);
    json_maybe(json, "reserved", point->reserved_bytes);
    json_maybe(json, "end", point->end_bytes);
    for (unsigned phase = 0; phase < STEP_PHASE_LIMIT; phase++)
        if (words_phase(phase) && point->phase_bytes[phase].known)
            json_number(json, words_phase(phase), point->phase_bytes[phase].value);
    json_end_object(json);
    json_end_object(json);
}

static void write_rollups(struct json *json, struct trace *trace,
                          const struct selection *selection) {
    struct rollups rollups;
    rollups_read(&rollups, trace);
    for (size_t i = 0; i < rollups.buckets.count; i++) {
        const struct record_rollup *rollup = &rollups.buckets.items[i];
        bool has_levels = rollup->peak_reserved_bytes > 0;
        struct point point = {.first = rollup->first_step,
                              .last = rollup->last_step,
                              .count = rollup->count,
                              .total_ns = rollup->total_ns,
                              .least_ns = rollup->min_ns,
                              .most_ns = rollup->max_ns,
                              .stage = rollup->stage,
                              .group = steps_group_of(rollup->flags),
                              .rolled_up = true,
                              .peak_bytes = known_if(has_levels, rollup->peak_allocated_bytes),
                              .reserved_bytes = known_if(has_levels, rollup->peak_reserved_bytes)};
        if (rollup_share(selection, rollup) == SHARE_ALL)
            write_point(json, &point);
    }
    rollups_free(&rollups);
}

void course_write_steps(struct json *json, struct trace *trace, const struct selection *selection,
                        size_t columns) {
    struct step_reach reach = {0};
    course_reach(&reach, trace, selection);
    struct plot plot = {.first = reach.first, .width = width_of(reach, columns)};
    course_visit(trace, selection, add_step, &plot);
    json_number(json, "steps_a_point", plot.width);
    json_list(json, "points");
    write_rollups(json, trace, selection);
    for (size_t i = 0; i < plot.points.count; i++)
        write_point(json, &plot.points.items[i]);
    json_end_list(json);
    idmap_free(&plot.keys);
    free(plot.points.items);
}

enum heat_figure { HEAT_STEP, HEAT_SYNC, HEAT_COMPUTE, HEAT_COMMUNICATION, HEAT_FIGURES };

struct heat {
    const struct selection *selection;
    struct idmap whole_steps; // traced, and selected to their ends
    uint64_t first, width, columns;
    struct cell {
        uint64_t total_ns, count;
    } (*cells)[HEAT_FIGURES];
};

static void add_heat(struct heat *heat, uint64_t step, enum heat_figure figure, struct maybe ns) {
    uint64_t column = (step - heat->first) / heat->width;
    if (!ns.known || step < heat->first || column >= heat->columns)
        return;
    struct cell *cell = &heat->cells[column][figure];
    *cell = (struct cell){capped_sum(cell->total_ns, ns.value), cell->count + 1};
}

static void heat_step(void *context, const struct step_row *row) {
    struct heat *heat = context;
    add_heat(heat, row->number, HEAT_STEP, row->duration_ns);
    add_heat(heat, row->number, HEAT_SYNC, row->sync_ns);
    if (row->group == STEPS_TRACED &&
        selection_holds(heat->selection, row->start_ns + row->duration_ns.value - 1))
        idmap_add(&heat->whole_steps, row->number);
}

// Breakdown's own whole steps leave out a window's edges, which lack idle time but no work.
static void heat_work(void *context, const struct step_spent *step) {
    const struct heat *heat = context;
    if (idmap_find(&heat->whole_steps, step->number) == IDMAP_ABSENT)
        return;
    struct split split = occupation_split(&step->spent.occupation);
    add_heat(context, step->number, HEAT_COMPUTE, known(split.compute_ns));
    add_heat(context, step->number, HEAT_COMMUNICATION, known(split.exposed_communication_ns));
}

void course_write_means(struct json *json, struct trace *trace, const struct selection *selection,
                        struct step_reach reach, size_t columns) {
    static const char *const keys[HEAT_FIGURES] = {"step_ns", "sync_ns", "compute_ns",
                                                   "exposed_communication_ns"};
    struct heat heat = {
        .selection = selection, .first = reach.first, .width = width_of(reach, columns)};
    heat.columns = (reach.last - reach.first) / heat.width + 1;
    heat.cells = heap_zeroed(heat.columns, sizeof *heat.cells);
    course_visit(trace, selection, heat_step, &heat);
    struct breakdown breakdown;
    breakdown_init(&breakdown);
    breakdown_read(&breakdown, trace, selection, &(struct spent_visitor){heat_work, &heat, NULL});
    breakdown_free(&breakdown);
    json_number(json, "first_step", heat.first);
    json_number(json, "steps_a_point", heat.width);
    for (size_t figure = 0; figure < HEAT_FIGURES; figure++) {
        json_list(json, keys[figure]);
        for (size_t i = 0; i < heat.columns; i++)
            json_maybe(json, NULL,
                       mean_of(heat.cells[i][figure].total_ns, heat.cells[i][figure].count));
        json_end_list(json);
    }
    idmap_free(&heat.whole_steps);
    free(heat.cells);
}

// Its time is that of its first sample; `allocated_bytes` and `live_bytes` hold peaks.
static void add_sample(struct record_memory *point, const struct record_memory *sample) {
    point->live_bytes = greater(point->live_bytes, greater(sample->live_bytes, sample->peak_bytes));
    point->allocated_bytes = greater(
        point->allocated_bytes, greater(sample->allocated_bytes, sample->peak_allocated_bytes));
    point->reserved_bytes = greater(point->reserved_bytes,
                                    greater(sample->reserved_bytes, sample->peak_reserved_bytes));
}

// The levels that a span ends on hold until the next sample, so they follow its peaks.
struct span_levels {
    struct record_memory peak, last;
};

static void write_levels(struct json *json, const struct record_memory *levels,
                         const struct trace *trace) {
    json_list(json, NULL);
    json_number(json, NULL, levels->device);
    json_number(json, NULL, floored_difference(levels->time_ns, trace->catalog.start_ns.value));
    json_maybe(json, NULL, known_if(trace_has_ledger(trace), levels->live_bytes));
    json_maybe(json, NULL, known_if(levels->reserved_bytes, levels->allocated_bytes));
    json_maybe(json, NULL, known_if(levels->reserved_bytes, levels->reserved_bytes));
    json_end_list(json);
}

void course_write_samples(struct json *json, struct trace *trace, const struct selection *selection,
                          size_t columns) {
    uint64_t from_ns = trace->first_ns.value;
    uint64_t width_ns = floored_difference(trace->last_ns.value, from_ns) / columns *
                            greater(trace->catalog.devices.count, 1) +
                        1;
    struct idmap keys = {0};
    LIST(struct span_levels) spans = {0};
    struct timeline *samples = timeline_open(trace, KIND(MEMORY), selection);
    for (const struct event *event; (event = timeline_next(samples));) {
        const struct record_memory *sample = &event->record.memory;
        if (event->timing != TIMING_GOOD || sample->device >= DEVICE_ALL)
            continue;
        uint64_t column = lesser(floored_difference(sample->time_ns, from_ns) / width_ns, columns);
        size_t index = idmap_add(&keys, column << 16 | sample->device);
        if (index >= spans.count)
            *LIST_ADD(spans) = (struct span_levels){.peak = *sample};
        add_sample(&spans.items[index].peak, sample);
        spans.items[index].last = *sample;
    }
    timeline_close(samples);
    json_number(json, "sample_ns", width_ns);
    json_list(json, "samples");
    for (size_t i = 0; i < spans.count; i++) {
        write_levels(json, &spans.items[i].peak, trace);
        write_levels(json, &spans.items[i].last, trace);
    }
    json_end_list(json);
    idmap_free(&keys);
    free(spans.items);
}
