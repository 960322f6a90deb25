#include "collector/memory/listing.h"

#include <stdlib.h>

#include "collector/calls/ticks.h"
#include "collector/memory/births.h"
#include "collector/memory/nvml.h"
#include "collector/memory/tensor_totals.h"
#include "collector/steps/phase_log.h"
#include "collector/steps/recent_calls.h"

enum { FIRST_CAPACITY = 256, RECENT_CALLS = 512, TRIES = 3 };

static struct listing *begin(struct record_listing head) {
    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing)
        return NULL;
    struct placing placing = phase_log_place(head.time_ns);
    head.step = placing.step;
    head.phase = (uint8_t)placing.phase;
    struct nvml_reading reading = nvml_reading_at(head.device, head.live_bytes);
    head.process_bytes = reading.process_bytes;
    head.used_bytes = head.used_bytes ? head.used_bytes : reading.used_bytes;
    listing->head = head;
    return listing;
}

void listing_free(struct listing *listing) {
    if (!listing)
        return;
    free(listing->held);
    free(listing->recent);
    free(listing);
}

static bool make_room(struct listing *listing) {
    if (listing->held_count < listing->held_capacity)
        return true;
    size_t capacity = listing->held_capacity ? 2 * listing->held_capacity : FIRST_CAPACITY;
    struct record_held *held = realloc(listing->held, capacity * sizeof *held);
    if (!held)
        return false;
    listing->held = held;
    listing->held_capacity = capacity;
    return true;
}

// A reading of the counter can come out a little to the wrong side of the listing's time.
static void add(struct listing *listing, const struct ledger_entry *entry, uint64_t freed) {
    uint64_t time_ns = listing->head.time_ns;
    if (entry->device != listing->head.device || entry->space == LEDGER_MAPPING ||
        !make_room(listing))
        return;
    struct birth birth = births_place(entry);
    struct record_held *row = &listing->held[listing->held_count++];
    *row = (struct record_held){.time_ns = time_ns,
                                .address = entry->key,
                                .bytes = entry->bytes,
                                .memory = entry->memory,
                                .born_ns = clock_earlier(birth.time_ns, time_ns),
                                .born_step = birth.step,
                                .born_phase = birth.phase,
                                .stack = entry->stack,
                                .module = entry->module};
    if (!freed)
        return;
    row->freed_ns = ticks_to_ns(freed) > time_ns ? ticks_to_ns(freed) : time_ns;
    row->freed_phase = (uint8_t)phase_log_place(row->freed_ns).phase;
}

static int compare(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int compare_blocks(const struct record_held *a, const struct record_held *b) {
    return a->memory != b->memory ? compare(a->memory, b->memory) : compare(a->address, b->address);
}

static int compare_rows(const void *left, const void *right) {
    const struct record_held *a = left, *b = right;
    return compare_blocks(a, b) ? compare_blocks(a, b) : compare(a->freed_ns, b->freed_ns);
}

// In order of address the rows pack best, and a block that was seen twice shows.
static void finish(struct listing *listing) {
    if (listing->held_count)
        qsort(listing->held, listing->held_count, sizeof *listing->held, compare_rows);
    uint64_t tensor_bytes = 0, cuda_bytes = 0;
    size_t count = 0;
    for (size_t i = 0; i < listing->held_count; i++) {
        const struct record_held *row = &listing->held[i];
        if (count && !compare_blocks(row, &listing->held[count - 1]))
            continue;
        *(row->memory == MEMORY_TENSOR ? &tensor_bytes : &cuda_bytes) += row->bytes;
        listing->held[count++] = *row;
    }
    listing->held_count = count;
    struct record_listing *head = &listing->head;
    head->unlisted_bytes =
        head->allocated_bytes > tensor_bytes ? head->allocated_bytes - tensor_bytes : 0;
    listing->whole = tensor_bytes == head->allocated_bytes && cuda_bytes == head->live_bytes;
}

static void each_live(const struct listing *listing, ledger_visitor *visit, void *context) {
    ledger_each(&ledgers.cuda, visit, context);
    if (listing->head.allocated_bytes)
        ledger_each(ledger_of_tensors(listing->head.device), visit, context);
}

static void add_if_older(struct ledger_slot *slot, const struct ledger_entry *entry, void *making) {
    (void)slot;
    struct listing *listing = making;
    if (ticks_to_ns(entry->born) <= listing->head.time_ns)
        add(listing, entry, 0);
}

static struct listing *try_present(uint16_t device, enum listing_cause cause) {
    struct tensor_totals totals = tensors_totals(device);
    uint64_t live_bytes = accounts_live_bytes(device);
    struct listing *listing =
        begin((struct record_listing){.time_ns = clock_now_ns(),
                                      .cause = (uint8_t)cause,
                                      .device = device,
                                      .allocated_bytes = totals.allocated_bytes,
                                      .reserved_bytes = totals.reserved_bytes,
                                      .live_bytes = live_bytes});
    if (listing) {
        each_live(listing, add_if_older, listing);
        finish(listing);
    }
    return listing;
}

// The job goes on meanwhile, and a block that it frees may be missed.
struct listing *listing_of_present(uint16_t device, enum listing_cause cause) {
    for (int tries = 1;; tries++) {
        struct listing *listing = try_present(device, cause);
        if (!listing || listing->whole || tries == TRIES)
            return listing;
        listing_free(listing);
    }
}

struct peak_walk {
    struct listing *listing;
    uint32_t epoch;
};

static void add_survivor(struct ledger_slot *slot, const struct ledger_entry *entry,
                         void *context) {
    (void)slot;
    struct peak_walk *walk = context;
    if ((int32_t)(entry->epoch - walk->epoch) < 0)
        add(walk->listing, entry, 0);
}

static void add_departed(struct ledger_slot *slot, const struct ledger_entry *entry,
                         void *context) {
    (void)slot;
    struct peak_walk *walk = context;
    if (entry->epoch == walk->epoch)
        add(walk->listing, entry, entry->owner);
}

struct listing *listing_of_peak(uint16_t device, const struct high_water_peak *peak) {
    struct peak_walk walk = {begin((struct record_listing){.time_ns = peak->time_ns,
                                                           .cause = LISTING_PEAK,
                                                           .device = device,
                                                           .allocated_bytes = peak->allocated_bytes,
                                                           .reserved_bytes = peak->reserved_bytes,
                                                           .live_bytes = peak->live_bytes}),
                             peak->epoch};
    if (!walk.listing)
        return NULL;
    each_live(walk.listing, add_survivor, &walk);
    high_water_each_departed(device, add_departed, &walk);
    finish(walk.listing);
    return walk.listing;
}

struct listing *listing_of_failure(const struct failure *failure) {
    bool bare = failure->was_told || failure->record.flags & FAILURE_RESOLVED;
    struct listing *listing = bare ? calloc(1, sizeof *listing) : begin(failure->listing);
    if (!listing)
        return NULL;
    listing->head.cause = LISTING_FAILURE;
    listing->failure = failure->record;
    if (bare)
        return listing;
    for (size_t i = 0; i < failure->entry_count; i++)
        add(listing, &failure->entries[i], 0);
    finish(listing);
    listing->recent = calloc(RECENT_CALLS, sizeof *listing->recent);
    if (listing->recent)
        listing->recent_count =
            recent_calls_copy(listing->head.time_ns, listing->recent, RECENT_CALLS);
    return listing;
}
