#include "trace/analysis/breakdown/awaits.h"

void awaits_reach(struct awaits *awaits, uint64_t time_ns) {
    while (awaits->ends.count && queue_next_ns(&awaits->ends) <= time_ns) {
        uint32_t place = queue_take(&awaits->ends).value;
        struct numbered_work work = awaits->running.items[place];
        awaits->ended = awaits->streams.items[work.stream].ended = work;
        *LIST_ADD(awaits->endings) = (struct pair){work.end_ns, work.number};
        *LIST_ADD(awaits->vacant) = place;
    }
}

static uint64_t key_of(uint32_t device, uint64_t stream) {
    return (uint64_t)device << 32 | stream;
}

static uint32_t stream_of(struct awaits *awaits, const struct gpu_work *work) {
    size_t index = idmap_add(&awaits->keys, key_of(work->device, work->stream));
    if (index == awaits->streams.count) {
        *LIST_ADD(awaits->streams) = (struct await_stream){0};
        if (idmap_add(&awaits->ids, work->stream) == awaits->id_streams.count)
            *LIST_ADD(awaits->id_streams) = (uint32_t)index;
    }
    return (uint32_t)index;
}

// A wait's record does not name the device, and some formats number each device's streams anew.
static struct numbered_work ended_on(const struct awaits *awaits, uint32_t device,
                                     uint32_t stream) {
    size_t index = idmap_find(&awaits->keys, key_of(device, stream));
    size_t id = idmap_find(&awaits->ids, stream);
    if (index == IDMAP_ABSENT && id != IDMAP_ABSENT)
        index = awaits->id_streams.items[id];
    return index == IDMAP_ABSENT ? (struct numbered_work){0} : awaits->streams.items[index].ended;
}

// Of the work that it was told to wait for, the last to end.
static struct numbered_work last_awaited(const struct awaits *awaits, const struct gpu_work *work) {
    struct numbered_work last = {0};
    for (size_t i = 0; i < WAITS_KEPT && work->waits.of[i].by_ns; i++) {
        struct stream_wait wait = work->waits.of[i];
        struct numbered_work other = ended_on(awaits, work->device, wait.stream);
        if (other.call_ns <= wait.by_ns && other.end_ns > last.end_ns)
            last = other;
    }
    return last;
}

// Nothing waits for work that was launched after it.
static bool could_hold(struct numbered_work other, const struct stint *stint, uint64_t ready_ns) {
    return other.end_ns > ready_ns && other.call_ns <= stint_anchor_ns(stint);
}

// A blocking copy's call returns after its work, so that return does not tell when it was launched.
static bool queued_by_blocking_call(const struct stint *stint, uint64_t free_ns) {
    uint64_t gap_ns = stint->start_ns - free_ns;
    return stint->end_ns <= stint->return_ns && gap_ns <= HANDOFF_NS &&
           gap_ns < floored_difference(free_ns, stint->call_ns);
}

static struct await await_of(const struct awaits *awaits, const struct gpu_work *work,
                             struct numbered_work before) {
    const struct stint *stint = &work->stint;
    uint64_t free_ns = lesser(before.end_ns, stint->start_ns);
    uint64_t launched_ns = lesser(stint->return_ns, stint->start_ns);
    uint64_t ready_ns = free_ns + stint_late_ns(stint, free_ns);
    struct numbered_work other = last_awaited(awaits, work);
    if (could_hold(other, stint, greater(free_ns, launched_ns)))
        return (struct await){AWAITED_RECORDED, other.end_ns, other.number};
    struct numbered_work last = awaits->ended;
    if (stint->start_ns - ready_ns > BACK_TO_BACK_NS && could_hold(last, stint, ready_ns) &&
        stint->start_ns - last.end_ns <= HANDOFF_NS)
        return (struct await){AWAITED_INFERRED, last.end_ns, last.number};
    if (ready_ns > free_ns && !queued_by_blocking_call(stint, free_ns))
        return (struct await){AWAITED_HOST, launched_ns, 0};
    return (struct await){before.end_ns ? AWAITED_OWN_STREAM : AWAITED_NOTHING, free_ns,
                          before.number};
}

struct await awaits_add(struct awaits *awaits, const struct gpu_work *work) {
    const struct stint *stint = &work->stint;
    awaits_reach(awaits, stint->start_ns);
    uint32_t stream = stream_of(awaits, work);
    struct numbered_work *started = &awaits->streams.items[stream].started;
    struct await await = await_of(awaits, work, *started);
    struct numbered_work added = {awaits->count++, stint->call_ns, stint->end_ns, stream};
    if (added.end_ns >= started->end_ns)
        *started = added;
    if (!awaits->vacant.count) {
        LIST_RESERVE(awaits->running, awaits->running.count + 1);
        *LIST_ADD(awaits->vacant) = (uint32_t)awaits->running.count++;
    }
    uint32_t place = awaits->vacant.items[--awaits->vacant.count];
    awaits->running.items[place] = added;
    queue_add(&awaits->ends, (struct turn){added.end_ns, (uint32_t)added.number, place});
    return await;
}

void awaits_free(struct awaits *awaits) {
    idmap_free(&awaits->keys);
    idmap_free(&awaits->ids);
    free(awaits->streams.items);
    free(awaits->id_streams.items);
    free(awaits->running.items);
    free(awaits->vacant.items);
    free(awaits->ends.items);
    free(awaits->endings.items);
}
