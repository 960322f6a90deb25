#include "trace/analysis/memory/memory.h"

#include "trace/model/timeline.h"

struct gauges {
    struct idmap devices;
    LIST(struct record_memory) last;
    struct device_levels *peaks, held;
    const struct selection *selection;
    bool framework;
};

static void raise_sampled(const struct gauges *gauges, unsigned device, uint64_t allocated_bytes,
                          uint64_t reserved_bytes, uint64_t cuda_bytes) {
    struct peak *peaks = levels_of(gauges->peaks, device)->of;
    struct maybe cuda = trace_cuda_bytes(gauges->selection->trace, cuda_bytes);
    if (cuda.known)
        peak_raise(&peaks[LEVEL_CUDA], (struct peak){cuda, .at_most = true});
    if (!gauges->framework)
        return;
    peak_raise(&peaks[LEVEL_ALLOCATED], (struct peak){known(allocated_bytes), .at_most = true});
    peak_raise(&peaks[LEVEL_RESERVED], (struct peak){known(reserved_bytes), .at_most = true});
}

// Samples are left out while nothing changes, so the last one holds until `until_ns`.
static void hold_level(struct gauges *gauges, const struct record_memory *last, uint64_t until_ns) {
    if (!selection_meets(gauges->selection, last->time_ns, until_ns))
        return;
    raise_sampled(gauges, last->device, last->allocated_bytes, last->reserved_bytes,
                  last->live_bytes);
    if (last->reserved_bytes && last->device < DEVICE_ALL) {
        struct peak *held = levels_of(&gauges->held, last->device)->of;
        peak_raise(&held[LEVEL_ALLOCATED], peak_at(last->allocated_bytes, last->time_ns));
        peak_raise(&held[LEVEL_RESERVED], peak_at(last->reserved_bytes, last->time_ns));
    }
    peak_raise(&levels_of(gauges->peaks, last->device)->of[LEVEL_USED],
               (struct peak){.bytes = known_if(last->used_bytes > 0, last->used_bytes)});
}

static void add_sample(struct gauges *gauges, const struct record_memory *sample) {
    uint64_t period_ns = gauges->selection->trace->catalog.settings.sample_ns;
    size_t index = idmap_add(&gauges->devices, sample->device);
    bool first = index == gauges->last.count;
    struct record_memory *last = first ? LIST_ADD(gauges->last) : &gauges->last.items[index];
    gauges->framework |= sample->peak_reserved_bytes && sample->device != DEVICE_HOST;
    if (!first)
        hold_level(gauges, last, sample->time_ns);
    uint64_t since_ns = greater(last->time_ns, floored_difference(sample->time_ns, period_ns));
    if (selection_meets(gauges->selection, lesser(since_ns + 1, sample->time_ns),
                        sample->time_ns + 1))
        raise_sampled(gauges, sample->device, sample->peak_allocated_bytes,
                      sample->peak_reserved_bytes, sample->peak_bytes);
    *last = *sample;
}

// Returns the time of the last sample.
static struct maybe read_samples(struct gauges *gauges, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct timeline *timeline = timeline_open(trace, KIND(MEMORY), &everything);
    for (const struct event *event; (event = timeline_next(timeline));)
        if (event->timing == TIMING_GOOD)
            add_sample(gauges, &event->record.memory);
    timeline_close(timeline);
    struct maybe last_ns = {0};
    for (size_t i = 0; i < gauges->last.count; i++) {
        hold_level(gauges, &gauges->last.items[i], capped_sum(trace->last_ns.value, 1));
        last_ns = maybe_greater(last_ns, known(gauges->last.items[i].time_ns));
    }
    idmap_free(&gauges->devices);
    free(gauges->last.items);
    return last_ns;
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
            capped_add(&bytes, live->bytes);
    }
    timeline_close(timeline);
    return bytes;
}

static void take_recorded_peaks(struct device_levels *devices, const struct catalog *catalog) {
    for (size_t i = 0; i < catalog->peaks.count; i++) {
        const struct record_peak *peak = &catalog->peaks.items[i];
        levels_of(devices, peak->device)->of[LEVEL_CUDA] = peak_at(peak->bytes, peak->time_ns);
    }
    for (size_t i = 0; i < catalog->tensor_peaks.count; i++) {
        const struct record_tensor_peak *peak = &catalog->tensor_peaks.items[i];
        struct peak *peaks = levels_of(devices, peak->device)->of;
        peaks[LEVEL_ALLOCATED] = peak_at(peak->allocated_bytes, peak->time_ns);
        if (peak->reserved_bytes || !peak->allocated_bytes) // some profilers do not tell it
            peaks[LEVEL_RESERVED] = peak_at(peak->reserved_bytes, peak->reserved_ns);
    }
}

// Events give exact peaks if they are `whole`, and otherwise only stand in for what is unknown.
// The samples' sum over the GPUs is then left to be made afresh, from the exact parts.
static void take_traced_peaks(struct device_levels *devices, const struct device_levels *traced,
                              bool whole) {
    for (size_t i = 0; i < traced->list.count; i++) {
        const struct levels *levels = &traced->list.items[i];
        for (size_t level = 0; level < LEVEL_LIMIT; level++) {
            struct peak *peak = &levels_of(devices, levels->device)->of[level];
            if (!levels->of[level].bytes.known || (peak->bytes.known && !whole))
                continue;
            *peak = levels->of[level];
            if (whole && levels->device != DEVICE_HOST)
                levels_of(devices, DEVICE_ALL)->of[level] = (struct peak){0};
        }
    }
}

// No event tells of what was reserved as the window began, if the cache was emptied first.
static void take_held_levels(struct device_levels *devices, const struct device_levels *held) {
    for (size_t i = 0; i < held->list.count; i++) {
        const struct levels *levels = &held->list.items[i];
        for (size_t level = LEVEL_ALLOCATED; level <= LEVEL_RESERVED; level++) {
            struct peak *peak = &levels_of(devices, levels->device)->of[level];
            if (levels->of[level].bytes.value > peak->bytes.value ||
                (peak->at_most && levels->of[level].bytes.value == peak->bytes.value))
                *peak = levels->of[level];
        }
    }
}

// Steps know only the sum over the GPUs, which is a GPU's own peak if it is the only one.
static void take_step_peaks(struct device_levels *devices, const struct step_times *times) {
    const struct maybe steps[LEVEL_USED] = {times->peak_allocated_bytes, times->peak_reserved_bytes,
                                            times->peak_bytes};
    struct levels *all = levels_of(devices, DEVICE_ALL), *only = levels_only_gpu(devices);
    for (size_t level = 0; level < LEVEL_USED; level++) {
        if (steps[level].value)
            all->of[level] = (struct peak){.bytes = steps[level]};
        if (steps[level].value && only)
            only->of[level] = all->of[level];
    }
}

static bool is_wholly_traced(const struct trace *trace, const struct selection *selection) {
    return selection->filter && selection->filter->window &&
           (trace_is_complete(trace) || selection_is_of_program(selection)) &&
           !catalog_lost(&trace->catalog);
}

// So that a device is not missed for having no sample or event in the selection.
static void add_known_devices(struct device_levels *devices, const struct catalog *catalog) {
    for (size_t i = 0; i < catalog->peaks.count; i++)
        levels_of(devices, catalog->peaks.items[i].device);
}

static void refine(struct device_levels *devices, struct trace *trace,
                   const struct selection *selection, const struct step_times *steps,
                   const struct device_levels *traced) {
    const struct filter *filter = selection->filter;
    add_known_devices(devices, &trace->catalog);
    if (!selection_narrows(selection)) {
        take_recorded_peaks(devices, &trace->catalog);
    } else if (filter && !filter->time.count && !filter->window) {
        take_step_peaks(devices, steps);
    }
    take_traced_peaks(devices, traced, is_wholly_traced(trace, selection));
}

// Without a peak record, only a trace that is whole shows that nothing was allocated.
static void take_whole_life(struct memory_use *use, struct trace *trace,
                            struct maybe last_sample_ns) {
    const struct record_peak *peak = catalog_peak(&trace->catalog, DEVICE_ALL);
    if (peak) {
        use->parts_bytes[MEMORY_PLAIN] = known(peak->plain_bytes);
        use->parts_bytes[MEMORY_POOL] = known(peak->pool_bytes);
        use->parts_bytes[MEMORY_VIRTUAL] = known(peak->virtual_bytes);
        use->parts_bytes[MEMORY_MANAGED] = known(peak->managed_bytes);
        use->parts_bytes[MEMORY_ARRAY] = known(peak->array_bytes);
    }
    if (!trace_is_whole(trace))
        return;
    if (!use->peaks.of[LEVEL_CUDA].bytes.value)
        use->peaks.of[LEVEL_CUDA] = (struct peak){.bytes = known(0)};
    use->peak_pinned_bytes.known = true;
    use->live_at_exit_bytes = known_if(!trace->imported, live_at_exit_bytes(trace, last_sample_ns));
}

static bool has_framework(const struct catalog *catalog, const struct device_levels *traced) {
    for (size_t i = 0; i < catalog->tensor_peaks.count; i++)
        if (catalog->tensor_peaks.items[i].device != DEVICE_HOST &&
            catalog->tensor_peaks.items[i].reserved_bytes)
            return true;
    return levels_of_gpus(traced).of[LEVEL_ALLOCATED].bytes.known;
}

static struct memory_use read_use(struct trace *trace, const struct selection *selection,
                                  const struct step_times *steps,
                                  const struct device_levels *traced,
                                  struct device_levels *devices) {
    struct gauges gauges = {.peaks = devices,
                            .selection = selection,
                            .framework = has_framework(&trace->catalog, traced)};
    struct maybe last_sample_ns = read_samples(&gauges, trace);
    refine(devices, trace, selection, steps, traced);
    if (selection_is_of_program(selection))
        take_held_levels(devices, &gauges.held);
    device_levels_free(&gauges.held);
    struct peak *host = levels_of(devices, DEVICE_HOST)->of;
    if (trace->catalog.losses[LOSS_HOST_TENSORS])
        host[LEVEL_ALLOCATED] = host[LEVEL_RESERVED] = (struct peak){0};
    struct memory_use use = {
        .framework = gauges.framework,
        .peaks = levels_of_gpus(devices),
        .peak_host_tensor_bytes =
            known_if(host[LEVEL_ALLOCATED].bytes.value > 0, host[LEVEL_ALLOCATED].bytes.value),
        .peak_pinned_bytes = host[LEVEL_CUDA].bytes,
        .peak_resident_bytes = host[LEVEL_USED].bytes,
    };
    if (!selection_narrows(selection) && trace_has_ledger(trace))
        take_whole_life(&use, trace, last_sample_ns);
    if (!use.framework)
        levels_without_framework(&use.peaks);
    return use;
}

struct memory_use memory_read(struct trace *trace, const struct selection *selection,
                              const struct step_times *steps, const struct device_levels *traced,
                              struct device_levels *devices) {
    if (!(trace->catalog.settings.record & RECORDS_MEMORY))
        return (struct memory_use){0};
    struct device_levels own = {0};
    struct memory_use use = read_use(trace, selection, steps, traced, devices ? devices : &own);
    device_levels_free(&own);
    return use;
}
