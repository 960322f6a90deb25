// An entry lies within PROBES slots of where its key hashes. A search looks at all of them, so a
// removal needs no tombstone. Tables grow fourfold and are tried in turn, so that a job with few
// allocations touches, and a listing walks, little memory.
#include "collector/memory/ledger.h"

#include "collector/slots.h"

enum { PROBES = 16, TABLES = 5, FIRST_TABLE_BITS = 10 };
enum { EMPTY, FILLING, FULL, STAGE_MASK = 3, NEXT_USE = 4 };

// `stamp` is the stage and a count of uses: a reader that finds it unchanged has a true copy.
struct slot {
    _Atomic uint64_t key, bytes, owner;
    _Atomic uint32_t stamp, references, detail;
};

static struct slot *tables[TABLES];
static atomic_bool table_used[TABLES];

static size_t table_slots(int table) {
    return ((size_t)1 << (FIRST_TABLE_BITS + 2 * table)) + PROBES;
}

bool ledger_init(void) {
    for (int table = 0; table < TABLES; table++) {
        tables[table] = slots_map(table_slots(table) * sizeof(struct slot));
        if (!tables[table])
            return false;
    }
    return true;
}

// Addresses differ in few, middle bits, so they are mixed twice.
static struct slot *home(int table, uint64_t key) {
    uint64_t hash = key * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return &tables[table][hash >> (64 - FIRST_TABLE_BITS - 2 * table)];
}

static bool fill(struct slot *slot, const struct ledger_entry *entry) {
    uint32_t stamp = atomic_load(&slot->stamp);
    if ((stamp & STAGE_MASK) != EMPTY ||
        !atomic_compare_exchange_strong(&slot->stamp, &stamp, stamp | FILLING))
        return false;
    slot->key = entry->key;
    slot->bytes = entry->bytes;
    slot->owner = entry->owner;
    slot->detail = (uint32_t)entry->device << 16 | (uint32_t)entry->space << 8 | entry->memory;
    slot->references = 1;
    slot->stamp = stamp | FULL;
    return true;
}

bool ledger_add(const struct ledger_entry *entry) {
    for (int table = 0; table < TABLES; table++) {
        if (!table_used[table])
            table_used[table] = true;
        struct slot *first = home(table, entry->key);
        for (struct slot *slot = first; slot < first + PROBES; slot++)
            if (fill(slot, entry))
                return true;
    }
    return false;
}

static bool copy(struct slot *slot, struct ledger_entry *entry) {
    uint32_t stamp = slot->stamp;
    if ((stamp & STAGE_MASK) != FULL)
        return false;
    uint32_t detail = slot->detail;
    *entry = (struct ledger_entry){.key = slot->key,
                                   .bytes = slot->bytes,
                                   .owner = slot->owner,
                                   .device = (uint16_t)(detail >> 16),
                                   .space = (uint8_t)(detail >> 8),
                                   .memory = (uint8_t)detail};
    return slot->stamp == stamp;
}

static struct slot *find(enum ledger_space space, uint64_t key, struct ledger_entry *entry) {
    for (int table = 0; table < TABLES && table_used[table]; table++) {
        struct slot *first = home(table, key);
        for (struct slot *slot = first; slot < first + PROBES; slot++)
            if (slot->key == key && copy(slot, entry) && entry->key == key && entry->space == space)
                return slot;
    }
    return NULL;
}

void ledger_retain(enum ledger_space space, uint64_t key) {
    struct ledger_entry entry;
    struct slot *slot = find(space, key, &entry);
    if (slot)
        atomic_fetch_add(&slot->references, 1);
}

bool ledger_release(enum ledger_space space, uint64_t key, struct ledger_entry *entry) {
    struct slot *slot = find(space, key, entry);
    if (!slot || atomic_fetch_sub(&slot->references, 1) != 1)
        return false;
    atomic_fetch_add(&slot->stamp, NEXT_USE - FULL);
    return true;
}

void ledger_each(ledger_visitor *visit, void *context) {
    struct ledger_entry entry;
    for (int table = 0; table < TABLES && table_used[table]; table++)
        for (size_t i = 0; i < table_slots(table); i++)
            if (copy(&tables[table][i], &entry))
                visit(&entry, context);
}
