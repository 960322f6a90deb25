#include "collector/steps/phase_log.h"

#include "collector/memory/tensor_totals.h"
#include "collector/state.h"
#include "trace/common/phases.h"

enum { PLACES_KEPT = 1 << 15 };

// Each lasts until the next one starts.
static struct place {
    uint64_t start_ns, step;
    enum step_phase phase;
} * places;
static uint64_t place_count, reminded_count, told_ns, next_step;
static struct splitter *splitter;

bool phase_log_init(void) {
    places = slots_map(PLACES_KEPT * sizeof *places);
    splitter = slots_map(phases_bytes());
    return places && splitter;
}

void phase_log_feed(const struct step_event *event) {
    phases_feed(splitter, event);
}

void phase_log_lose(unsigned kinds, uint64_t until_ns) {
    phases_lose(splitter, kinds, until_ns);
}

static void keep(uint64_t start_ns, uint64_t step, enum step_phase phase) {
    places[place_count++ % PLACES_KEPT] = (struct place){start_ns, step, phase};
}

// A step holds its end but not its start, which is the end of another.
static void keep_places(const struct record_step *step, const struct split *split) {
    next_step = step->number + 1;
    if (place_count && step->start_ns > told_ns)
        keep(told_ns + 1, 0, STEP_PHASE_NONE);
    keep(step->start_ns + 1, next_step,
         split->source ? split->stretches[0].phase : STEP_PHASE_NONE);
    for (size_t i = 1; i < split->stretch_count; i++)
        keep(split->stretches[i].start_ns, next_step, split->stretches[i].phase);
    told_ns = step->start_ns + step->duration_ns;
}

static void write_stretch(const struct phase_stretch *stretch) {
    struct record_phase *record =
        state_reserve(&state.step_ring, &state.host_pool, RECORD_PHASE, sizeof *record);
    if (!record)
        return;
    *record = (struct record_phase){stretch->start_ns, stretch->end_ns - stretch->start_ns,
                                    (uint8_t)stretch->phase};
    ring_commit(&state.step_ring);
}

static void set_sizes(struct record_step *step, const struct split *split) {
    step->flags |= (split->sizes == SIZES_OF_FRAMEWORK ? STEP_TENSORS : 0) |
                   (split->sizes == SIZES_OF_CUDA ? STEP_NO_FRAMEWORK : 0) |
                   (split->knows_host && !tensors_host_is_lost() ? STEP_HOST_TENSORS : 0) |
                   (split->knows_allocations ? STEP_ALLOCATIONS : 0);
    if (state.embedded)
        step->flags &= (uint8_t) ~(STEP_NO_FRAMEWORK | STEP_ALLOCATIONS);
    step->peak_allocated_bytes = split->peak_allocated_bytes;
    step->peak_reserved_bytes = split->peak_reserved_bytes;
    step->allocated_bytes = split->allocated_bytes;
    step->host_bytes = split->host_bytes;
    step->allocations = split->allocations;
    step->forward_peak_bytes = split->peaks_bytes[STEP_PHASE_FORWARD];
    step->backward_peak_bytes = split->peaks_bytes[STEP_PHASE_BACKWARD];
    step->optimizer_peak_bytes = split->peaks_bytes[STEP_PHASE_OPTIMIZER];
    step->rest_peak_bytes = split->peaks_bytes[STEP_PHASE_REST];
}

void phase_log_add_step(struct record_step *step) {
    struct split split = phases_split(splitter, step->start_ns, step->start_ns + step->duration_ns);
    step->phase_source = (uint8_t)split.source;
    step->forward_ns = split.times_ns[STEP_PHASE_FORWARD];
    step->backward_ns = split.times_ns[STEP_PHASE_BACKWARD];
    step->optimizer_ns = split.times_ns[STEP_PHASE_OPTIMIZER];
    if (state_records(RECORDS_MEMORY))
        set_sizes(step, &split);
    keep_places(step, &split);
    for (size_t i = 0; step->flags & (STEP_TRACED | STEP_SLOWED) && i < split.stretch_count; i++)
        if (split.stretches[i].phase != STEP_PHASE_REST)
            write_stretch(&split.stretches[i]);
}

static struct placing guess_place(uint64_t time_ns) {
    struct guess guess = phases_guess(splitter, time_ns);
    bool in_step = next_step || guess.phase != STEP_PHASE_NONE;
    return (struct placing){in_step ? next_step + guess.steps_between + 1 : 0, guess.phase, false};
}

struct placing phase_log_place(uint64_t time_ns) {
    // Embedded, a guess would go on from whatever the last window ended with.
    if (time_ns > told_ns)
        return state.embedded ? (struct placing){0} : guess_place(time_ns);
    uint64_t oldest = place_count > PLACES_KEPT ? place_count - PLACES_KEPT : 0;
    uint64_t low = oldest, high = place_count;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (places[middle % PLACES_KEPT].start_ns > time_ns)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == oldest)
        return (struct placing){.settled = true};
    const struct place *place = &places[(low - 1) % PLACES_KEPT];
    return (struct placing){place->step, place->phase, true};
}

bool phase_log_take_reminder(void) {
    if (place_count - reminded_count < PLACES_KEPT / 2)
        return false;
    reminded_count = place_count;
    return true;
}
