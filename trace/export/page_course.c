#include "trace/export/page_course.h"

#include "trace/analysis/words.h"
#include "trace/export/render.h"
#include "trace/model/timeline.h"

struct point {
    uint64_t first, last, count, total_ns, least_ns, most_ns, sync_ns;
    enum stage stage;
    enum step_group group;
    bool rolled_up;
    struct maybe peak_bytes, reserved_bytes, end_bytes, phase_bytes[STEP_PHASE_LIMIT];
};

struct plot {
    uint64_t first, width;
    bool mixes; // then a point's key is its column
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
    uint64_t key = (row->number - plot->first) / plot->width, time_ns = row->duration_ns.value;
    if (!plot->mixes)
        key = (key * STAGE_LIMIT + row->stage) * STEP_GROUPS + row->group;
    size_t index = idmap_add(&plot->keys, key);
    if (index == plot->points.count)
        *LIST_ADD(plot->points) = (struct point){
            .first = row->number, .least_ns = time_ns, .stage = row->stage, .group = row->group};
    struct point *point = &plot->points.items[index];
    point->first = lesser(point->first, row->number);
    point->last = greater(point->last, row->number);
    point->count++;
    point->total_ns = capped_sum(point->total_ns, time_ns);
    point->sync_ns = capped_sum(point->sync_ns, row->sync_ns.value);
    point->least_ns = lesser(point->least_ns, time_ns);
    point->most_ns = greater(point->most_ns, time_ns);
    point->peak_bytes = maybe_greater(point->peak_bytes, row->peak_allocated_bytes);
    point->reserved_bytes = maybe_greater(point->reserved_bytes, row->peak_reserved_bytes);
    point->end_bytes = maybe_greater(point->end_bytes, row->allocated_bytes);
    for (size_t phase = 0; phase < STEP_PHASE_LIMIT; phase++)
        point->phase_bytes[phase] =
            maybe_greater(point->phase_bytes[phase], row->phases.peaks_bytes[phase]);
}

static struct plot plot_over(struct step_reach reach, size_t columns) {
    return (struct plot){.first = reach.first, .width = (reach.last - reach.first) / columns + 1};
}

static void plot_free(struct plot *plot) {
    idmap_free(&plot->keys);
    free(plot->points.items);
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
    struct plot plot = plot_over(reach, columns);
    course_visit(trace, selection, add_step, &plot);
    json_number(json, "steps_a_point", plot.width);
    json_list(json, "points");
    write_rollups(json, trace, selection);
    for (size_t i = 0; i < plot.points.count; i++)
        write_point(json, &plot.points.items[i]);
    json_end_list(json);
    plot_free(&plot);
}

void course_write_means(struct json *json, struct trace *trace, const struct selection *selection,
                        struct step_reach reach, size_t columns) {
    static const char *const keys[] = {"step_ns", "sync_ns"};
    struct plot plot = plot_over(reach, columns);
    plot.mixes = true;
    course_visit(trace, selection, add_step, &plot);
    json_number(json, "first_step", plot.first);
    json_number(json, "steps_a_point", plot.width);
    for (size_t figure = 0; figure < COUNT_OF(keys); figure++) {
        json_list(json, keys[figure]);
        for (uint64_t column = 0; column <= (reach.last - reach.first) / plot.width; column++) {
            size_t index = idmap_find(&plot.keys, column);
            struct point point =
                index < plot.points.count ? plot.points.items[index] : (struct point){0};
            json_maybe(json, NULL, mean_of(figure ? point.sync_ns : point.total_ns, point.count));
        }
        json_end_list(json);
    }
    plot_free(&plot);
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
