// Where a job's warm-up ends, in each stage. Filters play no part, so it is the same whatever steps
// are compared.
#include "trace/analysis/diff/side.h"

enum { HEAD_STEPS = 512, SURE_STEPS = 3, CALM_STEPS = 3 };

// A step is slow if it took this much longer than the median of those like it.
#define SLOW_FACTOR 1.2

struct head {
    uint64_t count;
    struct head_step {
        uint64_t start_ns, duration_ns, cost;
    } steps[HEAD_STEPS];
};

struct search {
    struct diff_side *side;
    struct maybe given;
    bool from_start; // the trace has the job's first step
    struct head heads[STAGE_LIMIT];
};

static void take_step(void *context, const struct step_row *row) {
    struct search *search = context;
    struct head *head = &search->heads[row->stage];
    search->side->steps++;
    search->side->source = row->source;
    search->from_start |= row->number == 0;
    if (head->count < search->given.value)
        search->side->stages[row->stage].warm_until_ns = capped_sum(row->start_ns, 1);
    if (head->count < HEAD_STEPS)
        head->steps[head->count] = (struct head_step){row->start_ns, row->duration_ns.value,
                                                      (uint64_t)row->group << 32 | row->cost};
    head->count++;
}

static bool is_slow(const struct head *head, size_t count, size_t index) {
    const struct head_step *step = &head->steps[index];
    size_t like = 0, faster = 0;
    ARRAY_EACH (const struct head_step, other, head->steps, count) {
        like += other->cost == step->cost;
        faster += other->cost == step->cost &&
                  (double)other->duration_ns * SLOW_FACTOR < (double)step->duration_ns;
    }
    return 2 * faster >= like;
}

// Steps of several usual lengths are never calm for long, and then only the first few go.
static size_t length_of(const struct head *head, bool from_start) {
    size_t count = lesser(head->count, HEAD_STEPS);
    size_t sure = from_start && count > 1 ? greater(1, lesser(SURE_STEPS, count / 5)) : 0;
    for (size_t at = sure, calm = 0; at < count && at - calm <= count / 2; at++) {
        calm = is_slow(head, count, at) ? 0 : calm + 1;
        if (calm == CALM_STEPS)
            return at + 1 - calm;
    }
    return sure;
}

void warm_up_find(struct diff_side *side, struct maybe given) {
    struct search *search = heap_zeroed(1, sizeof *search);
    search->side = side;
    search->given = given;
    struct selection everything = selection_between(side->trace, 0, FOREVER);
    side_visit(side->trace, &everything, take_step, search);
    for (size_t stage = 0; stage < STAGE_LIMIT && !given.known; stage++) {
        size_t length = length_of(&search->heads[stage], search->from_start);
        if (length)
            side->stages[stage].warm_until_ns = search->heads[stage].steps[length].start_ns;
    }
    free(search);
}
