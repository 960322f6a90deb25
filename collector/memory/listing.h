// Makes a listing: the blocks of one device at one moment, placed in their steps and phases.
// The step thread makes them, and hands them to the flush thread, which frees them.
#ifndef GPUSHIM_COLLECTOR_LISTING_H
#define GPUSHIM_COLLECTOR_LISTING_H

#include "collector/memory/failures.h"
#include "collector/memory/high_water.h"

// Numbers are given as it is written.
struct listing {
    struct record_listing head;    // its time is 0 for a failure that comes without one
    struct record_failure failure; // for LISTING_FAILURE
    struct record_held *held;
    struct record_recent *recent;
    size_t held_count, held_capacity, recent_count;
    bool whole; // its rows add up to its totals
    struct listing *next;
};

// NULL without memory.
struct listing *listing_of_present(uint16_t device, enum listing_cause cause);
struct listing *listing_of_peak(uint16_t device, const struct high_water_peak *peak);
struct listing *listing_of_failure(const struct failure *failure);

void listing_free(struct listing *listing);

#endif
