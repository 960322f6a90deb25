#include "trace/analysis/memory.h"

#include "trace/model/timeline.h"

struct gauge {
    struct record_memory last;
    struct maybe peak_bytes;
    uint64_t used_bytes;
};

struct gauges {
    struct idmap devices;
    LIST(struct gauge) list;
    const struct selection *selection;
};

// Samples are left out while nothing changes, so the last one holds until `until_ns`.
static void hold_level(const struct gauges *gauges, struct gauge *gauge, uint64_t until_ns) {
    if (!selection_meets(gauges->selection, gauge->last.time_ns, until_ns))
        return;
    gauge->peak_bytes = maybe_greater(gauge->peak_bytes, known(gauge->last.live_bytes));
    gauge->used_bytes = greater(gauge->used_bytes, gauge->last.used_bytes);
}

static void add_sample(struct gauges *gauges, const struct record_memory *sample) {
    uint64_t period_ns = gauges->selection->trace->catalog.settings.sample_ns;
    size_t index = idmap_add(&gauges->devices, sample->device);
    bool first = index == gauges->list.count;
    struct gauge *gauge = first ? LIST_ADD(gauges->list) : &gauges->list.items[index];
    if (!first)
        hold_level(gauges, gauge, sample->time_ns);
    uint64_t since_ns =
        greater(gauge->last.time_ns, floored_difference(sample->time_ns, period_ns));
    if (selection_meets(gauges->selection, lesser(since_ns + 1, sample->time_ns),
                        sample->time_ns + 1))
        gauge->peak_bytes = maybe_greater(gauge->peak_bytes, known(sample->peak_bytes));
    gauge->last = *sample;
}

static void read_samples(struct gauges *gauges, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct timeline *timeline = timeline_open(trace, KIND(MEMORY), &everything);
    for (const struct event *event; (event = timeline_next(timeline));)
        if (event->timing == TIMING_GOOD)
            add_sample(gauges, &event->record.memory);
    timeline_close(timeline);
    for (size_t i = 0; i < gauges->list.count; i++)
        hold_level(gauges, &gauges->list.items[i], capped_sum(trace->last_ns.value, 1));
}

static struct memory_use sampled_use(struct trace *trace, const struct selection *selection,
                                     struct maybe *last_sample_ns) {
    struct gauges gauges = {.selection = selection};
    read_samples(&gauges, trace);
    struct memory_use use = {.from_samples = true};
    struct maybe together = {0};
    for (size_t i = 0; i < gauges.list.count; i++) {
        const struct gauge *gauge = &gauges.list.items[i];
        *last_sample_ns = maybe_greater(*last_sample_ns, known(gauge->last.time_ns));
        struct maybe used_bytes = known_if(gauge->used_bytes > 0, gauge->used_bytes);
        if (gauge->last.device == DEVICE_HOST) {
            use.peak_pinned_bytes = gauge->peak_bytes;
            use.peak_resident_bytes = used_bytes;
        } else if (gauge->last.device == DEVICE_ALL) {
            together = gauge->peak_bytes;
        } else {
            use.peak_device_used_bytes = maybe_greater(use.peak_device_used_bytes, used_bytes);
            if (gauge->peak_bytes.known)
                use.peak_bytes = known(capped_sum(use.peak_bytes.value, gauge->peak_bytes.value));
        }
    }
    if (together.known)
        use.peak_bytes = together;
    idmap_free(&gauges.devices);
    free(gauges.list.items);
    return use;
}

// A listing with nothing live has no rows, so the latest one found may be from before the end.
// The listing at the end is the only one that the last sample does not follow.
static uint64_t live_at_exit_bytes(struct trace *trace, struct maybe last_sample_ns) {
    uint64_t listed_ns = last_sample_ns.known ? last_sample_ns.value : trace->health.end.time_ns;
    struct selection last = selection_between(trace, listed_ns, FOREVER);
    struct timeline *timeline = timeline_open(trace, KIND(LIVE), &last);
    uint64_t bytes = 0;
    for (const struct event *event; (event = timeline_next(timeline));) {
        const struct record_live *live = &event->record.live;
        if (live->time_ns > listed_ns)
            bytes = 0;
        listed_ns = live->time_ns;
        if (live->device != DEVICE_HOST)
            bytes = capped_sum(bytes, live->bytes);
    }
    timeline_close(timeline);
    return bytes;
}

static void take_peak(struct memory_use *use, const struct record_peak *peak) {
    use->peak_bytes = known(peak->bytes);
    use->peak_ns = known(peak->time_ns);
    use->parts_bytes[MEMORY_PLAIN] = known(peak->plain_bytes);
    use->parts_bytes[MEMORY_POOL] = known(peak->pool_bytes);
    use->parts_bytes[MEMORY_VIRTUAL] = known(peak->virtual_bytes);
    use->parts_bytes[MEMORY_MANAGED] = known(peak->managed_bytes);
    use->parts_bytes[MEMORY_ARRAY] = known(peak->array_bytes);
}

// Without a peak record, only a trace that is whole shows that nothing was allocated.
static void take_whole_life(struct memory_use *use, struct trace *trace,
                            struct maybe last_sample_ns) {
    const struct record_peak *peak = catalog_peak(&trace->catalog, DEVICE_ALL);
    const struct record_peak *pinned = catalog_peak(&trace->catalog, DEVICE_HOST);
    bool whole = trace_is_whole(trace);
    if (peak)
        take_peak(use, peak);
    else
        use->peak_bytes = maybe_greater(use->peak_bytes, known_if(whole, 0));
    use->from_samples = !peak && use->peak_bytes.value;
    use->peak_pinned_bytes =
        pinned ? known(pinned->bytes) : maybe_greater(use->peak_pinned_bytes, known_if(whole, 0));
    if (whole)
        use->live_at_exit_bytes = known(live_at_exit_bytes(trace, last_sample_ns));
}

struct memory_use memory_read(struct trace *trace, const struct selection *selection,
                              const struct step_times *steps) {
    if (!(trace->catalog.settings.record & RECORDS_MEMORY))
        return (struct memory_use){0};
    struct maybe last_sample_ns = {0};
    struct memory_use use = sampled_use(trace, selection, &last_sample_ns);
    const struct filter *filter = selection->filter;
    if (!selection_narrows(selection)) {
        take_whole_life(&use, trace, last_sample_ns);
    } else if (filter && !filter->time.count && !filter->window && steps->peak_bytes.value) {
        use.peak_bytes = steps->peak_bytes;
        use.from_samples = false;
    }
    use.from_samples &= use.peak_bytes.known;
    return use;
}
