#include "trace/analysis/memory/profile.h"

#include "trace/analysis/coverage.h"
#include "trace/model/timeline.h"

enum { SAMPLED_WINDOWS_MOST = 100 };

struct reader {
    struct memory_profile *profile;
    struct trace *trace;
    const struct selection *selection;
    struct origins origins;
    listing_list listings;
    struct device_levels traced;
    LIST(struct device_levels) windows; // as in the profile
};

static void add_to_windows(struct reader *reader, const struct cursor *cursor) {
    uint64_t first_ns = FOREVER, last_ns = 0;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        first_ns = lesser(first_ns, cursor->batch.columns[0][cursor->picks.items[i].row]);
        last_ns = greater(last_ns, cursor->batch.columns[0][cursor->picks.items[i].row]);
    }
    size_t index = 0;
    for (struct window window = {0}; windows_next(&reader->trace->catalog.windows, &window);) {
        if (!coverage_includes(reader->selection, &window))
            continue;
        ARRAY_EACH (const struct piece, piece, window.pieces, window.count)
            if (piece->start_ns <= last_ns && first_ns < piece->end_ns)
                levels_add_events(&reader->windows.items[index], cursor, piece->start_ns,
                                  piece->end_ns);
        index++;
    }
}

static void read_events(struct reader *reader) {
    const struct windows *windows = &reader->trace->catalog.windows;
    struct memory_profile *profile = reader->profile;
    for (struct window window = {0}; windows_next(windows, &window);) {
        struct text label = windows_label(windows, &window.whole);
        if (coverage_includes(reader->selection, &window))
            *LIST_ADD(profile->windows) =
                (struct window_memory){.number = window.whole.number,
                                       .label = dictionary_keep_known(&profile->strings, label)};
    }
    LIST_RESERVE(reader->windows, profile->windows.count);
    reader->windows.count = profile->windows.count;
    struct cursor cursor;
    cursor_open(&cursor, reader->trace, KIND(TENSOR) | KIND(ALLOCATION), reader->selection);
    while (cursor_next(&cursor)) {
        levels_add_events(&reader->traced, &cursor, 0, FOREVER);
        add_to_windows(reader, &cursor);
    }
    cursor_close(&cursor);
}

// A level that no event of a window moved is as the samples show it, at most. That takes a pass
// over them, so only so many windows get one.
static void finish_windows(struct reader *reader) {
    const struct windows *windows = &reader->trace->catalog.windows;
    size_t index = 0, sampled = 0;
    for (struct window window = {0}; windows_next(windows, &window);) {
        if (!coverage_includes(reader->selection, &window))
            continue;
        struct levels *peaks = &reader->profile->windows.items[index].peaks;
        *peaks = levels_of_gpus(&reader->windows.items[index]);
        if (!reader->profile->use.framework)
            levels_without_framework(peaks);
        struct selection own =
            selection_between(reader->trace, window.whole.start_ns, window.whole.end_ns);
        if (!peaks->of[LEVEL_ALLOCATED].bytes.known && sampled++ < SAMPLED_WINDOWS_MOST)
            *peaks = memory_read(reader->trace, &own, &(struct step_times){0},
                                 &(struct device_levels){0}, NULL)
                         .peaks;
        device_levels_free(&reader->windows.items[index++]);
    }
}

// The device's figure counts only if it was read while the same CUDA allocations were live.
static void fill_from_samples(struct snapshot *snapshot, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct timeline *timeline = timeline_open(trace, KIND(MEMORY), &everything);
    struct record_memory found = {0};
    for (const struct event *event; (event = timeline_next(timeline));) {
        const struct record_memory *sample = &event->record.memory;
        if (sample->device != snapshot->device)
            continue;
        bool same = sample->live_bytes == snapshot->cuda_bytes.value,
             after = sample->time_ns > snapshot->at.time_ns;
        if (same || !after)
            found = same ? *sample : (struct record_memory){0};
        if (after && (!same || sample->used_bytes >= sample->live_bytes))
            break;
    }
    timeline_close(timeline);
    snapshot->used_bytes = known_if(found.used_bytes > 0, found.used_bytes);
    snapshot->process_bytes = known_if(found.process_bytes > 0, found.process_bytes);
}

static const struct record_listing *highest_listing(const struct reader *reader,
                                                    const struct device_memory *device) {
    const struct record_listing *highest = NULL;
    for (size_t i = 0; i < reader->listings.count; i++) {
        const struct record_listing *listing = &reader->listings.items[i];
        uint64_t level = listing_level(listing, device->framework),
                 most = highest ? listing_level(highest, device->framework) : 0;
        if (listing->device == device->peaks.device && level &&
            (level > most || (level == most && listing->cause == LISTING_PEAK)) &&
            selection_meets(reader->selection, listing->time_ns, listing->time_ns + 1))
            highest = listing;
    }
    return highest;
}

// A listing serves best, since it is whole even if events were lost.
static void read_holding(struct reader *reader, struct device_memory *device) {
    unsigned ordinal = device->peaks.device;
    const struct record_listing *listing = highest_listing(reader, device);
    const struct levels *traced = levels_find(&reader->traced, ordinal);
    struct peak peak =
        traced ? traced->of[device->framework ? LEVEL_ALLOCATED : LEVEL_CUDA] : (struct peak){0};
    struct snapshot snapshot;
    if (listing && listing_level(listing, device->framework) >= peak.bytes.value)
        snapshot_of_listing(&snapshot, reader->trace, listing);
    else if (peak.bytes.value)
        snapshot_of_events(&snapshot, reader->trace, &reader->listings, ordinal,
                           peak.time_ns.value);
    else
        return;
    if (!snapshot.used_bytes.known && snapshot.cuda_bytes.known)
        fill_from_samples(&snapshot, reader->trace);
    holding_make(&device->holding, &snapshot, &reader->origins, device->framework,
                 reader->profile->growth.signs);
    snapshot_free(&snapshot);
}

// By the time of the listing at exit a framework has freed its tensors, so the one before it and
// the peak's are searched too.
static void read_leaks(struct reader *reader, unsigned device) {
    unsigned later = 0;
    for (size_t i = reader->listings.count; i-- > 0;) {
        const struct record_listing *listing = &reader->listings.items[i];
        if (listing->device != device || (later++ >= 2 && listing->cause != LISTING_PEAK))
            continue;
        struct snapshot snapshot;
        snapshot_of_listing(&snapshot, reader->trace, listing);
        snapshot_place(&snapshot, reader->trace, false);
        leaks_find(&reader->profile->growth, &snapshot, &reader->origins, reader->selection);
        snapshot_free(&snapshot);
    }
}

static void add_device(struct reader *reader, const struct levels *peaks) {
    const struct catalog *catalog = &reader->trace->catalog;
    const struct record_device *about = catalog_device(catalog, peaks->device);
    const struct record_tensor_peak *tensors = catalog_tensor_peak(catalog, peaks->device);
    struct device_memory *device = LIST_ADD(reader->profile->devices);
    *device = (struct device_memory){
        .peaks = *peaks,
        .name = about ? dictionary_keep(&reader->profile->strings, about->name) : text_of(NULL),
        .total_bytes = known_if(about && about->total_bytes, about ? about->total_bytes : 0),
        .framework =
            (tensors && tensors->allocated_bytes) || peaks->of[LEVEL_ALLOCATED].bytes.value,
    };
    if (!device->framework)
        levels_without_framework(&device->peaks);
    read_holding(reader, device);
    if (reader->profile->growth.steady_steps)
        read_leaks(reader, peaks->device);
}

static int device_order(const void *left, const void *right) {
    return order_of(((const struct levels *)left)->device, ((const struct levels *)right)->device);
}

static void read_all(struct reader *reader) {
    struct memory_profile *profile = reader->profile;
    struct device_levels devices = {0};
    read_events(reader);
    struct step_times steps = {0};
    struct rollups rollups;
    rollups_read(&rollups, reader->trace);
    steps_read(&steps, reader->trace, reader->selection, &rollups, NULL);
    rollups_free(&rollups);
    profile->use = memory_read(reader->trace, reader->selection, &steps, &reader->traced, &devices);
    steps_free(&steps);
    finish_windows(reader);
    growth_read(&profile->growth, reader->trace, reader->selection, profile->use.framework);
    listings_read(&reader->listings, reader->trace);
    LIST_SORT(devices.list, device_order);
    for (size_t i = 0; i < devices.list.count; i++)
        if (devices.list.items[i].device != DEVICE_ALL)
            add_device(reader, &devices.list.items[i]);
    device_levels_free(&devices);
    leaks_finish(&profile->growth);
    modules_read(&profile->modules, &reader->origins, reader->selection);
}

void memory_profile_read(struct memory_profile *profile, struct trace *trace,
                         const struct selection *selection) {
    const struct catalog *catalog = &trace->catalog;
    struct text host = catalog_meta(catalog, "host");
    *profile = (struct memory_profile){
        .rank = trace->rank,
        .pid = text_number(catalog_meta(catalog, "pid")),
        .start_ns = catalog->start_ns,
        .recorded = catalog->settings.record & RECORDS_MEMORY,
        .imported = trace->imported != NULL,
        .stacks = catalog->settings.record & RECORDS_STACKS,
        .narrowed = selection_narrows(selection),
    };
    profile->host = dictionary_keep_known(&profile->strings, host);
    struct reader reader = {profile, trace, selection,
                            .origins = {.trace = trace, .strings = &profile->strings}};
    if (profile->recorded)
        read_all(&reader);
    failures_read(&profile->failures, trace, selection);
    origins_free(&reader.origins);
    device_levels_free(&reader.traced);
    free(reader.listings.items);
    free(reader.windows.items);
}

void memory_profile_read_growth(struct memory_profile *profile, struct trace *trace,
                                const struct selection *selection, bool framework) {
    *profile = (struct memory_profile){0};
    if (!(trace->catalog.settings.record & RECORDS_MEMORY))
        return;
    struct reader reader = {profile, trace, selection,
                            .origins = {.trace = trace, .strings = &profile->strings}};
    struct idmap devices = {0};
    growth_read(&profile->growth, trace, selection, framework);
    if (profile->growth.steady_steps)
        listings_read(&reader.listings, trace);
    for (size_t i = 0; i < reader.listings.count; i++)
        idmap_add(&devices, reader.listings.items[i].device);
    for (size_t i = 0; i < devices.keys.count; i++)
        read_leaks(&reader, (unsigned)devices.keys.items[i]);
    leaks_finish(&profile->growth);
    idmap_free(&devices);
    origins_free(&reader.origins);
    free(reader.listings.items);
}

bool device_memory_is_at_peak(const struct device_memory *device) {
    const struct peak *peak = &device->peaks.of[LEVEL_ALLOCATED];
    return device->holding.known && peak->bytes.known && device->holding.bytes >= peak->bytes.value;
}

void memory_profile_free(struct memory_profile *profile) {
    for (size_t i = 0; i < profile->devices.count; i++)
        holding_free(&profile->devices.items[i].holding);
    free(profile->devices.items);
    free(profile->windows.items);
    modules_free(&profile->modules);
    growth_free(&profile->growth);
    failures_free(&profile->failures);
    dictionary_free(&profile->strings);
    *profile = (struct memory_profile){0};
}
