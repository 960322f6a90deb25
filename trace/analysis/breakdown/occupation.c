#include "trace/analysis/breakdown/occupation.h"

#include "trace/analysis/distribution.h"
#include "trace/analysis/kernel_classes.h"

enum {
    COMPUTES = 1 << ACTIVITY_COMPUTE,
    COMMUNICATES = 1 << ACTIVITY_COMMUNICATION,
    COPIES = 1 << ACTIVITY_COPY,
};

// The time with all of one set of activities, and none of another.
static uint64_t time_with(const struct occupation *occupation, unsigned all, unsigned none) {
    uint64_t sum_ns = 0;
    for (unsigned mix = 0; mix < MIXES; mix++)
        if ((mix & all) == all && !(mix & none))
            capped_add(&sum_ns, occupation->mix_ns[mix]);
    return sum_ns;
}

struct split occupation_split(const struct occupation *occupation) {
    uint64_t communication_ns = time_with(occupation, COMMUNICATES, 0);
    return (struct split){
        .total_ns = time_with(occupation, 0, 0),
        .compute_ns = time_with(occupation, COMPUTES, 0),
        .exposed_communication_ns = time_with(occupation, COMMUNICATES, COMPUTES),
        .exposed_copies_ns = occupation->mix_ns[COPIES],
        .idle_ns = occupation->mix_ns[MIX_IDLE],
        .communication_ns = communication_ns,
        .copies_ns = time_with(occupation, COPIES, 0),
        .overlap =
            ratio_of(time_with(occupation, COMMUNICATES | COMPUTES, 0), communication_ns, 100000),
    };
}

void occupation_merge(struct occupation *into, const struct occupation *from) {
    for (unsigned mix = 0; mix < MIXES; mix++)
        capped_add(&into->mix_ns[mix], from->mix_ns[mix]);
}

void sweep_resume(struct sweep *sweep, const struct selection *selection, const struct stint *stint,
                  struct occupation *occupation) {
    sweep_to(sweep, lesser(sweep->busy_until_ns, stint->start_ns), occupation);
    sweep->now_ns = greater(sweep->now_ns, stint->start_ns);
    sweep->unbroken_until_ns = stint_unbroken_until_ns(stint, selection);
}

uint64_t stint_unbroken_until_ns(const struct stint *stint, const struct selection *selection) {
    uint64_t anchor_ns = stint_anchor_ns(stint);
    uint64_t until_ns = selection_next_time(selection, anchor_ns).value;
    const pair_list *gaps = &selection->trace->catalog.windows.gaps;
    size_t next = times_after(gaps, anchor_ns);
    if (next == gaps->count)
        return until_ns;
    struct pair gap = gaps->items[next];
    return lesser(until_ns, gap.key > anchor_ns ? gap.key : gap.value);
}

enum activity activity_judge(activity_list *seen, struct catalog *catalog, size_t index) {
    bool communicates = kernel_communicates(catalog->names.texts.items[index]);
    LIST_RESERVE(*seen, index + 1);
    seen->items[index] = 1 + (communicates ? ACTIVITY_COMMUNICATION : ACTIVITY_COMPUTE);
    return seen->items[index] - 1;
}
