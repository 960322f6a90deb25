// The return addresses that stacks have held, numbered from 1 in order of first sight. A number
// stands for one place in one object for good, even if another is later loaded at that address.
// Lock-free once an address is known, and bounded. Any thread.
#ifndef GPUSHIM_COLLECTOR_SITES_H
#define GPUSHIM_COLLECTOR_SITES_H

#include "collector/stacks/mix.h"
#include "collector/stacks/rule.h"

enum { SITES_LIMIT = 1 << 17 };

// What a walk needs, kept small and dense. A rule's kind is stored last, and publishes the rest.
struct site {
    _Atomic uintptr_t return_address; // 0 once its object has been unloaded
    _Atomic int32_t offset;
    _Atomic int16_t bp_offset;
    _Atomic uint8_t kind;
};

enum { SITE_BUCKETS = 2 * SITES_LIMIT };

struct sites {
    struct site by_number[SITES_LIMIT + 1]; // the first and the last stay empty
    _Atomic uint32_t buckets[SITE_BUCKETS];
};

static inline size_t sites_first_bucket(uintptr_t return_address) {
    return return_address * MIX_FACTOR >> 32 & (SITE_BUCKETS - 1);
}

struct place {
    uint64_t address; // inside the call instruction, as the object's file counts
    uint16_t object;
    atomic_bool ready;
    _Atomic uint32_t function; // in the name table, once symbols.h has found it
};

// NULL without memory.
const struct sites *sites_table(void);

// 0 if the table is full.
uint32_t sites_number(uintptr_t return_address);

// Asks an unwinder, and keeps the answer.
void sites_learn_rule(uint32_t number);

struct place *sites_place(uint32_t number);
size_t sites_count(void);

void sites_forget_unloaded(void);

// Changes whenever addresses have been forgotten.
unsigned sites_unloads(void);

#endif
