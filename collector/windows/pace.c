#include "collector/windows/pace.h"

#include "collector/base/clock.h"

// A job's first steps are often far slower than the rest.
enum { ENOUGH_STEPS = 8, PATIENT_STEPS = 3 };

static void add_length(struct recent_lengths *lengths, uint64_t length_ns) {
    lengths->lengths_ns[lengths->count++ % PACE_STEPS] = length_ns;
}

static size_t held(const struct recent_lengths *lengths) {
    return lengths->count < PACE_STEPS ? lengths->count : PACE_STEPS;
}

static bool is_undisturbed(const struct record_step *step) {
    return !(step->flags & (STEP_TRACED | STEP_SLOWED));
}

void pace_add(struct pace *pace, const struct record_step *step) {
    // Steps may leave gaps, so the pace is from one end to the next.
    uint64_t end_ns = step->start_ns + step->duration_ns;
    add_length(&pace->all, pace->next ? end_ns - pace_last_end_ns(pace) : step->duration_ns);
    pace->next = step->number + 1;
    pace->last = *step;
    if (is_undisturbed(step))
        add_length(&pace->undisturbed[step->stage], step->duration_ns);
}

static uint64_t length_at_rank(const struct recent_lengths *lengths, size_t rank) {
    uint64_t sorted[PACE_STEPS] = {0};
    for (size_t i = 0; i < held(lengths); i++) {
        size_t place = i;
        for (; place && sorted[place - 1] > lengths->lengths_ns[i]; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = lengths->lengths_ns[i];
    }
    return sorted[rank];
}

uint64_t pace_median_ns(const struct recent_lengths *lengths) {
    return length_at_rank(lengths, held(lengths) / 2);
}

// By the quicker steps, though not the very quickest, which may be a stray.
uint64_t pace_least_wait_ns(const struct pace *pace, uint64_t number) {
    if (pace->all.count < ENOUGH_STEPS)
        return 0;
    uint64_t quick_ns = length_at_rank(&pace->all, held(&pace->all) / 8), wait_ns;
    return __builtin_mul_overflow(number - pace->next, quick_ns, &wait_ns) ? NEVER : wait_ns;
}

uint64_t pace_patience_ns(const struct pace *pace) {
    return pace->all.count < PATIENT_STEPS ? 0 : PATIENT_STEPS * pace_median_ns(&pace->all);
}

bool pace_is_slow(const struct pace *pace, const struct record_step *step, uint64_t percent) {
    const struct recent_lengths *like_it = &pace->undisturbed[step->stage];
    return is_undisturbed(step) && like_it->count >= ENOUGH_STEPS &&
           (double)step->duration_ns * 100 >= (double)pace_median_ns(like_it) * (double)percent;
}
