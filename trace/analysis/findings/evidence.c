#include "trace/analysis/findings/evidence.h"

#include "trace/analysis/coverage.h"
#include "trace/analysis/step_cost.h"

enum { SAMPLES_LIMIT = 64, SAMPLE_LAUNCHES = 10000, STEP_LAUNCHES_MOST = 100000 };

struct sighting sighting_of(const struct step_row *row) {
    bool any = row->duration_ns.known;
    return (struct sighting){known_if(any, row->number), known_if(any, row->start_ns),
                             row->duration_ns};
}

static uint64_t end_of(const struct step_row *row) {
    return row->start_ns + row->duration_ns.value;
}

static const struct pair *sign_in(struct evidence *evidence, enum sign sign,
                                  const struct step_row *row) {
    return signs_find(&evidence->signs, &evidence->trace->catalog, sign, row->start_ns,
                      end_of(row));
}

// Code that was compiled for any shape has new grids in quick steps too.
static bool add_signs_of(struct evidence *evidence, struct like_steps *likes,
                         const struct step_row *row) {
    bool any = false;
    for (enum sign sign = 0; sign < SIGNS; sign++) {
        const struct pair *found = sign_in(evidence, sign, row);
        if (!found || (sign == SIGN_NEW_GRID && likes->quick_new_grids > likes->signs[sign]))
            continue;
        any = true;
        likes->signs[sign]++;
        likes->new_kernel = likes->new_kernel ?: found->value;
    }
    return any;
}

static bool is_near(uint64_t a, uint64_t b) {
    return greater(a, b) - lesser(a, b) <= greater(a, b) / 10;
}

// The first two bouts have no spacing to repeat, so they are as regular as the third.
static void add_bout(struct delays *delays, uint64_t step, uint64_t lost_ns) {
    uint64_t spacing = floored_difference(step, delays->last_bout_step);
    if (++delays->bouts <= 2)
        delays->unspaced_ns += lost_ns;
    else if (is_near(spacing, delays->last_spacing))
        delays->regular_ns += lost_ns + (delays->bouts == 3 ? delays->unspaced_ns : 0);
    delays->last_spacing = spacing;
    delays->last_bout_step = step;
}

static void add_delay(struct delays *delays, const struct step_row *row,
                      const struct step_row *usual, uint64_t usual_ns) {
    uint64_t lost_ns = row->duration_ns.value - usual_ns;
    if (!delays->count++ || row->number != delays->last_step + 1)
        add_bout(delays, row->number, lost_ns);
    delays->last_step = row->number;
    capped_add(&delays->lost_ns, lost_ns);
    delays->waiting_ns +=
        lesser(lost_ns, floored_difference(row->sync_ns.value, usual->sync_ns.value));
    for (size_t phase = 0; phase < STEP_PHASE_LIMIT && usual->phases.source; phase++)
        delays->phase_ns[phase] +=
            lesser(lost_ns, floored_difference(row->phases.times_ns[phase].value,
                                               usual->phases.times_ns[phase].value));
    if (lost_ns > delays->worst.duration_ns.value - delays->worst_usual_ns) {
        delays->worst = sighting_of(row);
        delays->worst_usual_ns = usual_ns;
    }
}

// Where steps don't wait for the GPU, one that does only lets it catch up with them.
static bool is_catching_up(const struct step_row *row, const struct step_row *usual,
                           uint64_t usual_ns) {
    return usual->sync_ns.value < usual_ns / 10 &&
           row->sync_ns.value > (row->duration_ns.value - usual_ns) / 2;
}

// A step that launches more than the others does more, as in an evaluation. Compiling keeps the
// host busy, so a step that only waits for new kernels is no case of it.
static void add_outlier(struct evidence *evidence, struct like_steps *likes,
                        const struct step_row *row, uint64_t usual_ns) {
    uint64_t host_ns = floored_difference(row->duration_ns.value, row->sync_ns.value);
    bool may_compile = row->group == STEPS_TRACED && host_ns / 2 >= usual_ns &&
                       host_ns - usual_ns >= COMPILING_LEAST_NS;
    if (may_compile && add_signs_of(evidence, likes, row))
        add_delay(&likes->compiling, row, &likes->usual, usual_ns);
    else if (is_near(row->launches, likes->usual.launches) &&
             !is_catching_up(row, &likes->usual, usual_ns))
        add_delay(&likes->slow, row, &likes->usual, usual_ns);
}

static void close_sample(struct samples *samples) {
    if (samples->open.count && samples->closed++ % (UINT64_C(1) << samples->thinnings) == 0)
        *LIST_ADD(samples->list) = samples->open;
    samples->open = (struct sample){0};
    if (samples->list.count < SAMPLES_LIMIT)
        return;
    samples->list.count /= 2;
    samples->thinnings++;
    for (size_t i = 1; i < samples->list.count; i++)
        samples->list.items[i] = samples->list.items[2 * i];
}

static bool can_be_sampled(const struct evidence *evidence, const struct step_row *row) {
    return row->group == STEPS_TRACED && row->duration_ns.value && !(row->cost & COST_MIXED) &&
           row->launches <= STEP_LAUNCHES_MOST &&
           coverage_has_kernels(evidence->trace, row->start_ns, end_of(row));
}

// The step before a sample is read too, so long steps are cheaper three together than apart.
static bool is_full(const struct sample *sample) {
    return sample->count == SAMPLE_STEPS ||
           sample->launches >= (uint64_t)SAMPLE_LAUNCHES *
                                   (sample->count < TRACED_STEPS_LEAST ? TRACED_STEPS_LEAST : 1);
}

static void add_to_sample(struct evidence *evidence, const struct step_row *row) {
    struct samples *samples = &evidence->samples[row->stage];
    if (row->cost != samples->cost) {
        if (samples->cost & COST_REQUESTED && !(row->cost & COST_REQUESTED))
            return;
        free(samples->list.items);
        *samples = (struct samples){.cost = row->cost};
    }
    struct sample *open = &samples->open;
    const struct step_row *previous = &evidence->previous;
    bool follows = can_be_sampled(evidence, previous) && previous->cost == row->cost &&
                   previous->number + 1 == row->number;
    if (!follows || !open->count || open->steps[open->count - 1].number != previous->number ||
        is_full(open)) {
        close_sample(samples);
        open->from_ns = follows ? previous->start_ns : row->start_ns;
    }
    open->launches += row->launches;
    open->steps[open->count++] =
        (struct sampled_step){row->number, row->start_ns, row->duration_ns.value, row->launches};
}

// Another profiler's own steps come after its own warm-up.
static bool is_steady(const struct step_row *row) {
    uint64_t first = row->source == SOURCE_MARKS ? 1 : WARM_UP_STEPS;
    return row->number >= first && row->duration_ns.known && row->group != STEPS_PARTLY_TRACED;
}

static struct like_steps *likes_of(struct evidence *evidence, const struct step_row *row) {
    struct like_steps *likes = &evidence->likes[row->stage][row->group];
    bool displaces = !step_cost_is_usual(likes->cost) && step_cost_is_usual(row->cost);
    if (!likes->count || displaces)
        *likes = (struct like_steps){.cost = row->cost};
    return likes->cost == row->cost && !(row->cost & COST_MIXED) ? likes : NULL;
}

// The first step on either side of a window's edge may have borne the cost of the switch.
static void add_steady_step(struct evidence *evidence, const struct step_row *row) {
    struct like_steps *likes = likes_of(evidence, row);
    uint64_t usual_ns = trends_add_step(&evidence->trends, row, evidence->trace->rank);
    if (can_be_sampled(evidence, row))
        add_to_sample(evidence, row);
    if (!likes)
        return;
    bool at_edge = evidence->steps > 1 &&
                   (evidence->previous.group != row->group || evidence->previous.cost != row->cost);
    likes->count++;
    likes->waiting += row->sync_ns.value > 0;
    capped_add(&likes->total_ns, row->duration_ns.value);
    likes->allocating += row->allocations.value > 0;
    likes->allocations += row->allocations.value;
    if (row->allocations.value)
        likes->last_allocating = sighting_of(row);
    if (usual_ns && !at_edge)
        add_outlier(evidence, likes, row, usual_ns);
    if (!usual_ns && row->group == STEPS_TRACED && likes->count > PACE_LEAST_STEPS)
        likes->quick_new_grids += sign_in(evidence, SIGN_NEW_GRID, row) != NULL;
    if (!usual_ns)
        likes->usual = *row;
}

static size_t earliest_mark(const struct tail *tail) {
    size_t earliest = 0;
    for (size_t i = 1; i < TAIL_MARKS; i++)
        earliest = tail->marks_ns[i] < tail->marks_ns[earliest] ? i : earliest;
    return earliest;
}

static void add_mark(struct tail *tail, uint64_t time_ns) {
    uint64_t *earliest_ns = &tail->marks_ns[earliest_mark(tail)];
    *earliest_ns = greater(*earliest_ns, time_ns);
}

void evidence_add_batch(struct evidence *evidence, const struct cursor *cursor) {
    struct tail *tail = &evidence->tail;
    const struct pick *picks = cursor->picks.items;
    size_t count = cursor->picks.count;
    signs_add_batch(&evidence->signs, cursor);
    if (cursor->batch.kind != RECORD_KERNEL || !count)
        return;
    for (size_t i = (TAIL_STRIDE - tail->kernels % TAIL_STRIDE) % TAIL_STRIDE; i < count;
         i += TAIL_STRIDE)
        add_mark(tail, batch_anchor_ns(&cursor->batch, picks[i].row));
    tail->kernels += count;
}

void evidence_add_step(void *context, const struct step_row *row) {
    struct evidence *evidence = context;
    evidence->steps++;
    evidence->prefills += row->stage == STAGE_PREFILL;
    if (is_steady(row))
        add_steady_step(evidence, row);
    evidence->previous = *row;
}

void evidence_finish(struct evidence *evidence) {
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
        close_sample(&evidence->samples[stage]);
}

// Another tool's few steps may well be from the middle of a job.
bool evidence_needs_tail(const struct evidence *evidence) {
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
        if (evidence->likes[stage][STEPS_TRACED].count)
            return false;
    return evidence->tail.kernels && (evidence->trace->imported || !evidence->steps);
}

struct selection evidence_tail(const struct evidence *evidence, const struct selection *selection) {
    const struct tail *tail = &evidence->tail;
    struct selection part = *selection;
    if (tail->kernels > UINT64_C(2) * TAIL_MARKS * TAIL_STRIDE)
        part.from_ns = greater(part.from_ns, tail->marks_ns[earliest_mark(tail)]);
    return part;
}

void evidence_free(struct evidence *evidence) {
    trends_free(&evidence->trends);
    for (size_t stage = 0; stage < STAGE_LIMIT; stage++)
        free(evidence->samples[stage].list.items);
    signs_free(&evidence->signs);
}
