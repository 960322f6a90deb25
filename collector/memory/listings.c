#include "collector/memory/listings.h"

#include "collector/base/clock.h"
#include "collector/memory/births.h"
#include "collector/memory/listing_output.h"
#include "collector/memory/nvml.h"
#include "collector/memory/tensor_totals.h"
#include "collector/steps/phase_log.h"
#include "collector/windows/windows.h"

#define STAMP_PERIOD_NS SECOND
#define PEAK_PERIOD_NS SECOND
// By this age it shows which of a peak's blocks were short-lived.
#define RIPE_PEAK_NS (2 * SECOND)
// What a row costs of the budget, which comes to some 50 MB a day; and how much may be saved up.
#define ROW_COST_NS (10 * MILLISECOND)
#define PEAK_SAVINGS_NS (600 * SECOND)
// Windows can be far shorter than their listings, as with a range in each step.
#define TRACED_ROW_COST_NS (100 * MICROSECOND)
#define TRACING_SAVINGS_NS (20 * SECOND)
// A framework takes this long at most to empty its cache and try again, as a rule.
#define RETRY_GRACE_NS (250 * MILLISECOND)
#define RETRY_PERIOD_NS (10 * SECOND)
#define FAILURE_COST_NS (5 * SECOND)
#define FAILURE_SAVINGS_NS (12 * FAILURE_COST_NS)
#define SOON_NS (2 * MILLISECOND)
enum { NOTABLE_GROWTH = 64 }; // a peak that is higher by this part is listed whatever the budget

static atomic_bool segment_began;

// Time is the money: `spent_ns` is the moment up to which it has been used.
static bool can_spend(uint64_t spent_ns, uint64_t savings_ns, uint64_t now_ns) {
    return spent_ns <= now_ns + savings_ns;
}

static void spend(uint64_t *spent_ns, uint64_t cost_ns, uint64_t now_ns) {
    *spent_ns = (*spent_ns > now_ns ? *spent_ns : now_ns) + cost_ns;
}

// A peak is listed again as more becomes known of it.
enum ripeness { GREEN, AGED, AGED_AND_PLACED };

static struct listed_peak {
    uint32_t epoch;
    uint64_t bytes, listed_ns, spent_ns;
    enum ripeness ripeness;
    // The device's own figures, if they were read while its CUDA allocations were as at the peak.
    uint64_t read_live_bytes;
    struct nvml_reading reading;
} listed_peaks[ACCOUNTS];

static uint64_t height_of(const struct high_water_peak *peak) {
    return peak->allocated_bytes ? peak->allocated_bytes : peak->live_bytes;
}

static enum ripeness ripeness_of(const struct high_water_peak *peak, uint64_t now_ns) {
    if (state.embedded) // nothing more is learned once the window has closed
        return AGED_AND_PLACED;
    if (now_ns < peak->time_ns + RIPE_PEAK_NS)
        return GREEN;
    return phase_log_place(peak->time_ns).settled ? AGED_AND_PLACED : AGED;
}

static bool is_peak_due(const struct listed_peak *listed, const struct high_water_peak *peak,
                        uint64_t now_ns) {
    if (now_ns < listed->listed_ns + PEAK_PERIOD_NS)
        return false;
    if (peak->epoch == listed->epoch && ripeness_of(peak, now_ns) <= listed->ripeness)
        return false;
    return height_of(peak) > listed->bytes + listed->bytes / NOTABLE_GROWTH ||
           can_spend(listed->spent_ns, PEAK_SAVINGS_NS, now_ns);
}

static void keep_reading(struct listed_peak *listed, uint16_t device, uint64_t live_bytes) {
    if (listed->read_live_bytes == live_bytes && listed->reading.used_bytes)
        return;
    listed->read_live_bytes = live_bytes;
    listed->reading = nvml_reading_at(device, live_bytes);
}

static void list_peak(uint16_t device, uint64_t now_ns, bool urgent) {
    struct listed_peak *listed = &listed_peaks[accounts_index(device)];
    struct high_water_peak peak = high_water_peak(device);
    if (!peak.epoch || (peak.epoch == listed->epoch && listed->ripeness == AGED_AND_PLACED))
        return;
    keep_reading(listed, device, peak.live_bytes);
    bool due = urgent || (is_peak_due(listed, &peak, now_ns) && listing_output_has_room());
    struct listing *listing = due ? listing_of_peak(device, &peak) : NULL;
    if (!listing)
        return;
    listing->head.used_bytes = listed->reading.used_bytes;
    listing->head.process_bytes = listed->reading.process_bytes;
    listed->epoch = peak.epoch;
    listed->bytes = height_of(&peak);
    listed->listed_ns = now_ns;
    listed->ripeness = ripeness_of(&peak, now_ns);
    spend(&listed->spent_ns, (listing->held_count + 1) * ROW_COST_NS, now_ns);
    listing_output_add(listing);
}

static void list_peaks(uint64_t now_ns, bool urgent) {
    for (int i = 0; i < ACCOUNTS; i++)
        if (high_water_epochs[i])
            list_peak(accounts_device(i), now_ns, urgent);
}

// Returns how many records that makes.
static size_t list_present(enum listing_cause cause) {
    size_t count = 0;
    for (int i = 0; i < ACCOUNTS && !state.blind; i++) {
        struct listing *listing =
            high_water_epochs[i] ? listing_of_present(accounts_device(i), cause) : NULL;
        if (!listing)
            continue;
        count += listing->held_count + 1;
        listing_output_add(listing);
    }
    return count;
}

// A stretch of tracing is known by the end of the one before. It may be over by now.
static bool has_tracing_begun(void) {
    static uint64_t seen_end_ns;
    static bool was_tracing;
    uint64_t end_ns = window_flags.last_end_ns;
    bool tracing = windows_are_tracing(RECORDS_MEMORY), ended = end_ns != seen_end_ns;
    bool begun = tracing ? ended || !was_tracing
                         : ended && !was_tracing && window_flags.last_tracing & RECORDS_MEMORY;
    seen_end_ns = end_ns;
    was_tracing = tracing;
    return begun;
}

static bool list_for_tracing(uint64_t now_ns) {
    static uint64_t spent_ns;
    if (state.blind || !listing_output_has_room() ||
        !can_spend(spent_ns, TRACING_SAVINGS_NS, now_ns) || !has_tracing_begun())
        return false;
    spend(&spent_ns, list_present(LISTING_TRACING) * TRACED_ROW_COST_NS, now_ns);
    return true;
}

static void list_failure(const struct failure *failure) {
    struct listing *listing = listing_of_failure(failure);
    if (listing)
        listing_output_add(listing);
}

// When the budget is spent, the failures that wait are the latest ones, and the last goes first.
static bool is_failure_due(const struct failure_news *news, uint64_t now_ns) {
    static uint64_t retry_spent_ns, spent_ns;
    bool resolved = news->flags & FAILURE_RESOLVED;
    if (resolved && news->was_told)
        return true;
    if (!(news->flags & FAILURE_FRAMEWORK) && now_ns < news->time_ns + RETRY_GRACE_NS && !resolved)
        return false;
    uint64_t *spent = resolved ? &retry_spent_ns : &spent_ns;
    if (!can_spend(*spent, resolved ? 0 : FAILURE_SAVINGS_NS, now_ns))
        return false;
    spend(spent, resolved ? RETRY_PERIOD_NS : FAILURE_COST_NS, now_ns);
    return true;
}

static int latest_news(unsigned passed, struct failure_news *latest) {
    int found = -1;
    struct failure_news news;
    for (int slot = 0; slot < FAILURE_SLOTS; slot++) {
        if (passed >> slot & 1 || !failures_glance(slot, &news) ||
            (found >= 0 && news.time_ns < latest->time_ns))
            continue;
        *latest = news;
        found = slot;
    }
    return found;
}

// Returns false if one must wait for the calls before it to be merged.
static bool list_failures(uint64_t merged_ns, uint64_t now_ns, bool urgent) {
    bool all_seen = true;
    struct failure_news news = {0};
    unsigned passed = 0;
    for (int slot; (slot = latest_news(passed, &news)) >= 0; passed |= 1U << slot) {
        if (news.time_ns > merged_ns)
            all_seen = false;
        else if (urgent || is_failure_due(&news, now_ns))
            failures_take(slot, list_failure);
    }
    return all_seen;
}

uint64_t listings_tick(uint64_t merged_ns) {
    static uint64_t stamped_ns;
    if (!state_records(RECORDS_MEMORY))
        return NEVER;
    uint64_t now_ns = clock_now_ns(), ticket = request_take(&failures_saving);
    bool all_seen = list_failures(merged_ns, now_ns, ticket || merged_ns == NEVER);
    bool traced = list_for_tracing(now_ns);
    if (listing_output_has_room() && atomic_exchange(&segment_began, false))
        list_present(LISTING_SEGMENT);
    if (phase_log_take_reminder() || traced || now_ns > stamped_ns + STAMP_PERIOD_NS) {
        births_stamp();
        stamped_ns = now_ns;
    }
    list_peaks(now_ns, merged_ns == NEVER);
    if (ticket && all_seen)
        listing_output_save(ticket);
    return ticket && !all_seen ? now_ns + SOON_NS : NEVER;
}

void listings_hand_in(void) {
    for (int i = 0; i < ACCOUNTS; i++)
        if (high_water_epochs[i] != listed_peaks[i].epoch)
            list_peak(accounts_device(i), clock_now_ns(), true);
}

void listings_finish(void) {
    listings_tick(NEVER);
    if (state_records(RECORDS_MEMORY))
        list_present(LISTING_END);
}

void listings_note_segment(void) {
    segment_began = true;
}
