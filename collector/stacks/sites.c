#include "collector/stacks/sites.h"

#include <errno.h>

#include "collector/base/slots.h"

struct table {
    struct sites sites;
    struct place places[SITES_LIMIT];
};

static _Atomic(void *) shared_table;
static atomic_size_t used;
static atomic_uint unloads;

static struct table *table(void) {
    return slots_map_once(&shared_table, sizeof(struct table));
}

const struct sites *sites_table(void) {
    return table() ? &table()->sites : NULL;
}

struct place *sites_place(uint32_t number) {
    return &table()->places[number];
}

size_t sites_count(void) {
    return atomic_load(&used);
}

static void describe(struct place *place, uintptr_t address) {
    int saved = errno;
    loader_enter();
    sites_forget_unloaded(); // a library with its own binding of dlclose passes by our hook
    place->object = objects_add(address);
    loader_leave();
    place->address = address - (place->object ? objects_at(place->object)->bias : 0);
    atomic_store(&place->ready, true);
    errno = saved;
}

// Two threads may both add an address. It then has two numbers, which does no harm.
__attribute__((noinline)) static uint32_t add(struct table *known, uintptr_t return_address) {
    size_t index;
    if (!slots_claim(&used, 1, SITES_LIMIT - 1, &index))
        return 0;
    uint32_t number = (uint32_t)index + 1;
    describe(&known->places[number], return_address - 1);
    atomic_store(&known->sites.by_number[number].return_address, return_address);
    for (size_t at = sites_first_bucket(return_address);; at++) {
        _Atomic uint32_t *bucket = &known->sites.buckets[at % SITE_BUCKETS];
        uint32_t old = atomic_load(bucket);
        if (!atomic_load(&known->sites.by_number[old].return_address) &&
            atomic_compare_exchange_strong(bucket, &old, number))
            return number;
    }
}

uint32_t sites_number(uintptr_t return_address) {
    struct table *known = table();
    if (!known || !return_address)
        return 0;
    for (size_t at = sites_first_bucket(return_address);; at++) {
        uint32_t number = atomic_load(&known->sites.buckets[at % SITE_BUCKETS]);
        if (!number)
            return add(known, return_address);
        if (atomic_load(&known->sites.by_number[number].return_address) == return_address)
            return number;
    }
}

void sites_learn_rule(uint32_t number) {
    const struct place *place = sites_place(number);
    struct rule rule = {.kind = RULE_NONE};
    if (place->object) {
        const struct object *object = objects_at(place->object);
        uintptr_t address = object->bias + place->address;
        loader_enter();
        rule = libunwind_is_ready() ? libunwind_rule(object, address) : libgcc_rule(address);
        loader_leave();
    }
    // Two threads may be here at once. They store the same rule.
    struct site *site = &table()->sites.by_number[number];
    atomic_store(&site->offset, rule.offset);
    atomic_store(&site->bp_offset, rule.bp_offset);
    atomic_store(&site->kind, rule.kind);
}

void sites_forget_unloaded(void) {
    if (!objects_notice_unloads())
        return;
    for (uint32_t number = 1; number <= sites_count(); number++) {
        const struct place *place = sites_place(number);
        if (atomic_load(&place->ready) &&
            (!place->object || !atomic_load(&objects_at(place->object)->loaded)))
            atomic_store(&table()->sites.by_number[number].return_address, 0);
    }
    atomic_fetch_add(&unloads, 1);
}

unsigned sites_unloads(void) {
    return atomic_load(&unloads);
}
