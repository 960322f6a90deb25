#include "collector/memory/listing_output.h"

enum { WAITING_ROWS_LIMIT = 1 << 16, FAILURES_KEPT = 4 };

static _Atomic(struct listing *) waiting; // the latest first
static atomic_size_t waiting_rows;
static _Atomic uint64_t saving;

static struct listing *peaks[ACCOUNTS], *failures[FAILURES_KEPT];

bool listing_output_has_room(void) {
    return waiting_rows < WAITING_ROWS_LIMIT;
}

void listing_output_add(struct listing *listing) {
    bool is_failure = listing->head.cause == LISTING_FAILURE;
    if (is_failure && waiting_rows > (size_t)16 * WAITING_ROWS_LIMIT) {
        listing_free(listing);
        return;
    }
    waiting_rows += listing->held_count + 1;
    listing->next = waiting;
    while (!atomic_compare_exchange_weak(&waiting, &listing->next, listing))
        continue;
    if (is_failure) {
        state.commit_wanted = true;
        bell_ring(&state.flush_bell);
    }
}

void listing_output_save(uint64_t ticket) {
    saving = ticket;
    bell_ring(&state.flush_bell);
}

// A repeat gets a number of its own, so that a reader never meets a row twice.
static void write_rows(struct listing *listing, listing_adder *add) {
    static uint32_t last_number;
    listing->head.number = listing->failure.listing = ++last_number;
    listing->head.rows = (uint32_t)(listing->held_count + listing->recent_count);
    for (size_t i = 0; i < listing->held_count; i++) {
        listing->held[i].listing = last_number;
        add(RECORD_HELD, &listing->held[i]);
    }
    for (size_t i = 0; i < listing->recent_count; i++) {
        listing->recent[i].listing = last_number;
        add(RECORD_RECENT, &listing->recent[i]);
    }
    add(RECORD_LISTING, &listing->head);
}

static void write_listing(struct listing *listing, listing_adder *add) {
    if (listing && listing->head.time_ns)
        write_rows(listing, add);
    if (listing && listing->head.cause == LISTING_FAILURE)
        add(RECORD_FAILURE, &listing->failure);
}

static uint32_t number_of(const struct listing *kept) {
    return kept ? kept->failure.number : 0;
}

// The first place is for the latest failure that was got over, which has the count of retries.
static struct listing **place_for_failure(const struct listing *listing) {
    struct listing **place = &failures[1];
    for (struct listing **kept = failures; kept < failures + FAILURES_KEPT; kept++) {
        if (number_of(*kept) == listing->failure.number) {
            listing_free(*kept);
            *kept = NULL;
        }
        if (kept > failures && number_of(*kept) < number_of(*place))
            place = kept;
    }
    place = listing->failure.flags & FAILURE_RESOLVED ? failures : place;
    return number_of(*place) < listing->failure.number ? place : NULL;
}

static void keep(struct listing *listing) {
    struct listing **place = NULL;
    if (listing->head.cause == LISTING_PEAK)
        place = &peaks[accounts_index(listing->head.device)];
    else if (listing->head.cause == LISTING_FAILURE)
        place = place_for_failure(listing);
    listing_free(place ? *place : listing);
    if (place)
        *place = listing;
}

uint64_t listing_output_write(listing_adder *add) {
    uint64_t ticket = atomic_exchange(&saving, 0);
    struct listing *oldest = NULL;
    for (struct listing *latest = atomic_exchange(&waiting, NULL), *next; latest; latest = next) {
        next = latest->next;
        latest->next = oldest;
        oldest = latest;
    }
    for (struct listing *next; oldest; oldest = next) {
        next = oldest->next;
        write_listing(oldest, add);
        waiting_rows -= oldest->held_count + 1;
        keep(oldest);
    }
    return ticket;
}

void listing_output_repeat(listing_adder *add) {
    for (int i = 0; i < ACCOUNTS; i++)
        write_listing(peaks[i], add);
    for (int i = 0; i < FAILURES_KEPT; i++)
        write_listing(failures[i], add);
}
