#include "trace/analysis/scaling.h"

#include "trace/analysis/coverage.h"
#include "trace/analysis/diff/noise.h"
#include "trace/analysis/findings/evidence.h"
#include "trace/analysis/words.h"

#include <math.h>

enum {
    END_STEPS = 16, // of a long run of traced steps, so many at each end are samples
    SAMPLES_LIMIT = 1 << 18,
    POINTS_LEAST = 3, // for a spread around a trend
    LAUNCH_BITS = 56,
};

// How far a step's launches may be from those of the steps that stand for it.
#define LAUNCH_TOLERANCE 0.02

// The weight of what was traced of a step that is estimated as a whole.
enum { REPLACED };

struct stand_in {
    uint64_t number, start_ns, end_ns;
};

// Traced steps of one kind that lie together, as one value at their mean step number.
struct point {
    size_t first, count; // in the kind's samples
    double position;
    double steps, loose; // how many it stands for; of those, how many with no measure of error
    bool same_run;       // as the point before
};

// Steps of one stage with the same number of launches.
struct kind {
    LIST(struct stand_in) samples;
    LIST(struct point) points;
    uint64_t run_steps; // traced since the last one that was not
    uint64_t steps;     // that have a record of their own
    bool is_prefill;
};

struct planner {
    struct scaling *scaling;
    const struct selection *selection;
    struct step_cover *cover;
    struct idmap keys;
    LIST(struct kind) kinds;
    pair_list sorted; // each kind's key and index
    uint64_t samples, unlike, far, prefills;
    uint64_t next_number, previous_end_ns; // after the last step; the time is 0 before the first
};

static uint64_t key_of(uint64_t stage, uint64_t launches) {
    return stage << LAUNCH_BITS | lesser(launches, (UINT64_C(1) << LAUNCH_BITS) - 1);
}

static double launches_of(uint64_t key) {
    return (double)(key & ((UINT64_C(1) << LAUNCH_BITS) - 1));
}

static uint64_t end_of(const struct step_row *row) {
    return capped_sum(row->start_ns, row->duration_ns.value);
}

static bool is_measured(const struct planner *planner, const struct step_row *row) {
    return row->group == STEPS_TRACED && row->duration_ns.known &&
           coverage_has_kernels(planner->selection->trace, row->start_ns, end_of(row)) &&
           selection_stretch_in(planner->selection, row->start_ns,
                                greater(end_of(row), row->start_ns + 1)) != NO_STRETCH;
}

// A step that lost kernels, or that the filters cut, would make the others look short.
static bool is_sample(const struct planner *planner, const struct step_row *row) {
    if (row->number < WARM_UP_STEPS || !row->kernel_ns.known || row->kernels.value < row->launches)
        return false;
    struct pair held = selection_next_time(planner->selection, row->start_ns);
    return held.key <= row->start_ns && held.value >= end_of(row);
}

static void add_point(struct kind *kind, size_t first, size_t count, bool same_run) {
    struct point *point = LIST_ADD(kind->points);
    *point = (struct point){.first = first, .count = count, .same_run = same_run};
    for (size_t i = first; i < first + count; i++)
        point->position += (double)kind->samples.items[i].number / (double)count;
}

static void end_run(struct kind *kind) {
    size_t kept = lesser(kind->run_steps, UINT64_C(2) * END_STEPS);
    size_t first = kind->samples.count - kept;
    if (kind->run_steps > kept) {
        add_point(kind, first, END_STEPS, false);
        add_point(kind, first + END_STEPS, END_STEPS, true);
    } else if (kept) {
        add_point(kind, first, kept, false);
    }
    kind->run_steps = 0;
}

// In a long run, the latest steps take turns in the last END_STEPS places.
static void add_sample(struct planner *planner, struct kind *kind, const struct step_row *row) {
    size_t back = END_STEPS - kind->run_steps % END_STEPS;
    bool grows = kind->run_steps++ < UINT64_C(2) * END_STEPS;
    planner->samples += grows;
    *(grows ? LIST_ADD(kind->samples) : &kind->samples.items[kind->samples.count - back]) =
        (struct stand_in){row->number, row->start_ns, end_of(row)};
}

static void find_samples(void *context, const struct step_row *row) {
    struct planner *planner = context;
    uint64_t key = key_of(row->stage, row->launches);
    if (!is_measured(planner, row)) {
        size_t index = idmap_find(&planner->keys, key);
        if (index != IDMAP_ABSENT)
            end_run(&planner->kinds.items[index]);
    } else if (planner->samples < SAMPLES_LIMIT && is_sample(planner, row)) {
        size_t index = idmap_add(&planner->keys, key);
        if (index == planner->kinds.count)
            *LIST_ADD(planner->kinds) = (struct kind){.is_prefill = row->stage == STAGE_PREFILL};
        add_sample(planner, &planner->kinds.items[index], row);
    }
}

static double mismatch_of(double launches, double of_sample) {
    return fabs(launches - of_sample) / fmax(of_sample, 1);
}

// The kind of that stage with the nearest number of launches, or NULL if none is near enough.
static struct kind *like_kind(const struct planner *planner, uint64_t key, double *mismatch) {
    struct kind *kind = NULL;
    size_t above = pairs_search(&planner->sorted, key);
    *mismatch = LAUNCH_TOLERANCE;
    for (size_t i = above ? above - 1 : 0; i < lesser(above + 1, planner->sorted.count); i++) {
        struct pair other = planner->sorted.items[i];
        double apart = mismatch_of(launches_of(key), launches_of(other.key));
        if (other.key >> LAUNCH_BITS == key >> LAUNCH_BITS && apart <= *mismatch) {
            kind = &planner->kinds.items[other.value];
            *mismatch = apart;
        }
    }
    return kind;
}

// Puts steps on the line through the points around them, which reaches as far again beyond the
// outer two. Returns false if they lie further out, and so are taken to be as the nearest point.
static bool place(struct kind *kind, double position, double steps, double mismatch) {
    struct point *points = kind->points.items;
    size_t low = 0, high = kind->points.count - 1;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(points[middle].position <= position ? &low : &high) = middle;
    }
    double gap = points[high].position - points[low].position;
    double along = gap > 0 ? (position - points[low].position) / gap : 0;
    // A long run's start may still be warming up, so its slope is no trend.
    double reach = points[high].same_run ? 0 : 1;
    struct point *nearest = &points[along < 0.5 ? low : high];
    if (gap <= 0 || along < -reach || along > 1 + reach) {
        nearest->steps += steps;
        nearest->loose += steps;
        return false;
    }
    points[low].steps += steps * (1 - along);
    points[high].steps += steps * along;
    // A few prompts do not show how long the longest of the others are.
    bool has_spread = kind->points.count >= POINTS_LEAST && !kind->is_prefill;
    nearest->loose += steps * (has_spread ? mismatch : 1);
    return true;
}

static void replace(struct scaling *scaling, uint64_t start_ns, uint64_t end_ns, bool joins) {
    if (joins)
        scaling->times.items[scaling->times.count - 1].end_ns = end_ns;
    else
        *LIST_ADD(scaling->times) = (struct weighted_time){start_ns, end_ns, REPLACED};
}

static void count_steps(struct planner *planner, uint64_t *sort, uint64_t steps, uint64_t time_ns) {
    struct step_cover *cover = planner->cover;
    *sort += steps;
    capped_add(&cover->steps_ns, time_ns);
    if (sort == &cover->uncovered)
        capped_add(&cover->uncovered_ns, time_ns);
}

// Returns when the step before it ended, or 0 if that one is not selected.
static uint64_t follow(struct planner *planner, const struct step_row *row) {
    uint64_t from_ns = row->number == planner->next_number ? planner->previous_end_ns : 0;
    if (from_ns && from_ns < row->start_ns && selection_holds(planner->selection, from_ns) &&
        !times_cover(selection_stretches(planner->selection), from_ns, row->start_ns))
        capped_add(&planner->cover->between_ns, row->start_ns - from_ns);
    planner->next_number = row->number + 1;
    planner->previous_end_ns = row->duration_ns.known ? end_of(row) : 0;
    return from_ns;
}

static void place_step(void *context, const struct step_row *row) {
    struct planner *planner = context;
    struct scaling *scaling = planner->scaling;
    struct step_cover *cover = planner->cover;
    double mismatch;
    struct kind *kind = like_kind(planner, key_of(row->stage, row->launches), &mismatch);
    uint64_t before_ns = follow(planner, row);
    uint64_t *sort = is_measured(planner, row)        ? &cover->traced
                     : kind && row->duration_ns.known ? &cover->estimated
                                                      : &cover->uncovered;
    count_steps(planner, sort, 1, row->duration_ns.value);
    if (kind)
        kind->steps++;
    if (!kind || sort != &cover->estimated)
        return;
    planner->prefills += kind->is_prefill;
    planner->unlike += mismatch > 0;
    planner->far += !place(kind, (double)row->number, 1, mismatch);
    if (times_meet(selection_stretches(planner->selection), row->start_ns, end_of(row)))
        replace(scaling, row->start_ns, end_of(row),
                scaling->times.count &&
                    scaling->times.items[scaling->times.count - 1].end_ns == before_ns);
}

// A roll-up tells only its mean launches. If they are no one kind's, they may fit the mix of kinds
// in its stage's other steps. Returns whether they do either.
static bool place_rollup(struct planner *planner, const struct record_rollup *bucket) {
    double count = (double)bucket->count, steps = 0, launches = 0, mismatch;
    double position = ((double)bucket->first_step + (double)bucket->last_step) / 2;
    struct kind *one =
        like_kind(planner, key_of(bucket->stage, bucket->launches / bucket->count), &mismatch);
    if (one && mismatch == 0 && bucket->launches % bucket->count == 0) {
        planner->far += place(one, position, count, 0) ? 0 : bucket->count;
        return true;
    }
    const struct pair *sorted = planner->sorted.items;
    size_t first = pairs_search(&planner->sorted, key_of(bucket->stage, 0));
    size_t end = pairs_search(&planner->sorted, key_of(bucket->stage + 1U, 0));
    for (size_t i = first; i < end; i++) {
        double own = (double)planner->kinds.items[sorted[i].value].steps;
        steps += own;
        launches += own * launches_of(sorted[i].key);
    }
    if (steps == 0 ||
        mismatch_of((double)bucket->launches / count, launches / steps) > LAUNCH_TOLERANCE)
        return false;
    for (size_t i = first; i < end; i++) {
        struct kind *kind = &planner->kinds.items[sorted[i].value];
        place(kind, position, count * (double)kind->steps / steps, 1);
    }
    planner->far += bucket->count;
    return true;
}

static void place_rollups(struct planner *planner, const struct rollups *rollups) {
    struct step_cover *cover = planner->cover;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < rollups->buckets.count; i++) {
        const struct record_rollup *bucket = &rollups->buckets.items[i];
        if (rollup_share(planner->selection, bucket) != SHARE_ALL)
            continue;
        bool placed = place_rollup(planner, bucket);
        count_steps(planner, placed ? &cover->estimated : &cover->uncovered, bucket->count,
                    bucket->total_ns);
        if (placed && bucket->stage == STAGE_PREFILL)
            planner->prefills += bucket->count;
        if (placed)
            end_ns = greater(end_ns, capped_sum(bucket->start_ns, bucket->duration_ns));
    }
    if (end_ns)
        replace(planner->scaling, 0, end_ns, false);
}

// Each inner point's distance from the line through its neighbours shows the noise of a point, as
// in Gasser, Sroka and Jennen-Steinmetz (1986). The distances overlap, which halves their freedom.
static void set_contrasts(const struct kind *kind, struct scaled *weights,
                          const struct confidence *level) {
    const struct point *points = kind->points.items;
    size_t count = kind->points.count;
    // The error is that of the points, and that of the steps which they stand for.
    double squares = 0;
    for (const struct point *point = points; point < points + count; point++)
        squares += fabs(point->steps) * (fabs(point->steps) + (double)point->count);
    double scale =
        level->t[lesser((count - 1) / 2, CONTRASTS)] * sqrt(squares / (double)(count - 2));
    for (size_t i = 1; i + 1 < count; i++) {
        double gap = points[i + 1].position - points[i - 1].position;
        double along = gap > 0 ? (points[i].position - points[i - 1].position) / gap : 0.5;
        double parts[] = {1 - along, -1, along};
        double unit = scale / sqrt(parts[0] * parts[0] + 1 + along * along);
        for (size_t j = 0; j < COUNT_OF(parts); j++)
            weights[i - 1 + j].contrasts[i % CONTRASTS] +=
                unit * parts[j] / (double)points[i - 1 + j].count;
    }
}

static void weigh(struct scaling *scaling, const struct kind *kind,
                  const struct confidence *level) {
    size_t first = scaling->weights.count;
    for (size_t i = 0; i < kind->points.count; i++) {
        const struct point *point = &kind->points.items[i];
        double count = (double)point->count;
        for (size_t at = point->first; at < point->first + point->count; at++) {
            struct stand_in sample = kind->samples.items[at];
            *LIST_ADD(scaling->times) =
                (struct weighted_time){sample.start_ns, sample.end_ns, (uint32_t)(first + i)};
        }
        *LIST_ADD(scaling->weights) = (struct scaled){.count = point->steps / count,
                                                      .total_ns = point->steps / count,
                                                      .loose_ns = point->loose / count};
    }
    if (kind->points.count >= POINTS_LEAST)
        set_contrasts(kind, scaling->weights.items + first, level);
}

static int by_start(const void *left, const void *right) {
    const struct weighted_time *a = left, *b = right;
    return order_of(a->start_ns, b->start_ns);
}

static void add_notes(const struct planner *planner, const struct step_times *steps,
                      struct notes *notes) {
    const struct trace *trace = planner->selection->trace;
    if (trace->imported)
        notes_say(notes, trace->rank,
                  "An imported trace has no record of the steps outside it, so the estimate is "
                  "not of the whole job.");
    else if (steps->count && !planner->samples && !steps->groups[STEPS_TRACED].durations_ns.count)
        notes_say(notes, trace->rank,
                  "No selected step was traced whole, so none can be estimated. "
                  "GPUSHIM_STEPS=10+5/200 traces 5 in every 200.");
    if (planner->far)
        notes_count(notes, trace->rank, planner->far, "step",
                    "estimated beyond any trend that the windows show, as if nothing had changed. "
                    "Windows all through the run would tell: GPUSHIM_STEPS=10+5/200.");
    if (planner->prefills)
        notes_count(notes, trace->rank, planner->prefills, "prefill",
                    "estimated as if the prompts were as long as the traced ones, which launches "
                    "do not show. The totals may be far off; --stage decode leaves prefills out.");
    if (planner->unlike)
        notes_count(notes, trace->rank, planner->unlike, "step",
                    "estimated from steps with up to 2% more or fewer launches. A kernel that "
                    "ran only in those that were not traced is missing.");
    if (planner->samples == SAMPLES_LIMIT)
        notes_say(notes, trace->rank,
                  "There are too many windows: the later ones stand for no other steps. Select "
                  "less with --steps.");
}

void scaling_init(struct scaling *scaling, struct trace *trace, const struct selection *selection,
                  struct step_cover *cover, struct notes *notes) {
    struct planner planner = {.scaling = scaling, .selection = selection, .cover = cover};
    struct step_times steps = {0}, again = {0};
    struct rollups rollups;
    *scaling = (struct scaling){0};
    *LIST_ADD(scaling->weights) = (struct scaled){.count = -1, .total_ns = -1};
    rollups_read(&rollups, trace);
    steps_read(&steps, trace, selection, &rollups,
               &(struct step_visitor){find_samples, &planner, true});
    for (size_t i = 0; i < planner.kinds.count; i++) {
        end_run(&planner.kinds.items[i]);
        *LIST_ADD(planner.sorted) = (struct pair){planner.keys.keys.items[i], i};
    }
    pairs_sort_once(&planner.sorted);
    steps_read(&again, trace, selection, &rollups,
               &(struct step_visitor){place_step, &planner, false});
    place_rollups(&planner, &rollups);
    struct confidence level = confidence_of(0.05);
    for (size_t i = 0; i < planner.kinds.count; i++) {
        weigh(scaling, &planner.kinds.items[i], &level);
        free(planner.kinds.items[i].samples.items);
        free(planner.kinds.items[i].points.items);
    }
    LIST_SORT(scaling->times, by_start);
    add_notes(&planner, &steps, notes);
    notes_on_steps(notes, trace, &steps);
    steps_free(&steps);
    steps_free(&again);
    rollups_free(&rollups);
    idmap_free(&planner.keys);
    free(planner.kinds.items);
    free(planner.sorted.items);
}

void scaling_free(struct scaling *scaling) {
    free(scaling->times.items);
    free(scaling->weights.items);
}

const struct scaled *scaling_weight(const struct scaling *scaling, uint64_t time_ns) {
    const struct weighted_time *times = scaling->times.items;
    size_t low = 0, high = scaling->times.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (times[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low && time_ns < times[low - 1].end_ns ? &scaling->weights.items[times[low - 1].weight]
                                                  : NULL;
}

bool step_cover_has_holes(const struct step_cover *cover) {
    return cover->uncovered || cover->between_ns;
}

char *step_cover_sentence(const struct step_cover *cover) {
    uint64_t steps = cover->traced + cover->estimated + cover->uncovered;
    if (!steps)
        return heap_printf("There are no steps to estimate, so this is only what was traced.");
    char *text =
        heap_printf("Of %s, %s traced and %s estimated.", words_counted(steps, "step").text,
                    words_count(cover->traced).text, words_count(cover->estimated).text);
    if (cover->uncovered)
        heap_append(&text,
                    " Not covered, as no like step was traced after warm-up: %s, with %s of the "
                    "steps' host time.",
                    words_counted(cover->uncovered, "step").text,
                    words_share(cover->uncovered_ns, cover->steps_ns).text);
    if (cover->between_ns)
        heap_append(&text, " Not covered: %s of host time between steps, beside %s in them.",
                    words_time(cover->between_ns).text, words_time(cover->steps_ns).text);
    heap_append(&text, " Work outside steps counts only where it was traced.");
    if (step_cover_has_holes(cover))
        heap_append(&text, " What is not covered is missing from the totals and their intervals, "
                           "and its GPU time is not known: the whole run's may be far higher.");
    return text;
}
