#include "trace/analysis/memory/moment.h"

#include "trace/analysis/words.h"

// A --time that repeats can cut a trace into any number of pieces.
enum { PIECES_LIMIT = 1 << 20 };

// The last unbroken time that is traced and selected, and starts no later than `until_ns`.
static struct pair last_piece(struct trace *trace, const struct selection *selection,
                              uint64_t until_ns, uint64_t *count) {
    struct selection joined = selection_joining_steps(selection, trace);
    struct pair last = {0, 0}, next = selection_next_time(&joined, 0);
    *count = 0;
    for (size_t turn = 0; next.key <= until_ns && next.key != FOREVER && turn < PIECES_LIMIT;
         turn++) {
        bool touches = *count && next.key == last.value;
        *count += !touches;
        last = (struct pair){touches ? last.key : next.key, next.value};
        if (last.value == FOREVER)
            break;
        next = selection_next_time(&joined, last.value);
    }
    free(joined.step_times.items);
    return last;
}

// The same blocks as `holding` was made of.
static void add_held(struct memory_moment *moment, struct trace *trace,
                     const struct selection *selection, unsigned ordinal,
                     const struct holding *holding) {
    const struct record_listing *found = NULL;
    for (size_t i = 0; i < moment->listings.count; i++) {
        const struct record_listing *listing = &moment->listings.items[i];
        if (listing->device == ordinal && listing->time_ns == holding->time_ns &&
            listing_level(listing, holding->of_tensors) == holding->bytes)
            found = listing;
    }
    uint64_t pieces;
    struct pair piece = last_piece(trace, selection, holding->time_ns, &pieces);
    struct device_moment *device = LIST_ADD(moment->devices);
    device->framework = holding->of_tensors;
    device->traced_from_ns = known_if(holding->time_ns < piece.value, piece.key);
    if (found)
        snapshot_of_listing(&device->state, trace, found);
    else
        snapshot_of_events(&device->state, trace, &moment->listings, ordinal, holding->time_ns);
}

static void read_failure(struct memory_moment *moment, struct trace *trace,
                         const struct selection *selection) {
    const struct failure *failure = &moment->profile.failures.last;
    if (failure->holding.known && failure->device < DEVICE_ALL)
        add_held(moment, trace, selection, failure->device, &failure->holding);
}

static void read_peaks(struct memory_moment *moment, struct trace *trace,
                       const struct selection *selection, struct notes *notes) {
    for (size_t i = 0; i < moment->profile.devices.count; i++) {
        const struct device_memory *device = &moment->profile.devices.items[i];
        if (device->peaks.device >= DEVICE_ALL || !device->holding.known)
            continue;
        add_held(moment, trace, selection, device->peaks.device, &device->holding);
        if (!device_memory_is_at_peak(device))
            notes_say(notes, trace->rank,
                      "The blocks at GPU %u's peak are not known; these are of the highest moment "
                      "that is.",
                      device->peaks.device);
    }
}

static bool has_events(struct trace *trace, struct pair piece) {
    struct selection selection = selection_between(trace, piece.key, piece.value);
    struct cursor cursor;
    bool found = false;
    cursor_open(&cursor, trace, KIND(TENSOR) | KIND(ALLOCATION), &selection);
    while (!found && cursor_next(&cursor))
        found = cursor.picks.count > 0;
    cursor_close(&cursor);
    return found;
}

// Where no event was traced, the blocks at the end may be any.
static void read_end(struct memory_moment *moment, struct trace *trace,
                     const struct selection *selection, struct notes *notes) {
    uint64_t pieces;
    struct pair piece = last_piece(trace, selection, trace_latest_ns(trace), &pieces);
    if (!pieces || !has_events(trace, piece))
        return;
    for (size_t i = 0; i < moment->profile.devices.count; i++) {
        const struct device_memory *about = &moment->profile.devices.items[i];
        if (about->peaks.device >= DEVICE_ALL)
            continue;
        struct device_moment *device = LIST_ADD(moment->devices);
        device->framework = about->framework;
        device->traced_from_ns = known(piece.key);
        snapshot_of_events(&device->state, trace, &moment->listings, about->peaks.device,
                           piece.value - 1);
    }
    if (pieces > 1 && moment->devices.count)
        notes_say(notes, trace->rank,
                  "This is the last of %s that were traced apart; --window or --steps chooses "
                  "another.",
                  words_counted(pieces, "time").text);
}

void memory_moment_read(struct memory_moment *moment, struct trace *trace,
                        const struct selection *selection, enum memory_at at, struct notes *notes) {
    static const char *const lacks[AT_LIMIT] = {
        [AT_ANY] = "No GPU memory is known block by block.",
        [AT_FAILURE] = "No GPU ran out of memory in what is selected, or its blocks are not known.",
        [AT_END] = "No allocation or free was traced in the last window; try --at peak.",
        [AT_PEAK] = "No GPU's peak is known block by block."};
    *moment = (struct memory_moment){0};
    memory_profile_read(&moment->profile, trace, selection);
    listings_read(&moment->listings, trace);
    for (enum memory_at tried = AT_FAILURE; tried < AT_LIMIT && !moment->devices.count; tried++) {
        if (at != AT_ANY && at != tried)
            continue;
        moment->at = tried;
        if (tried == AT_FAILURE)
            read_failure(moment, trace, selection);
        else if (tried == AT_END)
            read_end(moment, trace, selection, notes);
        else
            read_peaks(moment, trace, selection, notes);
    }
    if (!moment->devices.count)
        notes_say(notes, trace->rank, "%s", lacks[at]);
    else if (at == AT_ANY && moment->at != AT_END)
        notes_say(notes, trace->rank, "This is the moment %s; --at chooses another.",
                  moment->at == AT_PEAK ? "of the peak" : "that memory ran out");
}

void memory_moment_free(struct memory_moment *moment) {
    for (size_t i = 0; i < moment->devices.count; i++)
        snapshot_free(&moment->devices.items[i].state);
    free(moment->devices.items);
    free(moment->listings.items);
    memory_profile_free(&moment->profile);
}
