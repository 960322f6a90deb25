#include "trace/analysis/ranks/matching.h"

#include "trace/analysis/medians.h"

#include <math.h>

// Without sequence numbers, kernels match if their ends are this close, or within this part of the
// shorter one.
enum { ENDS_APART_NS = 20000, ENDS_APART_PART = 20, SHIFT_SAMPLES = 15 };

#define NO_MEETING SIZE_MAX

// The matching of one circle. Its base is the member that recorded most.
struct circle {
    struct matching *matching;
    struct rank_profile *profiles;
    uint64_t number;
    const struct attendance *base, *member;
    LIST(struct exchange) exchanges; // the member's
    LIST(size_t) places;             // the meeting of each
    LIST(struct meeting) meetings;   // the base's come first
    struct idmap sequences;
    LIST(struct sighting_pair) pairs;
};

static void add_presence(struct matching *matching, size_t process, uint64_t step) {
    size_t index = idmap_add(&matching->steps, step);
    LIST_RESERVE(matching->presences, index + 1);
    struct step_presence *presence = &matching->presences.items[index];
    presence->processes += !presence->processes || presence->last != process;
    presence->last = process;
    matching->most_present = greater(matching->most_present, presence->processes);
}

void matching_add(struct matching *matching, size_t process, const struct exchanges *exchanges) {
    const struct exchange *items = exchanges->list.items;
    for (size_t i = 0; i < exchanges->list.count; i++) {
        if (!i || items[i].circle != items[i - 1].circle ||
            items[i].device != items[i - 1].device ||
            items[i].communicator != items[i - 1].communicator)
            *LIST_ADD(matching->attendances) = (struct attendance){
                items[i].circle, matching->store.size_bytes + i * sizeof *items, 0, process};
        matching->attendances.items[matching->attendances.count - 1].count++;
        if (items[i].step && (!i || items[i].step != items[i - 1].step))
            add_presence(matching, process, items[i].step);
    }
    scratch_append(&matching->store, items, exchanges->list.count * sizeof *items);
    matching->left_out += exchanges->left_out;
}

static uint64_t end_of(const struct exchange *exchange) {
    return capped_sum(exchange->start_ns, exchange->duration_ns);
}

static double ends_apart_ns(const struct exchange *a, const struct exchange *b) {
    return (double)(int64_t)(end_of(a) - end_of(b));
}

// Goes through the base's kernels and the member's side by side, and follows the clocks' drift.
static size_t place_by_ends(struct circle *circle, double shift_ns) {
    size_t found = 0, next = 0, count = circle->base->count;
    for (size_t i = 0; i < circle->exchanges.count; i++) {
        const struct exchange *own = &circle->exchanges.items[i];
        const struct meeting *meetings = circle->meetings.items;
        circle->places.items[i] = NO_MEETING;
        while (next + 1 < count && fabs(ends_apart_ns(own, &meetings[next + 1].first) - shift_ns) <
                                       ends_apart_ns(own, &meetings[next].first) - shift_ns)
            next++;
        if (next == count)
            continue;
        const struct exchange *other = &meetings[next].first;
        double miss_ns = ends_apart_ns(own, other) - shift_ns;
        uint64_t allowed_ns =
            greater(ENDS_APART_NS, lesser(own->duration_ns, other->duration_ns) / ENDS_APART_PART);
        if (fabs(miss_ns) <= (double)allowed_ns) {
            circle->places.items[i] = next++;
            shift_ns += fmax(-ENDS_APART_NS, fmin(ENDS_APART_NS, miss_ns)) / 2;
            found++;
        }
    }
    return found;
}

// Hosts' clocks may be far apart, so if both have equally many kernels their order is tried too.
static void place_by_time(struct circle *circle) {
    size_t count = circle->exchanges.count, by_clock = place_by_ends(circle, 0);
    const struct rank_profile *profiles = circle->profiles;
    if (by_clock == count || count != circle->base->count ||
        profiles[circle->member->process].clock == profiles[circle->base->process].clock)
        return;
    double shifts_ns[SHIFT_SAMPLES];
    size_t sampled = lesser(count, SHIFT_SAMPLES);
    for (size_t i = 0; i < sampled; i++)
        shifts_ns[i] = ends_apart_ns(&circle->exchanges.items[i], &circle->meetings.items[i].first);
    size_t by_order = place_by_ends(circle, median_of(shifts_ns, sampled));
    if (by_order <= by_clock || by_order < count - count / 10)
        place_by_ends(circle, 0);
}

// A number that comes twice in one member, or with another operation, is not the same collective.
static void place_by_sequence(struct circle *circle) {
    uint64_t last = 0;
    for (size_t i = 0; i < circle->exchanges.count; i++) {
        const struct exchange *own = &circle->exchanges.items[i];
        size_t place =
            own->sequence == last ? NO_MEETING : idmap_add(&circle->sequences, own->sequence);
        last = own->sequence;
        if (place == circle->meetings.count)
            *LIST_ADD(circle->meetings) = (struct meeting){.first = *own};
        if (place != NO_MEETING && circle->meetings.items[place].first.operation != own->operation)
            place = NO_MEETING;
        circle->places.items[i] = place;
    }
}

static void load(struct circle *circle, const struct attendance *member) {
    circle->member = member;
    LIST_RESERVE(circle->exchanges, member->count);
    LIST_RESERVE(circle->places, member->count);
    circle->exchanges.count = member->count;
    struct exchange *exchanges = circle->exchanges.items;
    scratch_read(&circle->matching->store, member->offset, exchanges,
                 member->count * sizeof *exchanges);
    if (member->count && exchanges->sequence) {
        place_by_sequence(circle);
    } else if (member != circle->base) {
        place_by_time(circle);
    } else {
        for (size_t i = 0; i < member->count; i++) {
            circle->places.items[i] = i;
            if (i == circle->meetings.count)
                *LIST_ADD(circle->meetings) =
                    (struct meeting){.first = exchanges[i], .by_time = true};
        }
    }
}

static void attend(struct circle *circle, struct clocks *clocks, size_t base_meetings) {
    size_t process = circle->member->process;
    circle->pairs.count = 0;
    for (size_t i = 0; i < circle->exchanges.count; i++) {
        const struct exchange *own = &circle->exchanges.items[i];
        size_t place = circle->places.items[i];
        if (place == NO_MEETING)
            continue;
        struct meeting *meeting = &circle->meetings.items[place];
        if (!meeting->members++ || own->duration_ns < meeting->transfer_ns) {
            meeting->transfer_ns = own->duration_ns;
            meeting->last = process;
        }
        meeting->longest_ns = greater(meeting->longest_ns, own->duration_ns);
        capped_add(&meeting->total_ns, own->duration_ns);
        if (place < base_meetings && operation_holds_all(own->operation))
            *LIST_ADD(circle->pairs) = (struct sighting_pair){
                end_of(&meeting->first), meeting->first.duration_ns, end_of(own), own->duration_ns};
    }
    clocks_tie(clocks, circle->profiles[circle->base->process].clock,
               circle->profiles[process].clock, circle->pairs.items, circle->pairs.count);
}

static void charge_meeting(struct rank_profile *profile, const struct exchange *own,
                           const struct meeting *meeting, bool last) {
    profile->matched++;
    capped_add(&profile->waiting_ns, own->duration_ns - meeting->transfer_ns);
    capped_add(&profile->transfer_ns, meeting->transfer_ns);
    if (!operation_holds_all(own->operation))
        return;
    profile->held++;
    profile->last += last;
}

// In a step that only a few ranks traced, tracing made them late.
static bool is_shared(const struct matching *matching, uint64_t step) {
    uint64_t processes = matching->presences.items[idmap_find(&matching->steps, step)].processes;
    return processes >= matching->most_present - matching->most_present / 10;
}

// A process without traced steps has its matched collectives dealt by their order.
static void charge(struct circle *circle) {
    size_t process = circle->member->process;
    struct rank_profile *profile = &circle->profiles[process];
    uint64_t steps[HANDS] = {0}, last_step = 0;
    for (size_t i = 0; i < circle->exchanges.count; i++) {
        const struct exchange *own = &circle->exchanges.items[i];
        size_t place = circle->places.items[i];
        const struct meeting *meeting = place == NO_MEETING ? NULL : &circle->meetings.items[place];
        bool matched = meeting && meeting->members > 1;
        if (matched)
            charge_meeting(profile, own, meeting, meeting->last == process);
        circle->matching->unmatched += !matched && own->size != 1;
        bool counts = own->step ? own->step == last_step || is_shared(circle->matching, own->step)
                                : matched && !profile->traced_steps;
        if (!counts)
            continue;
        size_t hand = own->step ? (own->step - 1) % HANDS : place * HANDS / circle->meetings.count;
        capped_add(&profile->talks[hand].time_ns, own->duration_ns);
        if (matched && operation_holds_all(own->operation))
            profile->talks[hand].lead_ns +=
                (double)own->duration_ns - (double)meeting->total_ns / (double)meeting->members;
        steps[hand] = own->step ? steps[hand] + (own->step != last_step) : 1;
        last_step = own->step;
    }
    for (size_t hand = 0; hand < HANDS; hand++)
        profile->talks[hand].steps = greater(profile->talks[hand].steps, steps[hand]);
}

struct meeting_sums meeting_sums_of(const struct meeting *meeting) {
    const struct exchange *first = &meeting->first;
    return (struct meeting_sums){.operation = first->operation,
                                 .size = first->size,
                                 .count = 1,
                                 .members = meeting->members,
                                 .bytes = first->bytes,
                                 .transfer_ns = meeting->transfer_ns,
                                 .waiting_ns = floored_difference(
                                     meeting->total_ns, meeting->members * meeting->transfer_ns),
                                 .partial = meeting->members < first->size,
                                 .by_time = meeting->by_time};
}

static void sum_up(struct matching *matching, const struct meeting *meeting) {
    struct meeting_sums one = meeting_sums_of(meeting);
    uint64_t magnitude = one.bytes ? 64 - (uint64_t)__builtin_clzll(one.bytes) : 0;
    size_t index =
        idmap_add(&matching->sum_keys, (uint64_t)one.size << 16 | magnitude << 8 | one.operation);
    if (index == matching->sums.count)
        *LIST_ADD(matching->sums) =
            (struct meeting_sums){.operation = one.operation, .size = one.size};
    struct meeting_sums *sums = &matching->sums.items[index];
    sums->count++;
    sums->members += one.members;
    capped_add(&sums->bytes, one.bytes);
    capped_add(&sums->transfer_ns, one.transfer_ns);
    capped_add(&sums->waiting_ns, one.waiting_ns);
    sums->partial += one.partial;
    sums->by_time += one.by_time;
    if (matching->visit)
        matching->visit(matching->context, meeting);
}

static void match_circle(struct circle *circle, struct clocks *clocks,
                         const struct attendance *members, size_t count) {
    size_t base_meetings = 0;
    circle->base = members;
    circle->meetings.count = 0;
    for (size_t i = 0; i < count; i++) {
        load(circle, &members[i]);
        attend(circle, clocks, base_meetings);
        base_meetings = i ? base_meetings : circle->meetings.count;
    }
    for (size_t i = 0; i < count; i++) {
        load(circle, &members[i]);
        charge(circle);
    }
    for (size_t i = 0; i < circle->meetings.count; i++) {
        struct meeting *meeting = &circle->meetings.items[i];
        meeting->group = circle->number;
        if (meeting->members > 1 || meeting->first.size == 1)
            sum_up(circle->matching, meeting);
    }
    circle->number++;
    idmap_free(&circle->sequences);
    circle->sequences = (struct idmap){0};
}

static int by_circle_then_most(const void *left, const void *right) {
    const struct attendance *a = left, *b = right;
    return order_of(a->circle, b->circle)
               ?: order_of(b->count, a->count)
               ?: order_of(a->offset, b->offset);
}

static double cost_of(const struct meeting_sums *sums) {
    return (double)sums->transfer_ns * (double)sums->members / (double)sums->count +
           (double)sums->waiting_ns;
}

static int costliest_first(const void *left, const void *right) {
    double a = cost_of(left), b = cost_of(right);
    return (a < b) - (a > b);
}

void matching_finish(struct matching *matching, struct rank_profile *profiles,
                     struct clocks *clocks) {
    struct circle circle = {.matching = matching, .profiles = profiles};
    LIST_SORT(matching->attendances, by_circle_then_most);
    const struct attendance *members = matching->attendances.items;
    for (size_t first = 0, end = 0; first < matching->attendances.count; first = end) {
        while (end < matching->attendances.count && members[end].circle == members[first].circle)
            end++;
        match_circle(&circle, clocks, members + first, end - first);
    }
    LIST_SORT(matching->sums, costliest_first);
    scratch_close(&matching->store);
    free(circle.exchanges.items);
    free(circle.places.items);
    free(circle.meetings.items);
    free(circle.pairs.items);
}

void matching_free(struct matching *matching) {
    scratch_close(&matching->store);
    free(matching->attendances.items);
    free(matching->sums.items);
    free(matching->presences.items);
    idmap_free(&matching->steps);
    idmap_free(&matching->sum_keys);
}

static struct maybe bandwidth(const struct meeting_sums *sums, double factor) {
    if (!sums->bytes || !sums->transfer_ns)
        return (struct maybe){0};
    return known(magnitude_of(factor * (double)sums->bytes * 1e9 / (double)sums->transfer_ns));
}

struct maybe meeting_algorithm_bandwidth(const struct meeting_sums *sums) {
    return bandwidth(sums, 1);
}

struct maybe meeting_bus_bandwidth(const struct meeting_sums *sums) {
    unsigned operation = sums->operation;
    if (operation == OPERATION_BROADCAST || operation == OPERATION_REDUCE ||
        operation == OPERATION_SEND)
        return bandwidth(sums, 1);
    if (!sums->size || operation == OPERATION_UNKNOWN)
        return (struct maybe){0};
    return bandwidth(sums, (operation == OPERATION_ALL_REDUCE ? 2 : 1) * (1 - 1.0 / sums->size));
}
