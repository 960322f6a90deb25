#include "trace/analysis/memory/growth.h"

#include "trace/model/timeline.h"

enum { WARM_UP_LEAST = 3, STEADY_LEAST = 6, PARTS = 8, RISES_LEAST = 3 };

// A series in parts of equal length. The lowest level of a part is blind to sawtooths within it.
struct course_fold {
    uint64_t count, first_bytes, last_bytes, first_step, last_step;
    struct maybe lowest[PARTS];
    uint64_t highest[PARTS], lowest_step[PARTS];
    uint64_t top_bytes, top_step, longest_pause; // between new highs, in steps
};

const char *growth_course_name(enum course course) {
    static const char *const names[] = {
        [COURSE_STEADY] = "steady", [COURSE_LEVELLED] = "levelled", [COURSE_GROWING] = "growing"};
    return names[course];
}

static void add_level(struct course_fold *fold, size_t part, uint64_t step, uint64_t bytes) {
    if (!fold->count++) {
        fold->first_bytes = fold->top_bytes = bytes;
        fold->top_step = step;
    }
    fold->last_bytes = bytes;
    fold->last_step = step;
    if (!fold->lowest[part].known || bytes < fold->lowest[part].value) {
        fold->lowest[part] = known(bytes);
        fold->lowest_step[part] = step;
    }
    fold->highest[part] = greater(fold->highest[part], bytes);
    if (bytes > fold->top_bytes) {
        fold->longest_pause =
            greater(fold->longest_pause, floored_difference(step, fold->top_step));
        fold->top_bytes = bytes;
        fold->top_step = step;
    }
}

struct climb {
    uint64_t rises, fall_bytes, net_bytes, steps;
    uint64_t noise_bytes; // the least spread within a part
};

static struct climb climb_of(const struct course_fold *fold) {
    struct climb climb = {.noise_bytes = UINT64_MAX};
    size_t first = PARTS, last = PARTS;
    for (size_t part = 0; part < PARTS; part++) {
        if (!fold->lowest[part].known)
            continue;
        uint64_t lowest = fold->lowest[part].value;
        uint64_t before = last < PARTS ? fold->lowest[last].value : lowest;
        climb.rises += lowest > before;
        capped_add(&climb.fall_bytes, floored_difference(before, lowest));
        climb.noise_bytes = lesser(climb.noise_bytes, fold->highest[part] - lowest);
        first = lesser(first, part);
        last = part;
        climb.net_bytes = floored_difference(lowest, fold->lowest[first].value);
        climb.steps = floored_difference(fold->lowest_step[part], fold->lowest_step[first]);
    }
    return climb;
}

static struct trend trend_of(const struct course_fold *fold) {
    if (fold->count < STEADY_LEAST)
        return (struct trend){0};
    struct climb climb = climb_of(fold);
    struct trend trend = {COURSE_STEADY, fold->first_bytes, fold->last_bytes,
                          .last_rise_step = fold->top_step};
    bool rose = climb.net_bytes > climb.noise_bytes && climb.fall_bytes <= climb.net_bytes / 4 &&
                fold->last_bytes > fold->first_bytes;
    bool goes_on =
        floored_difference(fold->last_step, fold->top_step) <= 2 * fold->longest_pause + 1;
    if (rose && goes_on && climb.rises >= RISES_LEAST) {
        trend.course = COURSE_GROWING;
        trend.bytes_per_step = climb.net_bytes / greater(climb.steps, 1);
    } else if (rose) {
        trend.course = COURSE_LEVELLED;
    }
    return trend;
}

static void add_signs(struct step_signs *signs, const struct record_step *step) {
    bool idle = step->source == SOURCE_RECURRENCE && step->flags & STEP_TENSORS &&
                step->peak_allocated_bytes == step->allocated_bytes;
    signs->idle += idle;
    signs->count++;
    signs->doubtful = signs->idle > signs->count / 2;
    if (step->number == 0)
        signs->first_ns = step->start_ns;
}

static void count_steps(struct growth *growth, struct trace *trace,
                        const struct selection *selection) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct timeline *timeline = timeline_open(trace, KIND(STEP), &everything);
    for (const struct event *event; (event = timeline_next(timeline));) {
        const struct record_step *step = &event->record.step;
        if (event->timing != TIMING_GOOD)
            continue;
        add_signs(&growth->signs, step);
        if (selection_meets(selection, step->start_ns, step->start_ns + 1)) {
            growth->steps++;
            growth->last_step = step->number;
        }
    }
    timeline_close(timeline);
}

static void add_step(struct course_fold *folds, size_t part, const struct record_step *step,
                     bool framework) {
    bool tensors = framework && step->flags & STEP_TENSORS;
    if (tensors)
        add_level(&folds[SERIES_TENSORS], part, step->number, step->allocated_bytes);
    if (step->flags & STEP_HOST_TENSORS)
        add_level(&folds[SERIES_HOST_TENSORS], part, step->number, step->host_bytes);
    if (step->peak_bytes && (tensors || !framework))
        add_level(&folds[SERIES_CUDA], part, step->number,
                  floored_difference(step->peak_bytes, tensors ? step->peak_reserved_bytes : 0));
}

static void add_churn(struct churn *churn, const struct record_step *step) {
    churn->known |= step->flags & STEP_ALLOCATIONS;
    churn->calls += step->allocations;
    churn->steps += step->allocations > 0;
}

static void add_peaks(struct levels *peaks, const struct record_step *step, bool framework) {
    bool tensors = step->flags & STEP_TENSORS;
    peak_raise(&peaks->of[LEVEL_ALLOCATED],
               (struct peak){.bytes = known_if(tensors, step->peak_allocated_bytes)});
    bool reserves = tensors && (step->peak_reserved_bytes || !step->peak_allocated_bytes);
    peak_raise(&peaks->of[LEVEL_RESERVED],
               (struct peak){.bytes = known_if(reserves, step->peak_reserved_bytes)});
    peak_raise(&peaks->of[LEVEL_CUDA],
               (struct peak){.bytes = known_if(step->peak_bytes > 0, step->peak_bytes)});
    if (!framework)
        levels_without_framework(peaks);
}

void growth_read(struct growth *growth, struct trace *trace, const struct selection *selection,
                 bool framework) {
    const struct record_peak *peak = catalog_peak(&trace->catalog, DEVICE_ALL);
    growth->churn.pooled = peak && peak->pool_bytes > peak->bytes / 2;
    count_steps(growth, trace, selection);
    uint64_t warm_up = greater(WARM_UP_LEAST, growth->steps / 10), seen = 0;
    uint64_t steady = floored_difference(growth->steps, warm_up);
    struct course_fold folds[SERIES_LIMIT] = {0};
    struct timeline *timeline = timeline_open(trace, KIND(STEP), selection);
    for (const struct event *event;
         (event = timeline_next(timeline)) && growth->steady_steps < steady;) {
        const struct record_step *step = &event->record.step;
        if (event->timing != TIMING_GOOD || seen++ < warm_up)
            continue;
        if (!growth->steady_steps)
            growth->first_steady_step = step->number;
        // The end of the last step is only guessed, since no next one shows it.
        if (++growth->steady_steps < steady)
            add_step(folds, (growth->steady_steps - 1) * PARTS / (steady - 1), step, framework);
        add_churn(&growth->churn, step);
        add_peaks(&growth->steady_peaks, step, framework);
    }
    timeline_close(timeline);
    for (size_t series = 0; series < SERIES_LIMIT; series++)
        growth->trends[series] = trend_of(&folds[series]);
}

void growth_free(struct growth *growth) {
    free(growth->leaks.items);
}
